"""The halo paper's comparison of the low-cost benchmark with the real-world one."""

import statistics
from collections.abc import Iterator

from measuring.launching import PROBED, Arm, Launch, interleave, medians, print_table, typical

# The shapes that the paper ran on its Haswell nodes, which hold 64 threads.
SQUARES = ["1x1", "2x1", "2x2", "4x2", "4x4", "8x4", "8x8"]
CUBES = ["1x1x1", "2x1x1", "2x2x1", "2x2x2", "4x2x2", "4x4x2", "4x4x4"]
LINES = [f"1x1x{2**power}" for power in range(1, 7)]
GRIDS = {9: ([5, 9], SQUARES), 27: ([7, 27], CUBES + LINES)}
ENGINES = ["list", "stock"]
# The paper reports the second of two exchanges.
METHOD = "--warmup 1 --trials 1"


def make_arms(options: str, ranks: int) -> dict[str, Arm]:
    return {
        "lowcost": Arm(PROBED, f"halo_lowcost {options} {METHOD}", "-np 2 --bind-to none"),
        "realworld": Arm(
            PROBED, f"halo_realworld {options} {METHOD}", f"-np {ranks} --oversubscribe"
        ),
    }


def find_errors(results: dict[int, dict[str, list[Launch]]], metric: str, engine: str) -> str:
    def each_error() -> Iterator[float]:
        for ranks, (stencils, shapes) in GRIDS.items():
            for stencil in stencils:
                for shape in shapes:
                    low, real = (
                        statistics.median(
                            medians(launches, metric, stencil=stencil, threads=shape, engine=engine)
                        )
                        for launches in results[ranks].values()
                    )
                    yield 100 * abs(low - real) / real

    errors = list(each_error())
    return f"{statistics.mean(errors):.1f}% (s.d. {statistics.stdev(errors):.1f})"


def compare_core_seconds(launches: int) -> None:
    """Both jobs hold all of this machine's cores, so core-seconds go as wall time."""
    rows = []
    for shape in ["1x1x1", "2x2x2", "4x4x4"]:
        results = interleave(make_arms(f"--threads {shape} --engine list", 27), launches)
        low, real = (statistics.median(run.seconds for run in runs) for runs in results.values())
        rows.append([shape, f"{low:.2f}", f"{real:.2f}", f"{real / low:.1f}"])
    print_table(["27-point", "Low-cost, s", "Real-world, s", "Core-seconds saved"], rows)


def compare_with_paper(launches: int) -> None:
    results = {}
    for ranks, (stencils, shapes) in GRIDS.items():
        options = f"--stencil {','.join(map(str, stencils))} --threads {','.join(shapes)}"
        arms = make_arms(f"{options} --engine {','.join(ENGINES)} --probe time", ranks)
        results[ranks] = interleave(arms, launches)
    rows = [
        [f"Items over ideal, 27-point 4x4x4, {name}"]
        + [
            typical(medians(runs, "items_over_ideal", stencil=27, threads="4x4x4", engine=engine))
            for engine in ENGINES
        ]
        for name, runs in results[27].items()
    ]
    rows += [
        [f"Mean absolute error, {metric}"] + [find_errors(results, metric, e) for e in ENGINES]
        for metric in ("items_searched", "search_time_us")
    ]
    print_table(["Figure", *ENGINES], rows)
    compare_core_seconds(launches)
