"""One line of a comparison, and what each verdict means for the whole."""

from collections.abc import Collection
from dataclasses import dataclass, field

from matchbench.analysis.card import CardShare
from matchbench.analysis.effects import Effect
from matchbench.analysis.naming import Names
from matchbench.reading.launches import Metric, Point

# Failures and then the worst first, each with the exit status that it leads to.
VERDICTS = {
    "broken": 1,
    "wrong-answer": 1,
    "failed": 3,
    "regression": 1,
    "unverified": 3,
    "missing": 3,
    "not-comparable": 3,
    "inconclusive": 3,
    "unavailable": 0,
    "unsupported": 0,
    "works": 0,
    "no-worse": 0,
    "equivalent": 0,
    "improvement": 0,
}
OUTCOMES = {0: "no regression", 1: "regression", 3: "inconclusive"}
FAILURES = ("broken", "failed")
ANSWER_TROUBLES = ("wrong-answer", "unverified")


def find_worst_status(statuses: Collection[int]) -> int:
    return 1 if 1 in statuses else 3 if 3 in statuses else 0


@dataclass(frozen=True)
class Row:
    point: Point
    verdict: str
    metric_name: str = ""
    metric: Metric | None = None
    medians: tuple[float, float] | None = None
    effect: Effect | None = None
    notes: list[str] = field(default_factory=list)
    cards: tuple[CardShare | None, CardShare | None] = (None, None)  # in A and in B
    loss: str = "runs"  # what B no longer does at this point, if it is broken
    names: Names = field(default=Names([]), compare=False)  # among the points of its comparison

    @property
    def point_name(self) -> str:
        return self.names.name(self.point)

    @property
    def name(self) -> str:
        """Of its figure."""
        return self.names.name(self.point, self.metric, self.metric_name)
