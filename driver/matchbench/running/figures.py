"""Checks the names in a study's figures, so that a typo does not wait for the end of a long run."""

from collections.abc import Collection, Sequence

from matchbench.errors import InputError, suggest
from matchbench.reading.figures import BENCHMARK, CORE_HOURS, HISTOGRAMS, VARIANT, DeclaredFigure
from matchbench.running.points import PlannedPoint
from matchbench.running.study import Study


def _find_unknown(kind: str, names: Collection[str], known: Collection[str]) -> str:
    unknown = (name for name in names if name and name not in known)
    return next((f"the unknown {kind} '{name}'{suggest(name, known)}" for name in unknown), "")


def _find_problem(figure: DeclaredFigure, points: Sequence[PlannedPoint]) -> str:
    """Nothing where its programs are not in this form of the study, or cannot be asked."""
    wanted = figure.where.get(BENCHMARK)
    chosen = [point for point in points if wanted is None or point.benchmark in wanted]
    descriptions = [point.program.description for point in chosen if point.program]
    if not descriptions or len(descriptions) < len(chosen):
        return ""
    metrics = {metric.name for each in descriptions for metric in each.metrics}
    params = {name for point in chosen for name in point.params}
    params |= {option.param for each in descriptions for option in each.options if option.param}
    params |= {name for each in descriptions for name in each.descriptor.get("params", {})}
    return _find_unknown(
        "metric", figure.metric, [*metrics, *HISTOGRAMS, CORE_HOURS]
    ) or _find_unknown(
        "param", [figure.x, figure.y, *figure.where, *figure.apart], [*params, VARIANT, BENCHMARK]
    )


def check_figures(study: Study, points: Sequence[PlannedPoint]) -> None:
    names = {
        VARIANT: study.named_variants,
        BENCHMARK: [*study.named_programs, *(point.benchmark for point in points)],
    }
    for figure in study.figures:
        problems = (_find_unknown(key, figure.where.get(key, []), names[key]) for key in names)
        if problem := next(filter(None, problems), "") or _find_problem(figure, points):
            raise InputError(f"{study.path}: the figure '{figure.title}' has {problem}")
