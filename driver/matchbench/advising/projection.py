"""The queues' peaks at a size that has not been run, and whether a card has room for them."""

import bisect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np

from matchbench.advising import growth
from matchbench.advising.findings import Remedy
from matchbench.advising.queues import NOUNS, find_causes
from matchbench.advising.subject import Subject
from matchbench.errors import InputError
from matchbench.profiling.backlog import POSTED, QUEUES, UNEXPECTED, Backlog
from matchbench.profiling.cards import Card

YES, NO, UNSURE = "yes", "no", "unsure"
LEAST_SIZES = 3
MOST_RANKS = 10**7
MOST_RANKS_ON_A_CARD = 256  # that a host of today has
MOST_NEIGHBOURS = 26
LOOSE_MISFIT = 0.35  # a bound only has to be held, and its fit's miss is added to it
Range = tuple[int, int]


@dataclass(frozen=True)
class Request:
    ranks: int | None  # None for the size that was run
    ranks_per_card: int | None
    card: Card | None


@dataclass(frozen=True)
class Projection:
    ranks: int
    sizes: list[int]
    peak_posted: Range | None
    peak_unexpected: Range | None
    laws: dict[str, str]
    places: dict[str, list[str]]  # that build up each queue that grows
    fits: str
    first_size_too_large: int | None
    remedies: list[Remedy]
    sentences: list[str] = field(default_factory=list)
    source: str = "modelled"


def _count_ranks(subject: Subject) -> int:
    return max(process.ranks for process in subject.profile.processes)


def _find_worst(queue: str) -> Callable[[Backlog], float]:
    return lambda backlog: float(np.nanmax(backlog.queues[queue].entries))


def _find_typical(backlog: Backlog) -> float:
    """What each other rank of a host surely adds to the worst one's queue at the same moment."""
    longer = np.fmax(*(peaks.entries for peaks in backlog.queues.values()))
    if not backlog.hosts:
        return 0
    host = backlog.hosts[0]
    is_there = np.array([process.host == host.host for process in backlog.processes])
    spare = max(host.posted, host.unexpected) - longer[is_there].max()
    return max(float(spare), 0) / max(int(is_there.sum()) - 1, 1)


def _find_bound(queue: str, place: int) -> Callable[[Backlog], float]:
    """Of the rank with the highest, or the next."""

    def find(backlog: Backlog) -> float:
        bounds = np.sort(backlog.queues[queue].bounds)[::-1]
        return float(bounds[min(place, len(bounds) - 1)])

    return find


@dataclass
class _Model:
    subjects: list[Subject]  # by their size
    request: Request

    @cached_property
    def sizes(self) -> list[int]:
        return list(map(_count_ranks, self.subjects))

    def _fit(
        self, measure: Callable[[Backlog], float], misfit: float = growth.MOST_MISFIT
    ) -> growth.Growth | None:
        if any(each.backlog is None or each.profile.why_partial for each in self.subjects):
            return None
        values = [measure(each.backlog) for each in self.subjects if each.backlog]
        if self.request.ranks is not None:
            return growth.fit(self.sizes, values, misfit)
        return None if math.isnan(values[-1]) else growth.stay_at(values[-1])

    @cached_property
    def peaks(self) -> dict[str, growth.Growth | None]:
        return {queue: self._fit(_find_worst(queue)) for queue in QUEUES}

    @cached_property
    def _typical(self) -> growth.Growth | None:
        return self._fit(_find_typical)

    @cached_property
    def _bounds(self) -> dict[tuple[str, int], growth.Growth | None]:
        return {key: self._fit(_find_bound(*key), LOOSE_MISFIT) for key in product(QUEUES, (0, 1))}

    def predict(self, queue: str, ranks: int) -> Range | None:
        """With room for the messages of one barrier, which only a probe sees."""
        if (found := self.peaks[queue]) is None:
            return None
        low, high = found.predict(ranks)
        return low, high + (ranks - 1).bit_length()

    def find_least_need(self, card: Card, ranks: int) -> int:
        """Of one engine, if the card's ranks are spread evenly over its engines."""
        sharers = math.ceil(min(self.request.ranks_per_card or 1, ranks) / card.engines)
        worst = max((each.predict(ranks)[0] for each in self.peaks.values() if each), default=0)
        return worst + (sharers - 1) * (self._typical.predict(ranks)[0] if self._typical else 0)

    def find_most_need(self, card: Card, ranks: int) -> int | None:
        """If they all share one, and reach their bounds at the same moment."""
        unsaid = MOST_RANKS_ON_A_CARD if card.engines > 1 else 1
        sharers = min(self.request.ranks_per_card or unsaid, ranks)
        need = 0
        for queue, peak in self.peaks.items():
            worst, others = self._bounds[queue, 0], self._bounds[queue, 1]
            if worst is None or others is None:
                return None
            need += max(each.predict(ranks)[1] for each in (worst, peak or worst))
            need += (sharers - 1) * others.predict(ranks)[1]
        return need

    def judge(self, card: Card, ranks: int) -> str:
        if self.find_least_need(card, ranks) > card.room:
            return NO
        most = self.find_most_need(card, ranks)
        return YES if most is not None and most <= card.room else UNSURE

    def find_first_too_large(self, card: Card, ranks: int) -> int | None:
        sizes = range(1, ranks + 1 if self.judge(card, ranks) == NO else MOST_RANKS)
        at = bisect.bisect_left(sizes, True, key=lambda size: self.judge(card, size) == NO)
        return sizes[at] if at < len(sizes) and self.request.ranks else None


def _state_peaks(model: _Model, ranks: int, places: dict[str, list[str]]) -> Iterator[str]:
    sizes = ", ".join(f"{size:,}" for size in model.sizes)
    yield f"At {ranks:,} ranks (modelled from profiles of {sizes} ranks), the worst rank has:"
    is_whole = not any(each.profile.why_partial or not each.backlog for each in model.subjects)
    for queue, found in model.peaks.items():
        if found is None or (span := model.predict(queue, ranks)) is None:
            why = (
                "these sizes do not settle their growth"
                if is_whole
                else "a profile is partial, or has no queues"
            )
            yield f"  an unknown number of {NOUNS[queue]}, because {why}."
            continue
        low, high = span
        where = f" They grow at {places[queue][0]}." if places.get(queue) else ""
        yield (
            f"  {low:,} to {high:,} {NOUNS[queue]}; their growth is "
            f"{' or '.join(found.laws)}.{where}"
        )
    if places and max(model.sizes) <= MOST_NEIGHBOURS < ranks - 1:
        yield (
            "At these sizes a halo can look like all-to-all, but stops growing at "
            f"{MOST_NEIGHBOURS} neighbours. A larger profile would tell."
        )


def _state_headroom(model: _Model, card: Card, ranks: int) -> Iterator[str]:
    fits, per_card = model.judge(card, ranks), model.request.ranks_per_card
    least, most = model.find_least_need(card, ranks), model.find_most_need(card, ranks)
    answer = {YES: "It fits", NO: "It does not fit", UNSURE: "It is unsure whether it fits"}[fits]
    sharing = f", with {per_card:,} ranks on a card" if per_card else ""
    need = f"at least {least:,}" if most is None or fits == NO else f"{least:,} to {most:,}"
    yield (
        f"{answer} {card.title} at {ranks:,} ranks{sharing}: it needs {need} entries of "
        f"{card.room:,}."
    )
    if fits == UNSURE and not per_card and card.engines > 1:
        yield "The ranks of a card share its entries, so give --ranks-per-card."
    if first := model.find_first_too_large(card, ranks):
        yield f"It does not fit from about {first:,} ranks on."
    yield (
        "This is modelled, as if every message crossed the card, and has not been checked on "
        "that card."
    )


def project(subjects: list[Subject], request: Request) -> Projection:
    model = _Model(sorted(subjects, key=_count_ranks), request)
    if request.ranks is not None and len(set(model.sizes)) < LEAST_SIZES:
        raise InputError(
            f"--ranks needs profiles of at least {LEAST_SIZES} different numbers of ranks, "
            f"and these have {len(set(model.sizes))}"
        )
    ranks, card, largest = request.ranks or model.sizes[-1], request.card, model.subjects[-1]
    ranges = {queue: model.predict(queue, ranks) for queue in QUEUES}
    causes = (
        {q: find_causes(largest, p.worst, q) for q, p in largest.backlog.queues.items()}
        if largest.backlog
        else {}
    )
    growing = [
        queue
        for queue, found in model.peaks.items()
        if found and found.predict(ranks)[0] > found.predict(model.sizes[-1])[1]
    ]
    places = {queue: causes[queue].places for queue in growing}
    sentences = list(_state_peaks(model, ranks, places)) if request.ranks else []
    sentences += (
        _state_headroom(model, card, ranks)
        if card
        else ["To set that against a card, give --card or --limit."]
    )
    fits, remedies = model.judge(card, ranks) if card else UNSURE, []
    if card and fits != YES:
        remedies += (
            [Remedy("setting", card.remedy, variables=card.variables)] if card.remedy else []
        )
        longest = max(QUEUES, key=lambda queue: ranges[queue] or (0, 0))
        remedies += causes[longest].remedies if causes else []
    return Projection(
        ranks=ranks,
        sizes=model.sizes,
        peak_posted=ranges[POSTED],
        peak_unexpected=ranges[UNEXPECTED],
        laws={queue: found.law for queue, found in model.peaks.items() if found},
        places=places,
        fits=fits,
        first_size_too_large=model.find_first_too_large(card, ranks) if card else None,
        remedies=remedies,
        sentences=sentences,
    )
