"""Cards that match in hardware: their limits, their complaints, and their own counts of a job."""

import functools
import re
import tomllib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from matchbench.files import find_suite, read_text
from matchbench.profiling.activity import Activity, pair
from matchbench.profiling.layout import find_constant
from matchbench.reading.documents import build

COUNTERS: list[str] = find_constant("MB_CARD_COUNTER_NAMES")
EXPECTED, UNEXPECTED, IN_SOFTWARE, ATTEMPTS = COUNTERS
UNREAD = np.iinfo(np.uint64).max
# Cray MPICH's summary: the cards on which it rose; then the least, mean and most, with rates.
SUMMARY_ROW = re.compile(
    rf"\b({'|'.join(COUNTERS)})[ \t]+(\d+)"
    r"(?:[ \t]+[\d.]+){2}[ \t]+(\d+(?:\.\d+)?)(?:[ \t]+[\d.]+){3}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Card:
    title: str
    entries: int  # of each engine
    engines: int = 1
    reserved: int = 0
    remedy: str = ""
    variables: dict[str, str] = field(default_factory=dict)  # that apply it
    messages: dict[str, str] = field(default_factory=dict)

    @property
    def room(self) -> int:
        return self.entries - self.reserved


@dataclass(frozen=True)
class CardAccount:
    source: str
    matches: int
    hardware_share: float
    unexpected_share: float  # of all matches: those that the card had to keep
    search_depth: float | None


@functools.cache
def read_cards() -> dict[str, Card]:
    path = find_suite() / "data/cards.toml"
    return {
        name: build(Card, table, path) for name, table in tomllib.loads(read_text(path)).items()
    }


def _add_summaries(output: str) -> Counter[str]:
    totals: Counter[str] = Counter()
    for name, cards, mean in SUMMARY_ROW.findall(output):
        totals[name.lower()] += round(int(cards) * float(mean))
    return totals


def _add_telemetry(activity: Activity) -> Counter[str]:
    """Each rank has read its host's cards, so a card counts from the first to the last of those."""
    owners, records = activity.times.read("card")
    _, cards = np.unique(pair(activity.hosts[owners], records["card"]), return_inverse=True)
    totals: Counter[str] = Counter()
    for at, name in enumerate(COUNTERS):
        starts, ends = records["at_start"][:, at], records["at_end"][:, at]
        is_read = (starts != UNREAD) & (ends != UNREAD) & (ends >= starts)
        first, last = np.full(len(cards), UNREAD), np.zeros(len(cards), np.uint64)
        np.minimum.at(first, cards[is_read], starts[is_read])
        np.maximum.at(last, cards[is_read], ends[is_read])
        if not is_read.any() and name != ATTEMPTS:
            return Counter()
        totals[name] = sum((last - first)[first != UNREAD].tolist())
    return totals


def draw_up_account(activity: Activity | None, output: str) -> CardAccount | None:
    telemetry = _add_telemetry(activity) if activity else Counter()
    for source, totals in (("telemetry", telemetry), ("counter summary", _add_summaries(output))):
        if matches := totals[EXPECTED] + totals[UNEXPECTED] + totals[IN_SOFTWARE]:
            in_hardware, depth = 1 - totals[IN_SOFTWARE] / matches, totals[ATTEMPTS] / matches
            return CardAccount(
                source, matches, in_hardware, totals[UNEXPECTED] / matches, depth or None
            )
    return None
