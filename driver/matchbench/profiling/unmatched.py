"""Which messages from one process to another were never received.

Nobody keeps a list of them. Each side keeps sums over its envelopes, and the sender its latest few.
A guess at the messages is right if it has the sums by which the two sides differ.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

TAG_BITS, WORD = 32, 1 << 64
Envelopes = Counter[int]


def make_envelope(group: int, tag: int) -> int:
    """As mb_make_envelope in src/probe/pmpi/transfers.h."""
    return (group >> 1 << TAG_BITS | tag) % WORD


def split_envelope(envelope: int) -> tuple[int, int]:
    """What it keeps of its communicator's identity, and its tag."""
    return divmod(envelope, 1 << TAG_BITS)


@dataclass(frozen=True)
class Sums:
    count: int = 0
    plain: int = 0
    squared: int = 0

    @classmethod
    def of(cls, envelopes: Iterable[int]) -> "Sums":
        own = list(envelopes)
        return cls(len(own), sum(own) % WORD, sum(each * each for each in own) % WORD)

    def __add__(self, other: "Sums") -> "Sums":
        plain, squared = self.plain + other.plain, self.squared + other.squared
        return Sums(self.count + other.count, plain % WORD, squared % WORD)

    def __sub__(self, other: "Sums") -> "Sums":
        return self + Sums(-other.count, -other.plain, -other.squared)


def _solve(sums: Sums, latest: list[int]) -> Envelopes | None:
    """No message, one, the latest few, or many that are like the latest."""
    if sums == Sums():
        return Counter()
    for guess in ([sums.plain], latest[-sums.count :]):
        if Sums.of(guess) == sums:
            return Counter(guess)
    for envelope in latest if sums.count > 0 else []:
        if Sums(sums.count, envelope * sums.count % WORD, envelope**2 * sums.count % WORD) == sums:
            return Counter({envelope: sums.count})
    return None


def _guess(sums: Sums, latest: list[int], open_ones: list[list[int]]) -> Iterator[Envelopes | None]:
    yield _solve(sums, latest)
    for envelopes in open_ones:
        known, whole = Counter(envelopes), Sums.of(envelopes)
        if (rest := _solve(sums - whole, latest)) is not None:
            yield known + rest
        if sums == whole + whole:  # the sender is one round ahead
            yield known + known
        for lacking in known:
            if (rest := _solve(sums - whole + Sums.of([lacking]), latest)) is not None:
                yield known - Counter([lacking]) + rest


def recover(sums: Sums, latest: list[int], open_ones: list[list[int]]) -> Envelopes | None:
    """None where no guess fits. `open_ones` are those of the open sends, and of the receives."""
    return next((found for found in _guess(sums, latest, open_ones) if found is not None), None)
