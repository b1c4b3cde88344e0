"""Results in memory, wherever they came from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

Params = dict[str, Any]

# At these values a param says nothing: OSU's own tests run so, and labels can leave it out.
PLAIN_PARAMS: Params = {
    "depth": 0,
    "collisions": 0,
    "filler_size": 8,
    "wildcard": "none",
    "window": 64,
    "buffers": "single",
    "comm": "shared",
    "order": "race",
}
# A program prints the first when its library crashes after the results are written. The second
# begins the warning of any launch that went wrong only then.
SHUTDOWN_CRASH = "crashed in its own shut-down"
SHUTDOWN_WARNING = "the measurement finished, but its shut-down did not: "


@dataclass(frozen=True)
class Metric:
    unit: str
    better: str
    source: str
    main: bool
    samples: list[float]
    median: float

    @property
    def gated(self) -> bool:
        """A ratio to the ideal repeats the count that it came from."""
        return self.main and self.unit != "ratio"


@dataclass(frozen=True)
class Launch:
    origin: str
    benchmark: str
    environment: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    variant: str | None = None
    pair: tuple[str, int] | None = None  # the study and the round, where the driver ran it
    cases: list["Case"] = field(default_factory=list, repr=False)

    @property
    def shutdown_trouble(self) -> str:
        warnings = (text for text in self.warnings if text.startswith(SHUTDOWN_WARNING))
        return next(warnings, "").removeprefix(SHUTDOWN_WARNING)


@dataclass(frozen=True)
class Case:
    params: Params
    status: str
    reason: str = ""
    metrics: dict[str, Metric] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    histograms: dict[str, dict[str, Any]] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Point:
    """One case in every launch that has it."""

    benchmark: str
    params: Params
    runs: list[tuple[Launch, Case]] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"{self.benchmark} {describe_params(self.params)}".strip()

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
        return f"{bad[0].status} in {len(bad)} of {len(self.runs)} launches: {bad[0].reason}"


def drop_plain(params: Mapping[str, Any]) -> Params:
    return {
        name: value
        for name, value in params.items()
        if value is not False and (name not in PLAIN_PARAMS or value != PLAIN_PARAMS[name])
    }


def describe_params(params: Mapping[str, Any]) -> str:
    shown = drop_plain(params).items()
    return " ".join(name if value is True else f"{name}={value}" for name, value in shown)


def make_key(benchmark: str, params: Mapping[str, Any]) -> str:
    """Plain params are left out, so that a later release's new options match older results."""
    return repr((benchmark, sorted(drop_plain(params).items())))


def group_points(launches: Iterable[Launch]) -> list[Point]:
    points: dict[str, Point] = {}
    for launch in launches:
        seen = set()
        for case in launch.cases:
            key = make_key(launch.benchmark, case.params)
            if key not in seen:  # a repeat inside one launch is not another launch
                seen.add(key)
                point = points.get(key) or points.setdefault(
                    key, Point(launch.benchmark, case.params)
                )
                point.runs.append((launch, case))
    return list(points.values())


def group_variants(
    launches: Iterable[Launch], order: Iterable[str] = ()
) -> dict[str, list[Launch]]:
    variants: dict[str, list[Launch]] = defaultdict(list, {name: [] for name in order})
    for launch in launches:
        variants[launch.variant or ""].append(launch)
    return {name: group for name, group in variants.items() if group}
