"""What the readers of other suites' logs share: a table, and the figures in its rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from matchbench.reading.descriptor import Params
from matchbench.reading.launches import Case, Launch, Metric, find_resolution
from matchbench.reading.lines import Line
from matchbench.reading.notes import Note, TakeNote

# Bounded, so that they are always finite.
WHOLE = re.compile(r"\d{1,18}", re.ASCII)
DECIMAL = re.compile(r"-?\d{1,99}\.\d{2,99}(?:e[+-]?\d{1,2})?", re.ASCII | re.IGNORECASE)
ANY_NUMBER = re.compile(r"-?\d[\d.]*(?:e[+-]?\d+)?|-?nan|-?inf", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """It holds a param or a metric. With neither name, it is passed over."""

    metric: str = ""
    unit: str = ""
    better: Literal["lower", "higher"] = "lower"
    title: str = ""
    param: str = ""
    form: re.Pattern[str] = DECIMAL
    gated: bool = False
    finer: str = ""
    may_be_blank: bool = False  # some tests print its heading, and nothing below it

    def make_metric(self, text: str) -> Metric:
        return Metric(
            samples=[float(text)],
            better=self.better,
            source="measured",
            unit=self.unit,
            title=self.title,
            main=self.gated,
            gated=self.gated,
            plotted=self.gated,
            resolution=find_resolution(text),
            finer=self.finer,
        )


PASSED_OVER = Column(form=ANY_NUMBER)
VALIDATION = Column(form=re.compile("pass|passed|skipped", re.IGNORECASE))
SIZE = Column(param="size", form=WHOLE)
LATENCY = Column("latency_us", "us", title="latency")
BANDWIDTH = Column("bandwidth_mb_s", "MB/s", "higher", "bandwidth")
MESSAGE_RATE = Column("message_rate", "1/s", "higher", "message rate")
OVERALL_TIME = Column("overall_time_us", "us", title="time with computation")
PURE_TIME = Column("pure_time_us", "us", title="time without computation")
OVERLAP = Column("overlap_percent", "%", "higher", "overlap")


def gate(columns: Sequence[Column], name: str, finer: str = "") -> list[Column]:
    """`finer` is another column of the same measurement, which may have more digits."""
    return [replace(c, gated=True, finer=finer) if c.metric == name else c for c in columns]


def name_param(words: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", words.lower()).strip("_")


def _count_decimals(field: str) -> int:
    return len(field.lower().partition(".")[2].partition("e")[0])


class Table:
    """The rows under one heading. It takes only those of its own shape."""

    def __init__(self, launch: Launch, columns: Sequence[Column], has_more: bool = False) -> None:
        """With `has_more`, columns that are not understood follow these."""
        self.launch, self.columns, self._has_more = launch, columns, has_more
        self._first: list[str] = []
        self._last_key: list[int] | None = None
        self._names: set[str] = set()
        self.is_over = False

    def repeat_for(self, launch: Launch) -> "Table":
        return Table(launch, self.columns, self._has_more)

    def _fits(self, fields: Sequence[str]) -> bool:
        count = len(self._first) or (len(fields) if self._has_more else len(self.columns))
        cells = list(zip(self.columns, fields, self._first or fields, strict=False))
        return (
            len(fields) == count >= len(self.columns)
            and all(column.form.fullmatch(field) for column, field, _ in cells)
            # A figure with fewer decimals than the one above it has been cut off.
            and all(_count_decimals(a) >= _count_decimals(b) for c, a, b in cells if c.metric)
        )

    def _comes_next(self, params: Mapping[str, int | str]) -> bool:
        """Sizes rise. A row that starts them again belongs to a table that has lost its heading."""
        name = repr(params)
        key = [int(params[axis]) for axis in ("size", "group") if axis in params]
        if name in self._names or (self._last_key is not None and key < self._last_key):
            self.is_over = True
        self._names.add(name)
        self._last_key = key
        return not self.is_over

    def _read_params(self, fields: Sequence[str]) -> dict[str, int | str]:
        cells = zip(self.columns, fields, strict=False)
        return {c.param: int(text) if c.form is WHOLE else text for c, text in cells if c.param}

    def add_failure(self, fields: Sequence[str], status: str, reason: str) -> bool:
        """For a row that has its params, and then words in place of figures."""
        keys = [column for column in self.columns if column.param]
        cells = list(zip(keys, fields, strict=False))
        if len(cells) < len(keys) or not all(c.form.fullmatch(text) for c, text in cells):
            return False
        params = self._read_params(fields) | self.launch.settings
        self.launch.cases.append(Case(params=params, status=status, reason=reason))
        return True

    def add_row(self, fields: Sequence[str]) -> bool:
        # Before the shape is looked at: some tests print this under no heading of its own.
        words = [field.lower() for field in fields if not ANY_NUMBER.fullmatch(field)]
        if len(fields) > 1 and words in (["fail"], ["failed"]):
            return self.add_failure(fields, "failed", "the test's validation found wrong data")
        filled = [column for column in self.columns if not column.may_be_blank]
        if not self._first and len(fields) == len(filled):
            self.columns = filled
        if not self._fits(fields) or not self._comes_next(own := self._read_params(fields)):
            return False
        self._first = self._first or list(fields)
        cells = zip(self.columns, fields, strict=False)
        metrics = {c.metric: c.make_metric(text) for c, text in cells if c.metric}
        params: Params = own | self.launch.settings
        self.launch.cases.append(Case(params=params, status="ok", metrics=metrics))
        return True


class LogReader:
    """Of one format. It is offered each line of a log, and adds to the log's launches."""

    def __init__(self, name: str, launches: list[Launch], take_note: TakeNote) -> None:
        self._name, self._launches, self._take_note = name, launches, take_note
        self.table: Table | None = None

    def locate(self, line: Line) -> str:
        return f"{self._name}:{line.number}"

    def note(self, line: Line, text: str, loses_result: bool = True) -> None:
        self._take_note(Note(f"{self.locate(line)}: {text}", loses_result))

    def begins(self, line: Line) -> bool:
        """Whether that line shows that this format's output follows. It is then read too."""
        raise NotImplementedError

    def read(self, line: Line) -> bool:
        """Whether it has taken the line."""
        raise NotImplementedError

    def notice(self, line: Line) -> None:
        """Of the lines outside its own output, which may hold settings for its next test."""

    def close(self) -> None:
        """Another format's output begins, or the log ends."""
        self.table = None
