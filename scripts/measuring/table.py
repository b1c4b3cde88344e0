"""A study's results as medians and ratios.

`matchbench compare` judges the gated metrics of variants, with intervals that it widens to cover
them all. A published ratio stands alone, and may be between two params, programs or metrics.
"""

from collections import defaultdict
from pathlib import Path

from matchbench.analysis.pairs import Measured, find_paired_value
from matchbench.reading.folders import load_results
from matchbench.reading.launches import Case, Launch, Metric, Point, group_points
from measuring.common import MeasurementError, print_table, spell_median, spell_ratio

# What tells a row from the others, as NAME=VALUE: its benchmark, params, figure and variant.
Label = tuple[str, ...]
Rounds = dict[object, Measured]


def _label_point(point: Point, points: list[Point]) -> Label:
    """Without the params that its variant keeps throughout, so that variants' points match."""
    like = [other.params for other in points if other.benchmark == point.benchmark]
    varied = [f"{n}={v}" for n, v in point.params.items() if any(p.get(n) != v for p in like)]
    return f"benchmark={point.benchmark}", *varied


def _read_figure(figure: str, launch: Launch, case: Case) -> Metric | None:
    value = launch.seconds if figure == "launch_seconds" else case.observed.get(figure)
    if isinstance(value, int | float):
        return Metric(samples=[value], better="lower", source="measured")
    return case.metrics.get(figure)


def _read_rows(folder: Path, figures: list[str]) -> dict[Label, Rounds]:
    rows: dict[Label, Rounds] = defaultdict(dict)
    for variant, launches in load_results(folder).variants.items():
        points = group_points(launches)
        for point in points:
            if trouble := point.describe_trouble():
                raise MeasurementError(f"{point.label} under '{variant}': {trouble}")
            for figure in figures:
                label = (*_label_point(point, points), f"figure={figure}", f"variant={variant}")
                for launch, case in point.runs:
                    if launch.pair is None:
                        raise MeasurementError(f"{launch.origin} is not from matchbench run")
                    if metric := _read_figure(figure, launch, case):
                        rows[label][launch.pair] = launch, metric
    return rows


def _find_ratios(label: Label, rows: dict[Label, Rounds], over: list[str]) -> list[float]:
    """Round by round, over the row whose label differs only by one of `over`."""
    for wanted in over:
        name = wanted.partition("=")[0]
        baseline = tuple(wanted if part.startswith(f"{name}=") else part for part in label)
        if baseline != label and baseline in rows:
            pairs = [(a, rows[label][n]) for n, a in rows[baseline].items() if n in rows[label]]
            # Only variants take turns with each other.
            return [
                (find_paired_value(a, b) if name == "variant" else b[1].median) / a[1].median
                for a, b in pairs
                if a[1].median and b[1].median
            ]
    return []


def print_figures(folder: Path, figures: list[str], over: list[str]) -> None:
    """Prints the medians of a study's figures, and their ratios to a baseline."""
    rows, lines = _read_rows(folder, figures), []
    known = {part for label in rows for part in label}
    for wanted in [*(f"figure={figure}" for figure in figures), *over]:
        if wanted not in known:
            raise MeasurementError(f"no result in {folder} has {wanted}")
    for label in sorted(rows):
        metrics = [metric for _, metric in rows[label].values()]
        median = f"{spell_median(metric.median for metric in metrics)} ({metrics[0].source})"
        ratios = _find_ratios(label, rows, over)
        both_ways = [spell_ratio(ratios), spell_ratio([1 / ratio for ratio in ratios])]
        lines.append([" ".join(label), len(metrics), median, *both_ways])
    print_table(["Point", "Launches", "Median", "Over the baseline", "The baseline over it"], lines)
