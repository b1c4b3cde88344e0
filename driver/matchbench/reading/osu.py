"""Reads the text that the OSU Micro-Benchmarks print, of any version."""

import re
from dataclasses import replace

from matchbench.reading import tables
from matchbench.reading.descriptor import Descriptor, Params, Traits
from matchbench.reading.launches import Case, Launch
from matchbench.reading.lines import Line
from matchbench.reading.notes import TakeNote
from matchbench.reading.tables import Column, LogReader, Table, gate, name_param

TITLE = re.compile(
    r"#\s*OSU\s+(?P<test>.{1,200}?)\s+Test\b\D{0,20}(?P<version>[\d.]*)", re.IGNORECASE
)
HEADING = re.compile(
    r"#\s*(?:size|operation)\s+[^\s:=]|#\s*(?:(?:avg )?latency|overall|bandwidth)\s*\(|#\s*MB/s",
    re.IGNORECASE,
)
BARE_HEADING = re.compile(r"overall\s*\(us\)", re.IGNORECASE)  # of osu_ibarrier in version 5
OPERATION_RATE = Column("operation_rate", "1e6/s", "higher", "operation rate")
COLUMNS = {
    r"size": tables.SIZE,
    r"operation": Column(param="operation", form=re.compile(r"[a-z]\w*", re.IGNORECASE)),
    r"(?:avg )?latency ?\(us\)": tables.LATENCY,
    r"(?:bi-?)?bandwidth ?\(mb/s\)|mb/s(?:ec)?": tables.BANDWIDTH,
    r"messages/s(?:ec)?": tables.MESSAGE_RATE,
    r"million ops/s": OPERATION_RATE,
    r"overall ?\(us\)": tables.OVERALL_TIME,
    r"pure comm\. ?\(us\)": tables.PURE_TIME,
    r"overlap ?\(%\)": tables.OVERLAP,
    r"validation": tables.VALIDATION,
    r"(?:min|max) (?:latency|comm\.) ?\(us\)|(?:compute|coll\. init|mpi_test|mpi_wait) ?\(us\)|"
    r"iterations|transmit size": tables.PASSED_OVER,
    r"p\d+ tail (?:lat ?\(us\)|bw ?\(mb/s\))": replace(tables.PASSED_OVER, may_be_blank=True),
}
# Where one of these is present, it alone is judged, or the other column of the same measurement.
GATED = {
    "bandwidth_mb_s": "message_rate",
    "message_rate": "",
    "latency_us": "operation_rate",
    "overall_time_us": "",
    "pure_time_us": "",
}
PLACE = r"\w+ \((\w+)\)"  # such as DEVICE (D)
SETTINGS = {
    "pairs": r"pairs:\s*(\d{1,18})",
    "window": r"window size:\s*(\w{1,18})",
    "datatype": r"datatype:\s*(\w+)",
    "send_buffer": rf"send buffer on {PLACE}",
    "receive_buffer": rf"receive buffer on {PLACE}",
    "rank_0_memory": rf"rank 0 memory on {PLACE}",
    "rank_1_memory": rf"rank 1 memory on {PLACE}",
}
# Some versions print these above the title. The first is for the sender, the second the receiver.
COUNTS = {
    "threads": (r"sender threads:\s*(\d+)", r"receiver threads:\s*(\d+)"),
    "processes": (r"processes in sender:\s*(\d+)", r"processes in receiver:\s*(\d+)"),
}
# By the end of a test's name, which may also name an accelerator.
COUNTED = {
    "latency_mt": "threads",
    "multi_threaded_latency": "threads",
    "multi_process_latency": "processes",
}
USUAL_COUNTS = ["1", "2"]  # in the versions that do not print them
OTHER_SETTING = re.compile(r"#\s*(?P<name>[a-z][\w -]{0,40}):\s+(?P<value>\S.*)", re.IGNORECASE)
# The neighbourhood tests print this above their title.
GRID = re.compile(r"dimensions size = (\d[\d ]*)", re.IGNORECASE)
START_UP = re.compile(r"nprocs: (\d{1,18}), min: \d+ ms, max: \d+ ms, avg: (\d{1,18}) ms", re.I)
START_UP_TIME = Column("init_time_ms", "ms", title="time in MPI_Init", gated=True)
NAMES = {
    "latency": "osu_latency",
    "bandwidth": "osu_bw",
    "bi-directional bandwidth": "osu_bibw",
    "bidirectional bandwidth": "osu_bibw",
    "multi-threaded latency": "osu_latency_mt",
    "multiple bandwidth / message rate": "osu_mbw_mr",
}
WITHOUT_FIGURES = "osu_hello_world"
# Our programs that mirror an OSU test, and so can be compared with it.
TWINS = {f"osu_{name}": f"tagmatch_{name}" for name in ("latency", "bw", "mbw_mr", "latency_mt")}
DESCRIPTOR = Descriptor(params={"size": Traits(axis=True), "window": Traits(plain=64)})
USUAL_DATATYPE = "MPI_CHAR"
# Before OSU printed the datatype, these tests summed floats, and the others sent the usual one.
REDUCTION = re.compile(r"mpi\b.*reduce", re.IGNORECASE)


def _name_benchmark(title: str) -> str:
    title = " ".join(title.lower().split()).removeprefix("mpi ")
    return NAMES.get(title, "osu_" + re.sub(r"[^a-z0-9]+", "_", title))


def _find_counted(launch: Launch) -> str:
    return next((name for end, name in COUNTED.items() if launch.benchmark.endswith(end)), "")


def _read_heading(text: str) -> tuple[list[Column], str]:
    """The columns from the left, and the rest of the heading from the first that is unknown."""
    rest, columns = " ".join(text.lstrip("#").split()), []
    while rest:
        matches = ((re.match(rf"(?:{name})(?: |$)", rest, re.I), c) for name, c in COLUMNS.items())
        match, column = next(((m, c) for m, c in matches if m), (None, tables.PASSED_OVER))
        if match is None:
            break
        columns.append(column)
        rest = rest[match.end() :]
    names = {column.metric for column in columns}
    gated = next((name for name in GATED if name in names), "")
    return (gate(columns, gated, GATED[gated]) if gated else []), rest


def _read_settings(text: str) -> Params:
    found = {name: re.search(pattern, text, re.IGNORECASE) for name, pattern in SETTINGS.items()}
    values = {name: match[1].upper() for name, match in found.items() if match}
    return {name: int(v) if tables.WHOLE.fullmatch(v) else v for name, v in values.items()}


def _read_counts(text: str) -> dict[tuple[str, int], str]:
    return {
        (name, side): match[1]
        for name, patterns in COUNTS.items()
        for side, pattern in enumerate(patterns)
        if (match := re.search(pattern, text, re.IGNORECASE))
    }


class OsuReader(LogReader):
    """Each title begins a launch, and so does each further datatype under it."""

    def __init__(self, name: str, launches: list[Launch], take_note: TakeNote) -> None:
        super().__init__(name, launches, take_note)
        self._launch: Launch | None = None
        self._counts: dict[tuple[str, int], str] = {}  # of this launch
        self._counts_ahead: dict[tuple[str, int], str] = {}  # for the next title
        self._grid_ahead = ""
        self._has_heading = False
        self._datatypes: set[str] = set()  # that have had their table under this title

    def begins(self, line: Line) -> bool:
        return bool(TITLE.match(line.text))

    def close(self) -> None:
        self._launch, self.table = None, None

    def _begin_test(self, line: Line, title: re.Match[str]) -> None:
        self.close()
        name = _name_benchmark(title["test"])
        self._counts, self._counts_ahead, self._has_heading = self._counts_ahead, {}, False
        self._datatypes = set()
        grid, self._grid_ahead = self._grid_ahead, ""
        if name == WITHOUT_FIGURES:
            self.note(line, "this OSU test has no figures", loses_result=False)
            return
        environment = {"osu_version": title["version"].strip(".")}
        self._launch = Launch(self.locate(line), name, DESCRIPTOR, environment, log_of="OSU")
        self._launch.settings = {"grid": grid} if grid else {}
        if REDUCTION.match(title["test"]):
            self._launch.settings["datatype"] = "MPI_FLOAT"
        self._launches.append(self._launch)

    def _read_below_rows(self, line: Line, old: Launch) -> None:
        """A test prints one table for each datatype. Any other comment heads another's output."""
        datatype = _read_settings(line.text).get("datatype")
        self._datatypes.add(old.settings.get("datatype", USUAL_DATATYPE))
        if datatype is None or datatype in self._datatypes or not self.table or self.table.is_over:
            self.close()
            return
        self._launch = replace(old, origin=self.locate(line), settings=dict(old.settings), cases=[])
        self._launches.append(self._launch)
        self.table = self.table.repeat_for(self._launch)  # some versions do not repeat the heading
        self._read_setting(line, self._launch)

    def _read_setting(self, line: Line, launch: Launch) -> None:
        settings = _read_settings(line.text)
        if not settings and not self._has_heading and (other := OTHER_SETTING.match(line.text)):
            settings = {name_param(other["name"]): other["value"].upper()}
        launch.settings |= settings
        if launch.settings.get("datatype") == USUAL_DATATYPE:
            del launch.settings["datatype"]

    def _begin_table(self, line: Line, launch: Launch) -> None:
        self._has_heading = True
        if name := _find_counted(launch):
            counts = (self._counts.get((name, side), n) for side, n in enumerate(USUAL_COUNTS))
            launch.settings[name] = ":".join(counts)
        if "transmit size" in " ".join(line.text.lower().split()):  # the only sign of -D
            launch.settings["derived_datatype"] = "YES"
        columns, unknown = _read_heading(line.text)
        if not columns:
            self._leave_out(line, launch, f"the heading '{unknown or line.text}' is unknown")
            return
        if unknown:
            self.note(line, f"the columns from '{unknown}' on are unknown", loses_result=False)
        self.table = Table(launch, columns, has_more=bool(unknown))

    def _leave_out(self, line: Line, launch: Launch, why: str) -> None:
        self.note(line, f"{why}, so this {launch.benchmark} table is left out")
        self._launches.remove(launch)
        self.close()

    def _read_comment(self, line: Line) -> None:
        launch, counts = self._launch, _read_counts(line.text)
        if counts:
            is_own = launch and _find_counted(launch) and not self._has_heading
            is_new = not counts.keys() & self._counts.keys()
            (self._counts if is_own and is_new else self._counts_ahead).update(counts)
        elif launch and launch.cases:
            self._read_below_rows(line, launch)
        elif launch and HEADING.match(line.text):
            self._begin_table(line, launch)
        elif launch:
            self._read_setting(line, launch)
            if launch.settings.get("window") == "VARIED":
                self._leave_out(line, launch, "a column for each window size is not read")

    def notice(self, line: Line) -> None:
        self._counts_ahead |= _read_counts(line.text)
        if grid := GRID.fullmatch(line.text):
            self._grid_ahead = "x".join(grid[1].split())

    def read(self, line: Line) -> bool:
        if title := TITLE.match(line.text):
            self._begin_test(line, title)
        elif line.text.startswith("#"):
            self._read_comment(line)
        elif BARE_HEADING.match(line.text) and self._launch and not self._has_heading:
            self._begin_table(line, self._launch)
        elif GRID.fullmatch(line.text):
            self.notice(line)
        elif self._launch and (start_up := START_UP.fullmatch(line.text)):
            metrics = {START_UP_TIME.metric: START_UP_TIME.make_metric(start_up[2])}
            params = {"ranks": int(start_up[1])}
            self._launch.cases.append(Case(params=params, status="ok", metrics=metrics))
        else:
            return bool(self.table and self.table.add_row(line.text.split()))
        return True
