"""How a figure grows with the number of ranks, from a few sizes, where those settle it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

Curve = Callable[[float], float]
SMALL = 20  # entries; below so many, a difference of one or two means little
MOST_MISFIT = 0.15  # of the largest value
AS_GOOD, ALL_BUT_EXACT = 2, 0.02  # a law that misses by no more than these cannot be ruled out
MARGIN = 0.1


@dataclass(frozen=True)
class Growth:
    laws: dict[str, Curve]  # that fit, the best first
    miss: float  # the best one's, in entries

    def predict(self, ranks: int) -> tuple[int, int]:
        values = [max(law(ranks), 0) for law in self.laws.values()]
        low, high = min(values) * (1 - MARGIN) - self.miss, max(values) * (1 + MARGIN) + self.miss
        return max(math.floor(low), 0), math.ceil(high)

    @property
    def law(self) -> str:
        return next(iter(self.laws))


def stay_at(value: float, miss: float = 0) -> Growth:
    return Growth({"constant": lambda _: value}, miss)


def _fit_line(xs: Sequence[float], ys: Sequence[float]) -> Curve:
    slope, start = np.polyfit(xs, ys, 1).tolist()
    return lambda x: slope * x + start


def _fit_laws(sizes: Sequence[int], values: Sequence[float]) -> dict[str, Curve]:
    logarithms = list(map(math.log, sizes))
    by_logarithm = _fit_line(logarithms, values)
    laws: dict[str, Curve] = {
        "constant": lambda _: (min(values) + max(values)) / 2,
        "linear": _fit_line(sizes, values),
        "logarithmic": lambda ranks: by_logarithm(math.log(ranks)),
    }
    if min(values) >= SMALL / 2:
        exponent = _fit_line(logarithms, list(map(math.log, values)))
        laws["a power"] = lambda ranks: math.exp(exponent(math.log(ranks)))
    return laws


def fit(
    sizes: Sequence[int], values: Sequence[float], most_misfit: float = MOST_MISFIT
) -> Growth | None:
    """None where no law fits, or a value is unknown."""
    if any(map(math.isnan, values)):
        return None
    laws, scale = _fit_laws(sizes, values), max(*values, SMALL)
    misses = {
        name: max(abs(law(size) - value) for size, value in zip(sizes, values, strict=True))
        for name, law in laws.items()
    }
    best = min(misses.values())
    if best > most_misfit * scale:
        return None
    is_flat = misses["constant"] <= ALL_BUT_EXACT * scale
    rises = all(before < after for before, after in pairwise(values))
    if is_flat and not rises:  # a slope would only be the noise's, multiplied
        return stay_at(laws["constant"](1), misses["constant"])
    allowed = max(AS_GOOD * best, ALL_BUT_EXACT * (max(values) - min(values)))
    fitting = [name for name in laws if misses[name] <= allowed or (is_flat and name == "constant")]
    return Growth({name: laws[name] for name in sorted(fitting, key=misses.__getitem__)}, best)
