"""Decides, between the rounds of a run with a budget, which points need no more launches."""

from collections import defaultdict

from matchbench.analysis.comparison import judge_part
from matchbench.files import read_text
from matchbench.reading.launches import Launch
from matchbench.reading.logs import read_log
from matchbench.running.folder import ResultFolder
from matchbench.running.job import Job
from matchbench.running.pairing import Slot

TRIES_WITHOUT_FIGURES = 3  # one failure may be chance, and every hang costs its time limit


class EarlyStopping:
    def __init__(self, job: Job, folder: ResultFolder, tolerance: float) -> None:
        self._folder, self._tolerance = folder, tolerance
        self._variants = job.schedule.variants
        # Never fewer than compare will count, so that it confirms every verdict.
        self._figures = job.count_figures(range(len(job.variants[0].points)))
        self._launches: dict[tuple[int, str], list[Launch]] = defaultdict(list)
        self._open = list(job.points)

    def take_note(self, slot: Slot) -> None:
        """Of a launch that has been kept. The report names whatever cannot be read."""
        path = self._folder.result(slot)
        launches = read_log(read_text(path), str(path), lambda _problem: None)
        self._launches[slot.point, slot.variant] += launches

    def _is_decided(self, place: int) -> bool:
        baseline, *others = (self._launches[place, variant] for variant in self._variants)
        for launches in others:
            rows = judge_part(baseline, launches, self._tolerance, self._figures)
            effects = [row.effect for row in rows if row.effect]
            if not effects and min(len(baseline), len(launches)) < TRIES_WITHOUT_FIGURES:
                return False
            if not all(effect.is_settled for effect in effects):
                return False
        return True

    def list_open(self) -> list[int]:
        self._open = [place for place in self._open if not self._is_decided(place)]
        return self._open
