"""Results in memory, wherever they came from. Metrics and cases are their records' schemas."""

import math
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    OnErrorOmit,
    StrictBool,
    StrictFloat,
    StrictInt,
    model_validator,
)

from matchbench.reading.descriptor import Descriptor, Params
from matchbench.reading.settings import Settings


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _make_whole(value: Any) -> Any:
    """Some tools rewrite 8 as 8.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _require_finite(samples: list[float]) -> list[float]:
    if not math.isfinite(sum(samples)):
        raise ValueError("not finite")
    return samples


def find_resolution(number: str) -> float:
    return 10.0 ** min(int(Decimal(number).as_tuple().exponent), sys.float_info.max_10_exp)


class Record(BaseModel):
    """Empty defaults come from factories, because pydantic would deep-copy plain ones."""

    @model_validator(mode="before")
    @classmethod
    def _take_null_as_absent(cls, data: object) -> object:
        if not isinstance(data, dict) or None not in data.values():
            return data
        return {key: value for key, value in data.items() if value is not None}


class Metric(Record):
    samples: Annotated[
        list[StrictFloat | StrictInt], Field(min_length=1), AfterValidator(_require_finite)
    ]
    better: Annotated[Literal["lower", "higher"], BeforeValidator(_lower)]
    source: str
    unit: str = ""
    title: str = ""
    main: StrictBool = True
    gated: StrictBool = True  # a comparison gives a verdict on it
    plotted: StrictBool = True
    needs_probe: str = "off"
    ideal_fact: str = ""  # the fact that holds its best possible value
    # Of a figure that was read from text: the step of its last digit.
    resolution: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    # A change that is smaller than this, in its own unit, does not matter whatever its share.
    floor: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    finer: str = ""  # another metric of the same measurement, which may have more digits

    @cached_property
    def median(self) -> float:
        return float(statistics.median(self.samples))


class Histogram(Record):
    lower_edges: list[StrictInt]
    counts: list[StrictInt]


class Case(Record):
    params: dict[str, Annotated[Any, AfterValidator(_make_whole)]]
    status: Annotated[str, BeforeValidator(_lower)]
    reason: str = ""
    verified: bool = False
    curve: str = ""  # its name among the programs of its family
    metrics: dict[str, Metric] = Field(default_factory=dict)
    facts: dict[str, Any] = Field(default_factory=dict)
    observed: dict[str, Any] = Field(default_factory=dict)
    histograms: dict[str, OnErrorOmit[Histogram]] = Field(default_factory=dict)
    unavailable: dict[str, Any] = Field(default_factory=dict)
    warnings: list[Any] = Field(default_factory=list)


class Policy(BaseModel, frozen=True):
    """How a study wants one of its points judged. Tolerances are in percent."""

    tolerance: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    check_tolerance: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.01
    gates: bool = True
    is_application: bool = False

    def choose_tolerance(self, usual: float) -> float:
        """As a share, which `usual` is too."""
        return usual if self.tolerance is None else self.tolerance / 100


USUAL_POLICY = Policy()


@dataclass(eq=False)
class Launch:
    origin: str
    benchmark: str
    descriptor: Descriptor
    environment: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    started: str = ""  # in UTC, as ISO 8601
    variant: str | None = None
    pair: tuple[str, int] | None = None  # the study and the round, where the driver ran it
    turns: int = 0  # that it took with the other variants of that round; 0 where it ran apart
    stops_early: bool = False  # its run would have dropped the point once it was decided
    seconds: float | None = None  # from the launcher's start to its end, where it ran this alone
    policy: Policy = USUAL_POLICY
    shutdown_trouble: str = ""  # what went wrong after the last measurement
    cases: list[Case] = field(default_factory=list, repr=False)
    subfolder: str = ""  # where its file lies, below the folder that the user named
    log_of: str = ""  # the other suite that printed it, whose logs do not record their conditions
    settings: Params = field(default_factory=dict)  # the params that a log gives above its rows
    is_whole: bool = False  # known to have reached its last point
    stop: str = ""  # the sign that it stopped early, while it is unknown at which points
    skipped: list[str] = field(default_factory=list)  # results in or beside its file, not read
    in_effect: Settings | None = field(default=None, repr=False)  # under its variant

    def list_losses(self) -> list[str]:
        """The results that may be missing without a failed case to show for it."""
        stops = [f"{self.origin}: {self.benchmark} may have stopped early: {self.stop}"]
        return self.skipped + (stops if self.stop else [])


@dataclass(frozen=True)
class Point:
    """One case in every launch that has it."""

    benchmark: str
    params: Params
    descriptor: Descriptor
    runs: list[tuple[Launch, Case]] = field(default_factory=list)

    @property
    def key(self) -> str:
        return self.descriptor.make_key(self.benchmark, self.params)

    @property
    def label(self) -> str:
        return f"{self.benchmark} {self.descriptor.describe(self.params)}".strip()

    @property
    def policy(self) -> Policy:
        return self.runs[0][0].policy if self.runs else USUAL_POLICY

    @property
    def good_runs(self) -> list[tuple[Launch, Case]]:
        return [(launch, case) for launch, case in self.runs if case.status == "ok"]

    def list_metrics(self) -> dict[str, Metric]:
        return {name: m for _, case in self.good_runs for name, m in case.metrics.items()}

    def list_values(self, metric: str) -> list[tuple[Launch, float]]:
        """One for each launch: the median of its trials."""
        runs = self.good_runs
        return [(run, case.metrics[metric].median) for run, case in runs if metric in case.metrics]

    @property
    def methods(self) -> set[str]:
        """A benchmark names its method once a release has changed what its figures include."""
        return {str(case.facts.get("method", "")) for _, case in self.good_runs}

    @property
    def threading_limit(self) -> str:
        """Such as "serialized", where the threads could not all call the library at once."""
        levels = {str(case.facts.get("threading", "multiple")) for _, case in self.good_runs}
        return " or ".join(sorted(levels - {"multiple"}))

    def list_caveats(self) -> list[str]:
        """What a reader should know about figures that stand."""
        caveats = [f"calls {self.threading_limit}"] if self.threading_limit else []
        if count := sum(bool(launch.shutdown_trouble) for launch, _ in self.good_runs):
            caveats.append(f"shut-down failed after {count} of {len(self.good_runs)} measurements")
        return caveats

    def describe_trouble(self) -> str:
        bad = [case for _, case in self.runs if case.status != "ok"]
        if not bad:
            return ""
        worst = min(bad, key=lambda case: case.status == "unsupported")
        statuses = " or ".join(dict.fromkeys(case.status for case in [worst, *bad]))
        return f"{statuses} in {len(bad)} of {len(self.runs)} launches: {worst.reason}"


def group_points(launches: Iterable[Launch]) -> list[Point]:
    points: dict[str, Point] = {}
    for launch in launches:
        # A repeat inside one launch is not another launch, but its failure must not be lost.
        cases: dict[str, Case] = {}
        for case in launch.cases:
            key = launch.descriptor.make_key(launch.benchmark, case.params)
            if key not in cases or (cases[key].status == "ok" and case.status != "ok"):
                cases[key] = case
        for key, case in cases.items():
            if key not in points:
                points[key] = Point(launch.benchmark, case.params, launch.descriptor)
            points[key].runs.append((launch, case))
    return list(points.values())


def group_variants(
    launches: Iterable[Launch], order: Iterable[str] = ()
) -> dict[str, list[Launch]]:
    variants: dict[str, list[Launch]] = defaultdict(list, {name: [] for name in order})
    for launch in launches:
        variants[launch.variant or ""].append(launch)
    return {name: group for name, group in variants.items() if group}
