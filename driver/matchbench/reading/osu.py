"""Reads the text that the OSU Micro-Benchmarks print, of any version."""

import re
from collections.abc import Callable

from matchbench.reading.descriptor import Descriptor, Params, Traits
from matchbench.reading.launches import Case, Launch, Metric

TITLE = re.compile(r"#\s*OSU\s+(?P<test>.+?)\s+Test\b\D*(?P<version>[\d.]*)", re.IGNORECASE)
HEADING = re.compile(r"#\s*Size\b(?P<columns>.*)", re.IGNORECASE)
NUMBER = r"\d{1,99}(?:\.\d*)?(?:e[+-]?\d{1,2})?"  # bounded, so that it is always finite
ROW = re.compile(rf"(\d+)\s+({NUMBER})((?:\s+\S+)*)", re.IGNORECASE | re.ASCII)
ROW_LIKE = re.compile(r"\d+[\s,;]+[\d.,;\s]+")
# What mpirun --tag-output, mpiexec -l and srun --label put before a line.
RANK_LABEL = re.compile(r"^\s*(?:\[[\d,]+\](?:<stdout>:)?|\d+:(?=\s))")
SETTINGS = {
    "pairs": re.compile(r"pairs:\s*(\d+)", re.IGNORECASE),
    "window": re.compile(r"window size:\s*(\d+)", re.IGNORECASE),
    "senders": re.compile(r"sender threads:\s*(\d+)", re.IGNORECASE),
    "receivers": re.compile(r"receiver threads:\s*(\d+)", re.IGNORECASE),
}
NAMES = {
    "latency": "osu_latency",
    "bandwidth": "osu_bw",
    "bi-directional bandwidth": "osu_bibw",
    "bidirectional bandwidth": "osu_bibw",
    "multi-threaded latency": "osu_latency_mt",
    "multiple bandwidth / message rate": "osu_mbw_mr",
}
# Our programs that mirror an OSU test, and so can be compared with it.
TWINS = {f"osu_{name}": f"tagmatch_{name}" for name in ("latency", "bw", "mbw_mr", "latency_mt")}
DESCRIPTOR = Descriptor(params={"size": Traits(axis=True), "window": Traits(plain=64)})


def _name_benchmark(title: str) -> str:
    title = " ".join(title.lower().split()).removeprefix("mpi ")
    return NAMES.get(title, "osu_" + re.sub(r"[^a-z0-9]+", "_", title))


def _make_metric(text: str, unit: str, main: bool = True) -> Metric:
    return Metric(
        samples=[float(text)],
        better="lower" if unit == "us" else "higher",
        source="measured",
        unit=unit,
        main=main,
        gated=main,
        plotted=main,
    )


class _Table:
    """One test's output, from its title on."""

    def __init__(self, origin: str, title: re.Match[str]) -> None:
        environment = {"osu_version": title["version"].strip(".")}
        self.launch = Launch(origin, _name_benchmark(title["test"]), DESCRIPTOR, environment)
        self.columns: str | None = None
        self._settings: Params = {}

    def read_comment(self, line: str) -> None:
        if heading := HEADING.match(line):
            self.columns = heading["columns"].lower()
        elif datatype := re.match(r"#\s*Datatype:\s*(\w+)", line, re.IGNORECASE):
            self._settings["datatype"] = datatype[1].upper()
        for name, pattern in SETTINGS.items():
            if match := pattern.search(line):
                self._settings[name] = int(match[1])

    def _list_params(self, size: int) -> Params:
        params: Params = {"size": size, **self._settings}
        if params.get("datatype") == "MPI_CHAR":
            del params["datatype"]  # the only one before OSU printed it
        if self.launch.benchmark == "osu_latency_mt":
            params["threads"] = f"{params.pop('senders', 1)}:{params.pop('receivers', 2)}"
        return params

    def read_row(self, size: str, value: str, rest: list[str]) -> None:
        params, columns = self._list_params(int(size)), self.columns or ""
        if "fail" in (word.lower() for word in rest):
            reason = "OSU's validation failed"
            self.launch.cases.append(Case(params=params, status="failed", reason=reason))
            return
        if "mb/s" in columns or "bandwidth" in columns:
            metrics = {"bandwidth_mb_s": _make_metric(value, "MB/s")}
            if "messages/s" in columns and rest and re.fullmatch(NUMBER, rest[0]):
                metrics["message_rate"] = _make_metric(rest[0], "1/s", main=False)
        else:
            metrics = {"latency_us": _make_metric(value, "us")}
        self.launch.cases.append(Case(params=params, status="ok", metrics=metrics))


def _is_cut_off(value: str, rest: str, is_unfinished_line: bool) -> bool:
    """OSU prints two decimals or more, so fewer at the very end of a file have been lost."""
    return is_unfinished_line and not rest and len(value.partition(".")[2]) < 2


def read_osu(text: str, name: str, note: Callable[[str], None]) -> list[Launch]:
    """Each title begins a launch. Lines that are not rows, such as warnings, are passed over."""
    tables: list[_Table] = []
    lines = text.split("\n")
    for number, raw in enumerate(lines, 1):
        line = RANK_LABEL.sub("", raw).strip()
        if title := TITLE.match(line):
            tables.append(_Table(f"{name}:{number}", title))
        elif tables and line.startswith("#"):
            tables[-1].read_comment(line)
        elif tables and tables[-1].columns is not None:
            row = ROW.fullmatch(line)
            if row and "." in row[2] and not _is_cut_off(row[2], row[3], number == len(lines)):
                tables[-1].read_row(row[1], row[2], row[3].split())
            elif ROW_LIKE.fullmatch(line):
                note(f"{name}:{number}: '{line[:60]}' is cut off or is no OSU row; left out")
    for table in tables:
        if not table.launch.cases:
            note(f"{table.launch.origin}: this OSU test has no rows of size and value")
    return [table.launch for table in tables]
