"""The hints paper's features: statistics of message size and of hit depth."""

import numpy as np

from matchbench.profiling.profile import BINS, HITS, Profile, add_histograms, add_searches

STATISTICS = ["mean", "deviation", "q1", "median", "q3"]
FEATURES = [f"{of}_{name}" for of in ("size", "depth") for name in STATISTICS]
# The geometric middle of each bin.
MIDDLES = np.array([0.0, *((2.0 ** (k - 1) * (2.0**k - 1)) ** 0.5 for k in range(1, BINS))])


def _summarise(counts: list[int], total: int) -> list[float]:
    """The mean is exact. The rest is as fine as the histogram's doubling bins."""
    if not any(counts):
        return [0.0] * len(STATISTICS)
    shares = np.array(counts, dtype=float) / sum(counts)
    deviation = np.sqrt(shares @ (MIDDLES - shares @ MIDDLES) ** 2)
    quartiles = MIDDLES[np.searchsorted(np.cumsum(shares), [0.25, 0.5, 0.75])]
    return [total / sum(counts), float(deviation), *map(float, quartiles)]


def find_features(profile: Profile) -> dict[str, float]:
    rows = profile.rows
    hits = add_searches(rows, HITS)
    sizes = _summarise(add_histograms(row.sizes for row in rows), sum(row.bytes for row in rows))
    return dict(zip(FEATURES, sizes + _summarise(hits.depths, hits.items), strict=True))
