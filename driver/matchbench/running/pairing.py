"""The order of paired launches, for studies, advise --verify, train and scripts/measure.

A point's variants run back to back, so that they share the machine's noise of that moment, and in
a random order, so that none always goes first. analysis/effects.py judges the pairs.
"""

import os
import random
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Never, TypeVar

from tqdm import tqdm

Result = TypeVar("Result")


@dataclass(frozen=True)
class Slot:
    """One launch's place in a schedule."""

    variant: str
    point: int
    round: int


@dataclass(frozen=True)
class Schedule:
    variants: Sequence[str]
    rounds: int
    points: Sequence[int] = (0,)
    seed: int = 1

    def list_groups(self, number: int) -> list[list[Slot]]:
        """Those of one round, each with one point under every variant.

        A round's order depends only on the seed and its number, so rounds can be added later.
        """
        shuffler, groups = random.Random(f"{self.seed}/{number}"), []
        for point in shuffler.sample(self.points, len(self.points)):
            variants = shuffler.sample(self.variants, len(self.variants))
            groups.append([Slot(variant, point, number) for variant in variants])
        return groups

    def __iter__(self) -> Iterator[list[Slot]]:
        for number in range(self.rounds):
            yield from self.list_groups(number)

    def count_launches(self) -> int:
        return len(self.variants) * len(self.points) * self.rounds


def open_progress_bar(total: float, **options: Any) -> "tqdm[Never]":
    tqdm.monitor_interval = 0  # no thread, because launches are forked
    return tqdm(total=total, mininterval=0.2 if os.isatty(2) else 30, smoothing=0, **options)


def run_paired(
    schedule: Schedule,
    launch: Callable[[Slot], Result],
    done: Collection[Slot] = (),
    shows_progress: bool = True,
) -> Generator[dict[str, Result], None, None]:
    """Gives each group's results by variant, so a caller can stop between groups.

    `done` holds the slots of this schedule that an earlier run has filled.
    """
    total = schedule.count_launches()
    with open_progress_bar(
        total, initial=len(done), unit="launch", disable=not shows_progress
    ) as bar:
        for group in schedule:
            results = {}
            for slot in (slot for slot in group if slot not in done):
                results[slot.variant] = launch(slot)
                bar.update()
            if results:
                yield results
