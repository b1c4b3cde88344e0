"""A study that is ready to run here, and which of its points can share a launch."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from matchbench.running.pairing import Schedule, Slot
from matchbench.running.points import PlannedPoint
from matchbench.running.study import Study
from matchbench.running.study_file import APART, TURNS
from matchbench.running.variants import PreparedVariant
from matchbench.stacks.site import Site

Group = list[Slot]  # one point in one round, under every variant


@dataclass(frozen=True)
class Batch:
    """Groups that one job of each variant serves in turns, or one group that runs apart."""

    groups: list[Group]
    in_turns: bool


@dataclass
class Sharing:
    """What is known of whether the variants' jobs can be alive together."""

    known: dict[Hashable, bool] = field(default_factory=dict)  # by the keys of launches
    has_failed_to_start: bool = False  # finding that out can take minutes, so once is enough

    def is_worth_trying(self, key: Hashable) -> bool:
        return self.known.get(key, not self.has_failed_to_start)


@dataclass(frozen=True)
class Job:
    study: Study
    variants: list[PreparedVariant]
    points: list[int]  # the places of those that are to run
    site: Site
    pairing: str
    all_points: list[int]  # the places of those that a verdict must cover, whatever --only says
    origin: dict[str, Any] = field(default_factory=dict)  # how to prepare this job again
    sharing: Sharing = field(default_factory=Sharing)  # which the jobs made from this one inherit

    @property
    def schedule(self) -> Schedule:
        names = [variant.name for variant in self.variants]
        return Schedule(names, self.study.launches, self.points, self.study.seed)

    def find_variant(self, slot: Slot) -> PreparedVariant:
        return next(variant for variant in self.variants if variant.name == slot.variant)

    def find_point(self, slot: Slot) -> PlannedPoint:
        return self.find_variant(slot).points[slot.point]

    def count_figures(self, places: Sequence[int]) -> int:
        """The most that a comparison of those points can have."""
        metrics = sum(
            max(variant.points[place].gated_metrics for variant in self.variants)
            for place in places
        )
        points = (self.variants[0].points[place] for place in places)
        stall_pools = {(p.benchmark, p.policy.tolerance) for p in points if p.program}
        return max((metrics + len(stall_pools)) * (len(self.variants) - 1), 1)

    def find_launch_key(self, place: int) -> Hashable | None:
        """The same for points that can share their jobs. None for a point that runs apart."""
        points = [variant.points[place] for variant in self.variants]
        if self.pairing != TURNS or any(p.unsupported or not p.can_take_turns for p in points):
            return None
        return tuple(
            (p.benchmark, p.ranks, p.within_host, p.openshmem, self._is_crowded(p)) for p in points
        )

    def _is_crowded(self, point: PlannedPoint) -> bool:
        return point.lay_out(self.site).is_crowded_by(point.threads)

    def form_batches(self, groups: Iterable[Group]) -> list[Batch]:
        """A group that an earlier run left half done runs apart."""
        batches: dict[Hashable, Batch] = {}
        for group in groups:
            place = group[0].point
            key = self.find_launch_key(place) if len(group) == len(self.variants) else None
            batch = batches.setdefault(place if key is None else key, Batch([], key is not None))
            batch.groups.append(group)
        return list(batches.values())


def choose_pairing(study: Study, variants: list[PreparedVariant]) -> str:
    """Where the user has not said. A template's launcher may refuse to share hosts between jobs."""
    if any(variant.launcher.is_template for variant in variants):
        return APART
    return study.pairing or (TURNS if len(variants) > 1 else APART)
