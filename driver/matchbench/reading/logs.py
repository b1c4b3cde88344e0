"""Reads a log: each line goes to the reader of its format, and what none can place is named."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from matchbench.reading.imb import ImbReader
from matchbench.reading.launches import Launch
from matchbench.reading.lines import Line, split_lines
from matchbench.reading.notes import Note, TakeNote
from matchbench.reading.osu import OsuReader
from matchbench.reading.records import read_records
from matchbench.reading.smb import PRINTED_PATTERNS, SmbReader
from matchbench.reading.tables import LogReader

READERS = [OsuReader, ImbReader, SmbReader]
RECORD = re.compile(r'\{.*"record"')
# Numbers alone, of which one has decimals, or SMB's line before its first rate.
ROW_LIKE = re.compile(
    r"(?=.*\d[.,]\d|(?:\d+\s+){6}\d)[\d.,;]+(?:[\s;]+(?:[-\d.,e+]+|pass\w*|fail\w*|-?nan|inf))+$",
    re.IGNORECASE,
)
# Inside a table, less is enough: a decimal number alone, or two with anything around them.
ROW_LIKE_IN_TABLE = re.compile(
    r"^\d+[.,]\d*$|^\d+[\s,;]+(?:[-\d]|nan|inf)|\d\s\s+\d+[.,]\d|^shmem_\w+\s+\d", re.IGNORECASE
)
# A title or SMB's rates that no reader took, as under an unknown label or with a warning glued on.
STRAY_RESULT = re.compile(
    r"#\s*OSU\s.{1,200}\sTest\b|#\s*Benchmarking\s|\b(?:\d{1,18}\s+){7}\d+\.\d\d|"
    rf"(?:{'|'.join(PRINTED_PATTERNS)})\s*:\s*\d",
    re.IGNORECASE,
)
FOREIGN_HEADING = re.compile(
    r"(?=\D*\b(?:size|bytes?|length)\b)\D*(?:\b(?:us|usec|latency|bandwidth|time|bw)\b|b/s)\D*$",
    re.IGNORECASE,
)
# What Open MPI, UCX, Hydra, MPICH, PALS, batch systems, shells and OSU print when a job dies.
DEATH = re.compile(
    r"Process received signal|Caught signal|exited on signal|Segmentation fault|Bus error|"
    r"MPI_ABORT was invoked|An error occurred in MPI_|non-zero (?:exit code|status)|"
    r"exiting improperly|BAD TERMINATION|Fatal error in|Abort\(\d+\) on node|"
    r"srun: error: .{0,200}task|CANCELLED AT|DATA VALIDATION ERROR|"
    r"time limit for job execution|APPLICATION TIMED OUT|lost communication with|died from signal|"
    r"PBS: job killed|TERM_(?:RUN|MEM)LIMIT|oom[-_]kill|\(core dumped\)|\d Killed\s|^Killed$",
    re.IGNORECASE,
)
# These can follow a whole table, and still be no mere trouble at shut-down.
FAULTS = {
    "a launch did not start": re.compile(
        r"(?:error occurred|Fatal error) in (?:P|internal_)?(?:MPI_)?Init|not enough slots|"
        r"unable to (?:launch|find) the specified (?:app|exec)|execvp error|"
        r"error while loading shared libraries",
        re.IGNORECASE,
    ),
    "a test found wrong data": re.compile(
        r"DATA VALIDATION ERROR|^FAILED: .{0,200}(?:validation|datatypes tested)|"
        r"BENCHMARKS? FAILED|CHECK FAILURES: rank|,\s*size = \d+,\s*sample #",
        re.IGNORECASE,
    ),
}
MOST_QUOTED, LONGEST_HEADING = 80, 200


def _quote(line: Line) -> str:
    return " ".join(line.text.split())[:MOST_QUOTED]


@dataclass
class _Skipped:
    """Row-like lines that follow each other."""

    first: Line
    last: Line
    count: int = 1

    def describe(self, name: str) -> str:
        quoted = _quote(self.first)
        if self.count == 1:
            return (
                f"{name}:{self.first.number}: '{quoted}' is cut off, or is no row of a known "
                "table; left out"
            )
        return (
            f"{name}:{self.first.number}-{self.last.number}: {self.count} lines from '{quoted}' "
            "on are no rows of a known table; left out"
        )


def _note_death(line: Line, launches: list[Launch], name: str, take_note: TakeNote) -> None:
    said = f"the log says '{_quote(line)}'"
    if launches:
        launches[-1].stop = launches[-1].stop or said
    else:
        take_note(Note(f"{name}:{line.number}: a job died before any test began: {said}"))


def _note_faults(lines: Sequence[Line], name: str, take_note: TakeNote) -> None:
    """Only the first of each kind, because every rank may repeat it."""
    for fault, sign in FAULTS.items():
        if line := next((line for line in lines if sign.search(line.text)), None):
            take_note(Note(f"{name}:{line.number}: {fault}: the log says '{_quote(line)}'"))


def _shows_trouble(launch: Launch) -> bool:
    has_failed = any(case.status != "ok" for case in launch.cases)
    return bool(has_failed or launch.stop or launch.shutdown_trouble)


def _note_unrecorded_death(lines: Sequence[Line], name: str, take_note: TakeNote) -> None:
    """A program of ours that is killed before its first record leaves only the launcher's word."""
    if line := next((line for line in lines if DEATH.search(line.text)), None):
        said = f"the log says '{_quote(line)}'"
        take_note(Note(f"{name}:{line.number}: a job died, and no record tells of it: {said}"))


def _read_tables(
    lines: Sequence[Line], name: str, take_note: TakeNote, has_records: bool
) -> list[Launch]:
    """Beside records, stray rows and crashes are those of our own programs, which record both."""
    launches: list[Launch] = []
    readers = [kind(name, launches, take_note) for kind in READERS]
    current: LogReader | None = None
    skipped: list[_Skipped] = []
    previous, has_died = None, False
    for line in lines:
        owner = next((reader for reader in readers if reader.begins(line)), current)
        if current and owner is not current:
            current.close()
        current = owner
        for reader in (reader for reader in readers if reader is not current):
            reader.notice(line)
        is_in_table = bool(current and current.table)
        if (current and current.read(line)) or (has_records and not is_in_table):
            continue
        if current and current.table and FOREIGN_HEADING.match(line.text[:LONGEST_HEADING]):
            current.table.is_over = True
        if DEATH.search(line.text) and (launches or not has_died):
            _note_death(line, launches, name, take_note)
            has_died = True
        is_result = ROW_LIKE.match(line.text) or STRAY_RESULT.search(line.text)
        if is_result or (is_in_table and ROW_LIKE_IN_TABLE.search(line.text)):
            if skipped and previous and line.number <= previous.number + 1:
                skipped[-1].last, skipped[-1].count = line, skipped[-1].count + 1
            else:
                skipped.append(_Skipped(line, line))
            previous = line
    if current:
        current.close()
    for group in skipped:
        take_note(Note(group.describe(name)))
    return launches


def read_log(text: str, name: str, take_note: TakeNote) -> list[Launch]:
    """Records of our own and the output of OSU, IMB and SMB, in any mixture."""
    lines = list(split_lines(text))
    has_records = any(RECORD.match(line.text) for line in lines)
    launches = read_records(lines, name, take_note) if has_records else []
    others = [line for line in lines if not line.text.startswith("{")]
    _note_faults(others, name, take_note)
    logged = _read_tables(others, name, take_note, has_records)
    if launches and not any(map(_shows_trouble, launches + logged)):
        _note_unrecorded_death(others, name, take_note)
    return launches + logged
