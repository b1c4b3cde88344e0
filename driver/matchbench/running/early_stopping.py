"""Decides, between the rounds of a run with a budget, which points need no more launches."""

import math
from collections import defaultdict
from collections.abc import Iterator

from matchbench.analysis.comparison import judge_points
from matchbench.analysis.matching import Match, match_launches
from matchbench.analysis.rows import Row
from matchbench.analysis.stalls import judge_stalls
from matchbench.files import read_text
from matchbench.reading.launches import Launch
from matchbench.reading.logs import read_log
from matchbench.running.folder import ResultFolder
from matchbench.running.job import Job
from matchbench.running.pairing import Slot

TRIES_WITHOUT_FIGURES = 3  # one failure may be chance, and every hang costs its time limit
# Five pairs can pass, but a fault in one launch of four would stay unseen in a quarter of them.
# An outside command may take minutes, so it is spared the further ones.
LEAST_ROUNDS_OF_A_BENCHMARK = 8
GLARING_FACTOR = 4  # a loss of so many tolerances is worth following up after a single pair


def _is_suspect(row: Row) -> bool:
    effect = row.effect
    if effect is None or effect.verdict != "inconclusive":
        return False
    is_glaring = effect.relative and effect.harm > math.log1p(GLARING_FACTOR * effect.tolerance)
    return is_glaring or effect.likely == "regression"


class EarlyStopping:
    def __init__(self, job: Job, folder: ResultFolder, tolerance: float) -> None:
        self._folder, self._tolerance = folder, tolerance
        self._baseline, *self._others = job.schedule.variants
        self._points = job.variants[0].points
        # Never fewer than compare will count, so that it confirms every verdict.
        self._figures = job.count_figures(range(len(self._points)))
        self._launches: dict[tuple[int, str], list[Launch]] = defaultdict(list)
        self._is_decided = dict.fromkeys(job.points, False)
        self._is_suspect = dict.fromkeys(job.points, False)
        self._open_stalls: dict[str, list[Row]] = {}  # the undecided rows of each program
        self._changed = set(job.points)

    def take_note(self, slot: Slot) -> None:
        """Of a launch that has been kept. The report names whatever cannot be read."""
        path = self._folder.result(slot)
        for launch in read_log(read_text(path), str(path), lambda _problem: None):
            launch.policy = self._points[slot.point].policy
            self._launches[slot.point, slot.variant].append(launch)
        self._changed.add(slot.point)

    def _match(self, place: int, other: str) -> list[Match]:
        return match_launches(self._launches[place, self._baseline], self._launches[place, other])

    def _decide(self, place: int, other: str, rows: list[Row]) -> bool:
        point = self._points[place]
        rounds = min(len(self._launches[place, name]) for name in (self._baseline, other))
        effects = [row.effect for row in rows if row.effect]
        if not effects:
            return rounds >= TRIES_WITHOUT_FIGURES
        has_enough = rounds >= LEAST_ROUNDS_OF_A_BENCHMARK
        if has_enough and not point.policy.gates:
            return True  # it is only shown, so it must not spend the others' budget
        may_stop = has_enough or point.command is not None
        return may_stop and all(effect.is_settled for effect in effects)

    def _judge_point(self, place: int) -> None:
        rows = {
            other: judge_points(self._match(place, other), self._tolerance, self._figures)
            for other in self._others
        }
        self._is_decided[place] = all(self._decide(place, *each) for each in rows.items())
        is_suspect = any(_is_suspect(row) for each in rows.values() for row in each)
        self._is_suspect[place] = is_suspect and self._points[place].policy.gates

    def _list_open_stalls(self, program: str) -> Iterator[Row]:
        places = [place for place in self._is_decided if self._pools_with(place) == program]
        for other in self._others:
            matches = [match for place in places for match in self._match(place, other)]
            rows = judge_stalls(matches, self._tolerance, self._figures)
            yield from (row for row in rows if row.verdict == "inconclusive")

    def _pools_with(self, place: int) -> str:
        point = self._points[place]
        return point.benchmark if point.policy.gates else ""

    def _catch_up(self) -> None:
        for place in self._changed:
            self._judge_point(place)
        for program in set(map(self._pools_with, self._changed)) - {""}:
            self._open_stalls[program] = list(self._list_open_stalls(program))
        self._changed.clear()

    def list_open(self) -> list[int]:
        """All of a program's points stay open while its stalls are undecided."""
        self._catch_up()
        return [
            place
            for place, is_decided in self._is_decided.items()
            if not is_decided or self._open_stalls.get(self._pools_with(place))
        ]

    def list_suspects(self) -> list[int]:
        """The points that look much worse, and only lack the launches to prove it."""
        self._catch_up()
        return [
            place
            for place, is_suspect in self._is_suspect.items()
            if is_suspect
            or any(map(_is_suspect, self._open_stalls.get(self._pools_with(place), [])))
        ]
