"""Finepoints against the other ways to send a buffer that threads fill."""

from measuring.launching import (
    MPICH,
    UNPATCHED,
    Arm,
    Stack,
    interleave,
    medians,
    print_table,
    ratio,
    typical,
)

BANDWIDTH = "perceived_bandwidth_mb_s"
COMMON = "partitioned --threads 8 --trials 7 --warmup 1"
# The delay is long enough for seven eighths of the largest buffer to leave.
WORK = {
    "late thread": ("--compute-ms 10 --noise 60", [1, 4, 16]),
    "no noise": ("--compute-ms 2 --noise 0", [2, 16]),
}


def compare_modes(
    name: str, stack: Stack, modes: list[str], launches: int, transport: str = "auto"
) -> None:
    rows = []
    for work, (options, sizes) in WORK.items():
        grid = (
            f"--mode {','.join(modes)},finepoints --size {','.join(f'{size}M' for size in sizes)}"
        )
        runs = interleave(
            {work: Arm(stack, f"{COMMON} {options} {grid} --transport {transport}")}, launches
        )[work]
        for size in sizes:
            ours = medians(runs, BANDWIDTH, mode="finepoints", size=size << 20)
            others = [ratio(ours, medians(runs, BANDWIDTH, mode=m, size=size << 20)) for m in modes]
            rows.append([f"{size} MiB, {work}", typical(ours), *others])
    print_table([name, "`finepoints`, MB/s", *(f"Over `{mode}`" for mode in modes)], rows)


def measure_finepoints(launches: int) -> None:
    compare_modes("Open MPI", UNPATCHED, ["single", "multi"], launches)
    compare_modes("Open MPI, sends", UNPATCHED, ["single", "multi"], launches, "sends")
    compare_modes("MPICH", MPICH, ["single", "multi", "native"], launches)
    options = "--mode finepoints --size 2M --partitions 4096 --compute-ms 2 --noise 0"
    arm = Arm(UNPATCHED, f"{COMMON} {options} --aggregate 0,512K")
    runs = interleave({"aggregation": arm}, launches)["aggregation"]
    gathered, plain = (medians(runs, BANDWIDTH, aggregate=size) for size in (512 << 10, 0))
    print(f"2 MiB in 4,096 partitions, aggregating 512 KiB over none: {ratio(gathered, plain)}")
