"""Reads the text that the Intel MPI Benchmarks print."""

import re
from dataclasses import replace
from typing import Any

from matchbench.reading import tables
from matchbench.reading.descriptor import Descriptor, Params, Traits
from matchbench.reading.launches import Case, Launch
from matchbench.reading.lines import Line
from matchbench.reading.notes import TakeNote
from matchbench.reading.tables import Column, LogReader, Table, gate, name_param

BANNER = re.compile(
    r"#\s*Intel ?\(R\) MPI Benchmark\D{1,20}(?P<version>(?P<major>\d{1,4})[^,]*), (?P<part>\S+)",
    re.IGNORECASE,
)
TITLE = re.compile(r"#\s*Benchmarking\s+(?P<test>[a-z][\w-]*)\s*(?:\((?P<grid>[\d x]+)\))?$", re.I)
END = re.compile(r"#\s*All processes entering MPI_Finalize", re.IGNORECASE)
HEADING = re.compile(r"(?:group\s+)?#(?:bytes|repetitions)\b", re.IGNORECASE)
NAMED_VALUE = re.compile(r"#\s*(?P<name>\w[\w ]*?)\s*:\s*(?P<value>.*)")
ENVIRONMENT = ["machine", "system", "release", "mpi_version", "mpi_thread_environment"]
RUN_SETTINGS = {
    "mpi_datatype": "datatype",
    "mpi_datatype_for_reductions": "reduction_datatype",
    "mpi_op": "operation",
}
TABLE_SETTINGS = {
    "ranks": r"(?:#processes =|groups? of) (\d{1,18})",
    "threads": r"threads: (\d{1,18})",
    "groups": r"(\d{1,18}) groups? of",
    "waiting_ranks": r"(\d{1,18}) additional process",
    "window": r"window_size = (\d{1,18})",
    "mode": r"mode: ([\w-]+)",
}
# They choose which points run, or for how long. Any other option can change what a point measures.
SELECTING_OPTIONS = {"npmin", "msglog", "msglen", "input", "include", "exclude", "multi"}
SELECTING_OPTIONS |= {"iter", "iter_policy", "time", "mem", "count", "repeat", "zero_size"}
SLOWEST_TIME = Column("max_latency_us", "us", title="latency of the slowest rank")
# Up to version 4.1 at least, a megabyte was 2^20 bytes. From 2018 on it is known to be 10^6.
FIRST_WITH_DECIMAL_MEGABYTES = 2018
BANDWIDTH_AS_PRINTED = Column("bandwidth_mbytes_s", "Mbytes/sec", "higher", "bandwidth")
DEFECTS = Column("defects", "", title="defects")
MOST_DEFECTS = 0.01  # IMB's own tolerance
COLUMNS = {
    "group": Column(param="group", form=tables.WHOLE),
    "#bytes": tables.SIZE,
    "#repetitions": Column(form=tables.WHOLE),
    "t[usec]": tables.LATENCY,
    "t_avg[usec]": tables.LATENCY,
    "t_max[usec]": SLOWEST_TIME,
    "t_min[usec]": tables.PASSED_OVER,
    "mbytes/sec": tables.BANDWIDTH,
    "msg/sec": replace(tables.MESSAGE_RATE, form=re.compile(r"\d{1,18}(?:\.\d+)?", re.ASCII)),
    "t_ovrl[usec]": tables.OVERALL_TIME,
    "t_pure[usec]": tables.PURE_TIME,
    "t_cpu[usec]": tables.PASSED_OVER,
    "overlap[%]": tables.OVERLAP,
    "defects": DEFECTS,
}
REFUSALS = {"time-out.;": "timeout", "out-of-mem.;": "unsupported", "int-overflow;": "unsupported"}
LAST_CELL = re.compile(r"(?<=\S)\s+\S+$")
DESCRIPTOR = Descriptor(
    params={
        "size": Traits(axis=True),
        "datatype": Traits(plain="MPI_BYTE"),
        "reduction_datatype": Traits(plain="MPI_FLOAT"),
        "operation": Traits(plain="MPI_SUM"),
    }
)


def _gate(columns: list[Column], bandwidth: str) -> list[Column]:
    """IMB works its bandwidth out from the slowest rank's time, or from the message rate."""
    names = {column.metric for column in columns}
    if {SLOWEST_TIME.metric, bandwidth} <= names:
        return gate(columns, SLOWEST_TIME.metric, bandwidth)
    for column in (tables.LATENCY, tables.MESSAGE_RATE, tables.OVERALL_TIME):
        if column.metric in names:
            return gate(columns, column.metric, bandwidth)
    return []


def _drop_unmeasured_time(case: Case) -> None:
    """The time with computation includes the pure time, so a zero there is no measurement."""
    overall_name, pure_name = tables.OVERALL_TIME.metric, tables.PURE_TIME.metric
    overall, pure = case.metrics.get(overall_name), case.metrics.get(pure_name)
    if overall and pure and overall.median == 0 < pure.median:
        del case.metrics[overall_name]
        case.unavailable[overall_name] = "IMB printed 0.00 for it"
        pure.gated = pure.main = pure.plotted = True


def _list_options(command: str) -> str:
    words = command.split()
    pairs = zip(words, [*words[1:], ""], strict=True)
    options = ((word, value) for word, value in pairs if re.fullmatch(r"-[a-z]\w*", word, re.I))
    kept = (pair for pair in options if pair[0][1:].lower() not in SELECTING_OPTIONS)
    return " ".join(f"{word} {value}".strip().lower() for word, value in sorted(kept))


def _measure_last_cell(text: str) -> int:
    return len(cell[0]) if (cell := LAST_CELL.search(text)) else 0


class ImbReader(LogReader):
    """Each table is a launch."""

    def __init__(self, name: str, launches: list[Launch], take_note: TakeNote) -> None:
        super().__init__(name, launches, take_note)
        self._forget_run()

    def _forget_run(self) -> None:
        self.table = None
        self._banner: Line | None = None
        self._major, self._prefix, self._last_cell = 0, "imb", 0
        self._environment: dict[str, Any] = {}
        self._settings: Params = {}
        self._launch: Launch | None = None
        self._is_in_command = False

    def begins(self, line: Line) -> bool:
        return bool(BANNER.match(line.text) or TITLE.match(line.text))

    def close(self) -> None:
        # Version 3 was the first to say when it ends, and the MT part never does.
        if self._banner and self._major >= 3 and self._prefix != "imb_mt":
            self.note(self._banner, "this IMB run stopped before its end")
            if self._launch:
                self._launch.stop = self._launch.stop or "the log ends before IMB does"
        self._forget_run()

    def _begin_run(self, line: Line, banner: re.Match[str]) -> None:
        self.close()
        self._banner, self._major = line, int(banner["major"])
        self._environment["imb_version"] = banner["version"].strip()
        # These parts have a PingPong of their own, which is not MPI-1's.
        if part := re.search(r"P2P|MT|GPU", banner["part"], re.IGNORECASE):
            self._prefix += f"_{part[0].lower()}"

    def _end_table(self) -> None:
        if self._launch:
            self._launch.is_whole = bool(self._launch.cases) and not self._launch.stop
        self._launch, self.table = None, None

    def _begin_test(self, line: Line, title: re.Match[str]) -> None:
        self._end_table()
        name = f"{self._prefix}_{name_param(title['test'])}"
        self._launch = Launch(self.locate(line), name, DESCRIPTOR, self._environment, log_of="IMB")
        self._launch.settings = self._settings | ({"grid": title["grid"]} if title["grid"] else {})
        self._launches.append(self._launch)

    def _read_run_comment(self, text: str) -> None:
        named = NAMED_VALUE.match(text)
        name = name_param(named["name"]) if named else ""
        if name == "calling_sequence_was" or name.startswith(("minimum", "list_of")):
            self._is_in_command = name == "calling_sequence_was"
        elif self._is_in_command and (options := _list_options(text)):
            self._settings["options"] = f"{self._settings.get('options', '')} {options}".strip()
        elif named and name in RUN_SETTINGS:
            self._settings[RUN_SETTINGS[name]] = named["value"].upper()
        elif named and name in ENVIRONMENT and named["value"]:
            self._environment[name] = named["value"]

    def _read_table_comment(self, line: Line, launch: Launch) -> None:
        text = " ".join(line.text.lower().split())
        found = {name: re.search(pattern, text) for name, pattern in TABLE_SETTINGS.items()}
        settings = {name: match[1] for name, match in found.items() if match}
        if "mode" in settings and launch.cases:  # the next table of the same test
            self._end_table()
            launch = self._launch = replace(
                launch, origin=self.locate(line), cases=[], is_whole=False
            )
            self._launches.append(launch)
        if not launch.cases:
            values = {name: int(v) if name != "mode" else v for name, v in settings.items()}
            launch.settings = launch.settings | values
        elif self.table:
            self.table.is_over = True  # IMB prints no comment between rows

    def _begin_table(self, line: Line, launch: Launch) -> None:
        if launch.cases:
            self._end_table()  # a heading with no title above it
            return
        is_decimal = self._major >= FIRST_WITH_DECIMAL_MEGABYTES
        bandwidth = tables.BANDWIDTH if is_decimal else BANDWIDTH_AS_PRINTED
        known, words = COLUMNS | {"mbytes/sec": bandwidth}, line.text.split()
        columns = _gate([known.get(w.lower(), tables.PASSED_OVER) for w in words], bandwidth.metric)
        unknown = ", ".join(word for word in words if word.lower() not in known)
        if not columns:
            self.note(line, f"the heading '{unknown or line.text}' is unknown, so it is left out")
            self._launches.remove(launch)
            self._launch = None
            return
        if unknown:
            self.note(line, f"the columns '{unknown}' are unknown", loses_result=False)
        # A whole number shows that it is cut off only by ending short of its heading.
        is_aligned = words[-1].lower() == "msg/sec" and "  " in line.text
        self._last_cell = _measure_last_cell(line.text) if is_aligned else 0
        self.table = Table(launch, columns)

    def _read_row(self, text: str, table: Table) -> bool:
        fields = text.split()
        for at, field in enumerate(fields[:3]):
            if status := REFUSALS.get(field.lower()):
                return table.add_failure(fields[:at], status, f"IMB says {field.rstrip('.;')}")
        if _measure_last_cell(text) < self._last_cell or not table.add_row(fields):
            return False
        case = table.launch.cases[-1]
        _drop_unmeasured_time(case)
        defects = case.metrics.pop(DEFECTS.metric, None)
        if defects and defects.median > MOST_DEFECTS:
            case.status, case.reason, case.metrics = "failed", "IMB's check found wrong data", {}
        return True

    def read(self, line: Line) -> bool:
        if banner := BANNER.match(line.text):
            self._begin_run(line, banner)
        elif title := TITLE.match(line.text):
            self._begin_test(line, title)
        elif END.match(line.text):
            self._end_table()
            self._forget_run()
        elif self._launch and HEADING.match(line.text):
            self._begin_table(line, self._launch)
        elif not line.text.startswith("#"):
            return bool(self.table and self._read_row(line.text, self.table))
        elif self._launch:
            self._read_table_comment(line, self._launch)
        else:
            self._read_run_comment(line.text)
        return True
