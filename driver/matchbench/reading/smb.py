"""Reads the text that the Sandia MPI Micro-Benchmarks print, and that of our own -o."""

import re
from dataclasses import replace

from matchbench.reading import tables
from matchbench.reading.descriptor import Descriptor, Traits
from matchbench.reading.launches import Case, Launch
from matchbench.reading.lines import Line
from matchbench.reading.notes import TakeNote
from matchbench.reading.tables import Column, LogReader, Table

# By their printed names, in the order of the line that -o prints.
SETTINGS = {
    "job size": "ranks",
    "npeers": "peers",
    "niters": "iterations",
    "nmsgs": "messages",
    "nbytes": "size",
    "cache size": "cache",
    "ppn": "ranks_per_node",
}
THREADED_SETTINGS = {"threads": "threads", "rma mode": "sync", "rma op": "op"}
SHMEM_SETTINGS = {"synch mode": "sync", "shmem op": "op"}
PATTERNS = ["single-direction", "pair-based", "pre-post", "all-start"]
THREADED_PATTERNS = ["single-direction", "halo"]
PRINTED_PATTERNS = {name: name for name in PATTERNS}
PRINTED_PATTERNS |= {"single direction": "single-direction", "halo-exchange": "halo"}
DEVICES = ["cuda", "hip"]
RATE = replace(tables.MESSAGE_RATE, gated=True)
JOB_RATE = replace(RATE, metric="job_message_rate", title="message rate of the job")
NUMBERS = re.compile(r"((?:\d{1,18}\s+){7,10})((?:(?:\d{1,99}\.\d\d|-?nan)\s*){2,4})", re.I | re.A)
FIRST_SETTING = re.compile(r"job size\s*:\s*\d+$", re.IGNORECASE)
OVERHEAD_HEADING = ["msgsize", "iterations", "iter_t", "work_t", "overhead", "base_t", "avail(%)"]
OVERHEAD_COLUMNS = [
    tables.SIZE,
    *[tables.PASSED_OVER] * 3,
    Column("overhead_us", "us", title="host overhead", gated=True),
    Column("transfer_time_us", "us", title="transfer time"),
    Column(
        "availability_percent", "%", "higher", "availability", form=re.compile(r"-?\d{1,99}\.\d")
    ),
]
# Only its verbose form says which of the two it measures, and then it also prints its search.
DIRECTION = re.compile(r"calculating (send|receive) overhead$", re.IGNORECASE)
SEARCH_ROW = re.compile(r"\d+\s+\d+\.\d{3}\s+\d+\.\d{3}$")
DESCRIPTOR = Descriptor(params={"size": Traits(axis=True), "pattern": Traits(apart_on="*")})


def _list_patterns(launch: Launch) -> list[str]:
    return THREADED_PATTERNS if "threads" in launch.settings else PATTERNS


def _add_rate(launch: Launch, pattern: str, text: str) -> None:
    params = launch.settings | {"pattern": pattern}
    if not tables.DECIMAL.fullmatch(text):
        reason = f"the rate is '{text}'" if text else "the log ends before this pattern"
        launch.cases.append(Case(params=params, status="failed", reason=reason))
        return
    # The threaded programs add up all pairs in this pattern, and only in this one.
    column = JOB_RATE if "threads" in params and pattern == PATTERNS[0] else RATE
    metrics = {column.metric: column.make_metric(text)}
    launch.cases.append(Case(params=params, status="ok", metrics=metrics))


def _split_numbers(text: str) -> tuple[dict[str, int], list[str]] | None:
    """With too few rates, the line does not say which patterns they belong to."""
    found = NUMBERS.fullmatch(text)
    numbers, rates = (found[1].split(), found[2].split()) if found else ([], [])
    for names, patterns in (
        (SETTINGS, PATTERNS),
        (SETTINGS | THREADED_SETTINGS, THREADED_PATTERNS),
    ):
        if (len(numbers), len(rates)) == (len(names), len(patterns)):
            return dict(zip(names.values(), map(int, numbers), strict=True)), rates
    return None


class SmbReader(LogReader):
    def __init__(self, name: str, launches: list[Launch], take_note: TakeNote) -> None:
        super().__init__(name, launches, take_note)
        self._launch: Launch | None = None  # whose named settings and rates are being read
        self._direction = ""
        self._search: Line | None = None  # where a search for the overhead began, until its result

    def begins(self, line: Line) -> bool:
        text = line.text
        is_overhead = DIRECTION.match(text) or text.lower().split() == OVERHEAD_HEADING
        return bool(is_overhead or FIRST_SETTING.match(text) or _split_numbers(text))

    def close(self) -> None:
        launch, self._launch, self.table, self._direction = self._launch, None, None, ""
        if self._search:
            self.note(self._search, "this mpi_overhead run has no table of results")
            self._search = None
        if launch is None:
            return
        if not launch.cases:  # and its settings may not be whole either
            launch.stop = launch.stop or "the log ends before the first rate"
            return
        done = {case.params["pattern"] for case in launch.cases}
        for pattern in (pattern for pattern in _list_patterns(launch) if pattern not in done):
            _add_rate(launch, pattern, "")
        launch.is_whole = True

    def _begin(self, line: Line, benchmark: str) -> Launch:
        self.close()
        self._launches.append(Launch(self.locate(line), benchmark, DESCRIPTOR, log_of="SMB"))
        return self._launches[-1]

    def _read_numbers(self, line: Line, settings: dict[str, int], rates: list[str]) -> None:
        # The line does not say whether RMA or OpenSHMEM ran.
        launch = self._begin(line, "smb_threaded_msgrate" if "op" in settings else "smb_msgrate")
        launch.settings, launch.is_whole = dict(settings), True
        for pattern, rate in zip(_list_patterns(launch), rates, strict=True):
            _add_rate(launch, pattern, rate)

    def _read_named(self, text: str, launch: Launch) -> bool:
        name, _, value = (" ".join(part.split()) for part in text.lower().partition(":"))
        param = (SETTINGS | THREADED_SETTINGS | SHMEM_SETTINGS).get(name)
        pattern = PRINTED_PATTERNS.get(name)
        if pattern and all(case.params["pattern"] != pattern for case in launch.cases):
            _add_rate(launch, pattern, value)
        elif name in DEVICES and not launch.cases:
            launch.settings["device"] = name
        elif param and not launch.cases:
            launch.settings[param] = int(value) if tables.WHOLE.fullmatch(value) else value
            if param == "sync":
                launch.benchmark = f"smb_{'shmem' if name in SHMEM_SETTINGS else 'rma'}_msgrate"
        else:
            return False
        return True

    def read(self, line: Line) -> bool:
        if numbers := _split_numbers(line.text):
            self._read_numbers(line, *numbers)
        elif direction := DIRECTION.match(line.text):
            self.close()
            self._direction, self._search = direction[1].lower(), line
        elif line.text.lower().split() == OVERHEAD_HEADING:
            settings = {"direction": self._direction} if self._direction else {}
            self._search = None
            launch = self._begin(line, "smb_overhead")
            launch.settings, self.table = settings, Table(launch, OVERHEAD_COLUMNS)
        elif self.table and not FIRST_SETTING.match(line.text):
            return self.table.add_row(line.text.split())
        elif line.text.lower() == "buffers differ":
            text = "SMB says 'buffers differ', but it never fills the buffers that it compares"
            self.note(line, text, loses_result=False)
        elif self._direction and SEARCH_ROW.match(line.text):
            return True
        else:
            if FIRST_SETTING.match(line.text):
                self._launch = self._begin(line, "smb_msgrate")
            return bool(self._launch and self._read_named(line.text, self._launch))
        return True
