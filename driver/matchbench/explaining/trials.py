"""Runs the new side with other settings, as variants of small studies. Each resumes by itself."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from matchbench.analysis import stalls
from matchbench.analysis.comparison import Comparison, judge_points
from matchbench.analysis.effects import Effect
from matchbench.analysis.matching import match_launches
from matchbench.analysis.rows import Row
from matchbench.explaining import FOLDER
from matchbench.reading.folders import load_results
from matchbench.reading.launches import Launch
from matchbench.reading.manifest import find_place
from matchbench.reading.settings import name_variable
from matchbench.running import runner
from matchbench.running.job import Job
from matchbench.running.variants import PreparedVariant
from matchbench.stacks import cache

OLD, NEW = "old", "new"
Change = Mapping[str, str | None]  # variables for the new side; None unsets one
FAILED = ("broken", "failed", "wrong-answer", "unverified")
SETTING_OPTION = re.compile(r"--?(\w*mca|g?env|x)")
SLOWEST_FACTOR, LEAST_TIMEOUT = 20, 30  # a try that hangs must not spend the budget


class OutOfBudgetError(Exception):
    pass


@dataclass(frozen=True)
class Loss:
    """One figure that the study found worse."""

    row: Row
    places: tuple[int, ...]  # of the points that it comes from

    effect: Effect

    def judge(self, a: list[Launch], b: list[Launch], tolerance: float) -> Effect | None:
        """The same figure, with a 95% interval. None if launches failed or gave another answer."""
        point = self.row.point
        matches = [
            (left, right)
            for left, right in (match_launches(a, b) if a and b else [])
            # Stalls that are pooled over a program's points have no launches of their own.
            if left
            and left.benchmark == point.benchmark
            and (left.label == point.label or not point.runs)
        ]
        rows = judge_points(matches, tolerance, 1)
        if any(row.verdict in FAILED for row in rows):
            return None
        if self.row.metric_name == stalls.NAME:
            rows = [stalls.judge_pool(pool, tolerance, 1) for pool in stalls.make_pools(matches)]
        effects = (row.effect for row in rows if row.metric_name == self.row.metric_name)
        return next(
            (each for each in effects if each and each.relative == self.effect.relative), None
        )


def has_loss(row: Row) -> bool:
    """A regression that lies only in a few slow launches has no median to win back."""
    return row.verdict == "regression" and row.effect is not None and not row.effect.slow_launches


def list_losses(job: Job, comparison: Comparison) -> list[Loss]:
    """The worst first."""
    losses = []
    for row in comparison.rows:
        if not has_loss(row) or row.effect is None:
            continue
        paths = (Path(launch.origin.rpartition(":")[0]) for launch, _ in row.point.runs)
        places = {place for place in map(find_place, paths) if place is not None}
        if row.metric_name == stalls.NAME and not places:  # pooled over a program's points
            planned = job.variants[0].points
            places = {at for at in job.points if planned[at].benchmark == row.point.benchmark}
        losses.append(Loss(row, tuple(sorted(places)), row.effect))
    return sorted(losses, key=lambda loss: (len(loss.places) > 1, -loss.effect.harm))


def _drop_arguments(words: Sequence[str], change: Change) -> list[str]:
    """A launcher's --mca NAME VALUE or -x NAME=VALUE would overrule the changed variable."""
    dropped: set[int] = set()
    for at, (option, word) in enumerate(pairwise(words)):
        name, has_value, _ = word.partition("=")
        if SETTING_OPTION.fullmatch(option) and name_variable(name) in change:
            dropped.update(range(at, at + (2 if has_value or option.endswith("x") else 3)))
    return [word for at, word in enumerate(words) if at not in dropped]


def apply_change(variant: PreparedVariant, name: str, change: Change) -> PreparedVariant:
    def edit(env: Mapping[str, str]) -> dict[str, str]:
        return {key: value for key, value in {**env, **change}.items() if value is not None}

    stack = replace(variant.stack, env=edit(variant.stack.env))
    arguments = _drop_arguments(variant.spec.launcher_args, change)
    update = {"name": name, "env": edit(variant.spec.env), "launcher_args": arguments}
    spec = variant.spec.model_copy(update=update)
    launcher = replace(variant.launcher, stack=stack)
    return replace(variant, spec=spec, stack=stack, launcher=launcher, env=edit(variant.env))


@dataclass(frozen=True)
class Outcome:
    launches: dict[str, list[Launch]]
    tolerance: float

    def judge(self, loss: Loss, before: str, after: str) -> Effect | None:
        a, b = (self.launches.get(name, []) for name in (before, after))
        return loss.judge(a, b, self.tolerance)

    def has_failed(self, name: str) -> bool:
        cases = (case for launch in self.launches.get(name, []) for case in launch.cases)
        return any(case.status in ("failed", "timeout") for case in cases)

    def find_share(self, loss: Loss, name: str) -> float | None:
        """Of the loss, what that change wins back. None where its launches failed."""
        gained = self.judge(loss, NEW, name)
        return find_recovered(loss.effect, gained.harm) if gained else None


@dataclass
class Laboratory:
    job: Job  # the study, with its old and its new side
    folder: Path
    tolerance: float
    allows_any_placement: bool
    budget: float  # in seconds
    deadline: float  # on the monotonic clock
    longest_launch: float  # of the study, in seconds

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def timeout(self) -> float:
        return min(self.job.study.timeout, max(SLOWEST_FACTOR * self.longest_launch, LEAST_TIMEOUT))

    def _make_variants(
        self, changes: Mapping[str, Change | None], place: int
    ) -> list[PreparedVariant]:
        """Without those whose change keeps MPI from starting, which would stop a study."""
        old, new = self.job.variants
        layout = new.points[place].lay_out(self.job.site)
        variants = []
        for name, change in changes.items():
            variant = apply_change(old if change is None else new, name, change or {})
            if not change or not layout.ranks or variant.starts(layout, self.timeout):
                variants.append(variant)
        return variants

    def run(
        self,
        stage: str,
        changes: Mapping[str, Change | None],
        places: Sequence[int],
        launches: int,
        budget: float | None = None,
    ) -> Outcome:
        """A change is of the new side, and None stands for the old. The first is the baseline."""
        key = cache.make_key(sorted(changes.items()), places, budget)
        out = self.folder / FOLDER / f"{stage}-{key}"
        finished = out / ".finished"
        if not finished.exists():
            if self.seconds_left <= 0:
                raise OutOfBudgetError
            variants = self._make_variants(changes, places[0])
            if len(variants) == 1:
                return Outcome({}, self.tolerance)
            study = replace(
                self.job.study,
                variants=[variant.spec for variant in variants],
                launches=launches,
                budget=budget,
                timeout=self.timeout,
                figures=(),
            )
            points = list(places)
            job = replace(
                self.job, study=study, variants=variants, points=points, all_points=points
            )
            runner.run_quietly(job, out, self.allows_any_placement, self.tolerance, self.deadline)
            if self.seconds_left <= 0:
                raise OutOfBudgetError
            finished.touch()
        return Outcome(load_results(out, needs_cases=False).variants, self.tolerance)


def list_places(losses: Sequence[Loss]) -> list[int]:
    return sorted({place for loss in losses for place in loss.places})


def list_harms(effect: Effect) -> list[float]:
    """The ends of its interval, the least harm first."""
    sign = -1 if effect.higher_is_better else 1
    return sorted(sign * end for end in (effect.interval.low, effect.interval.high))


def find_recovered(loss: Effect, harm: float) -> float:
    """The share of the loss's extra cost that a change of that harm wins back."""
    if not loss.relative:
        return -harm / loss.harm
    return math.exp(loss.harm) * -math.expm1(harm) / math.expm1(loss.harm)
