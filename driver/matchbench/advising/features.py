"""The hints paper's features: statistics of message size and of hit depth."""

import numpy as np

from matchbench.profiling.profile import HITS, MIDDLES, Profile, add_histograms, add_searches

STATISTICS = ["mean", "deviation", "q1", "median", "q3"]
FEATURES = [f"{of}_{name}" for of in ("size", "depth") for name in STATISTICS]


def _summarise(counts: list[int], total: int) -> list[float]:
    """The mean is exact. The rest is as fine as the histogram's doubling bins."""
    if not any(counts):
        return [0.0] * len(STATISTICS)
    shares, middles = np.array(counts, dtype=float) / sum(counts), np.array(MIDDLES)
    deviation = np.sqrt(shares @ (middles - shares @ middles) ** 2)
    quartiles = middles[np.searchsorted(np.cumsum(shares), [0.25, 0.5, 0.75])]
    return [total / sum(counts), float(deviation), *map(float, quartiles)]


def find_features(profile: Profile) -> dict[str, float]:
    rows = profile.rows
    hits = add_searches(rows, HITS)
    sizes = _summarise(add_histograms(row.sizes for row in rows), sum(row.bytes for row in rows))
    return dict(zip(FEATURES, sizes + _summarise(hits.depths, hits.items), strict=True))
