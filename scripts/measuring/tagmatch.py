"""Latency behind a queue on each library, and the cost of the harness's own loops."""

from measuring.launching import (
    MPICH,
    PROBED,
    UCX,
    UNPATCHED,
    Arm,
    interleave,
    medians,
    print_table,
    ratio,
    typical,
)

DEPTHS = [0, 32, 128, 512, 2048, 8192, 32768]
RATES = [0, 1, 10, 100]
CURVE = f"tagmatch_latency -m 8:8 -i 100 -x 20 --prepost --depth {','.join(map(str, DEPTHS))}"


def measure_curves(launches: int) -> None:
    arms = {
        "ob1": Arm(UNPATCHED, CURVE),
        "ob1, `auto`": Arm(PROBED, f"{CURVE} --engine auto --probe off"),
        "MPICH": Arm(MPICH, CURVE),
    }
    arms |= {f"UCX, {rate}%": Arm(UCX, f"{CURVE} --collisions {rate}") for rate in RATES}
    results = interleave(arms, launches)
    rows = [
        [f"{depth:,}"]
        + [typical(medians(runs, "latency_us", depth=depth)) for runs in results.values()]
        for depth in DEPTHS
    ]
    print_table(["Depth", *arms], rows)
    worst, best = (medians(results[f"UCX, {rate}%"], "latency_us", depth=8192) for rate in (100, 0))
    print(f"UCX at depth 8,192, 100% over 0%: {ratio(worst, best)}")


def measure_harness_cost(launches: int) -> None:
    work = {
        "latency_us": "tagmatch_latency -m 8:8 --bare --trials 20",
        "bandwidth_mb_s": "tagmatch_bw -m 1M:1M -i 5 -x 1 --bare --trials 6",
    }
    results = interleave({metric: Arm(UNPATCHED, work[metric]) for metric in work}, launches)
    rows = []
    for metric, runs in results.items():
        ours, bare = medians(runs, metric), medians(runs, f"bare_{metric}")
        rows.append([metric, typical(ours), typical(bare), ratio(ours, bare)])
    print_table(["Metric", "Benchmark", "Bare loop", "Ratio"], rows)
