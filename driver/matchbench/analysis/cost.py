"""What a launch costs its site: the cores that its ranks held, for as long as it ran."""

from dataclasses import replace

from matchbench.reading.figures import CORE_HOURS
from matchbench.reading.launches import Launch, Metric, Point


def _find_core_hours(launch: Launch) -> float:
    """0 where that was not recorded. Ranks that share their CPUs count them once."""
    columns = [launch.environment.get(name) for name in ("hosts", "cpu_sets", "cores")]
    lists = [column for column in columns if isinstance(column, list)]
    if launch.seconds is None or len(lists) < len(columns):
        return 0
    held = {(str(host), str(cpus)): cores for host, cpus, cores in zip(*lists, strict=False)}
    return sum(cores for cores in held.values() if isinstance(cores, int)) * launch.seconds / 3600


def list_core_hours(point: Point) -> list[float]:
    return [hours for launch, _ in point.good_runs if (hours := _find_core_hours(launch))]


def with_core_hours(point: Point) -> Point:
    """The same point, with that as its only metric."""
    runs = []
    for launch, case in point.good_runs:
        if hours := _find_core_hours(launch):
            metric = Metric(
                samples=[hours], better="lower", source="measured", unit="core-hours", title="cost"
            )
            runs.append((launch, case.model_copy(update={"metrics": {CORE_HOURS: metric}})))
    return replace(point, runs=runs)
