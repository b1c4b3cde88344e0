"""Finepoints against the other ways to send a buffer that threads fill."""

import os

from measuring.launching import (
    MPICH,
    PROBED,
    UNPATCHED,
    Arm,
    Launch,
    Stack,
    interleave,
    medians,
    print_table,
    ratio,
    typical,
)

BANDWIDTH = "perceived_bandwidth_mb_s"
COMMON = "partitioned --threads 8 --trials 5 --warmup 1"
# The first delay is long enough for seven eighths of the largest buffer to leave.
WORK = {
    "60% late": ("--compute-ms 10 --noise 60", [1, 4, 16]),
    "4% late": ("--compute-ms 10 --noise 4", [1, 4]),
    "1% late": ("--compute-ms 10 --noise 1", [1]),
    "no noise": ("--compute-ms 2 --noise 0", [2]),
}
# Each is built in build/PRESET, and its variable names a script that puts it on the PATH.
NEWER = {
    "MPICH 5": Stack("mpich5", "mpirun -bind-to core", os.getenv("MATCHBENCH_MEASURE_MPICH_5", "")),
    "Open MPI 5": Stack("ompi5", "mpirun", os.getenv("MATCHBENCH_MEASURE_OPEN_MPI_5", "")),
}


def _launch(stack: Stack, command: str, launches: int) -> list[Launch]:
    return interleave({"only": Arm(stack, command)}, launches)["only"]


def _compare_modes(name: str, stack: Stack, modes: list[str], launches: int, *works: str) -> None:
    rows = []
    for work in works:
        options, sizes = WORK[work]
        grid = f"--mode {','.join(modes)},finepoints --size {','.join(f'{n}M' for n in sizes)}"
        runs = _launch(stack, f"{COMMON} {options} {grid}", launches)
        for size in sizes:
            ours, predicted = (
                medians(runs, metric, mode="finepoints", size=size << 20)
                for metric in (BANDWIDTH, "predicted_gain")
            )
            others = [ratio(ours, medians(runs, BANDWIDTH, mode=m, size=size << 20)) for m in modes]
            rows.append([f"{size} MiB, {work}", typical(ours), typical(predicted), *others])
    over = [f"Over `{mode}`" for mode in modes]
    print_table([name, "`finepoints`, MB/s", "Ideal gain (simulated)", *over], rows)


def _measure_many_partitions(launches: int) -> None:
    options = f"{COMMON} --size 2M --partitions 4096 --compute-ms 2 --noise 0"
    runs = _launch(UNPATCHED, f"{options} --mode multi,finepoints", launches)
    ours, multi = (medians(runs, BANDWIDTH, mode=mode) for mode in ("finepoints", "multi"))
    print(f"2 MiB in 4,096 partitions, over `multi`: {ratio(ours, multi)}")


def _measure_receive_side(launches: int) -> None:
    options = f"{COMMON} {WORK['60% late'][0]} --mode finepoints --size 4M --consume-ms 2"
    runs = _launch(UNPATCHED, f"{options} --consume whole,partitions", launches)
    whole, piecemeal = (medians(runs, BANDWIDTH, consume=way) for way in ("whole", "partitions"))
    print(f"4 MiB and 2 ms of work on it, by partitions over whole: {ratio(piecemeal, whole)}\n")


def measure_finepoints(launches: int) -> None:
    _compare_modes("Open MPI", UNPATCHED, ["single", "persistent", "multi"], launches, *WORK)
    _measure_many_partitions(launches)
    _measure_receive_side(launches)


def measure_against_native(launches: int) -> None:
    for name, stack in ({"MPICH 4.0": MPICH} | NEWER).items():
        if stack.env_script:
            _compare_modes(name, stack, ["multi", "native"], launches, "60% late")


def measure_halo(launches: int) -> None:
    exchanges = ["messages", "persistent", "finepoints"]
    command = f"halo_lowcost --threads 4x4x4 --engine stock --exchange {','.join(exchanges)}"
    arm = Arm(PROBED, f"{command} --trials 10", "-np 2 --bind-to none")
    runs, rows = interleave({"halo": arm}, launches)["halo"], []
    for exchange in exchanges:
        matches, entries, times = (
            medians(runs, metric, exchange=exchange)
            for metric in ("posted_hits", "items_searched", "exchange_time_us")
        )
        speed_up = ratio(medians(runs, "exchange_time_us", exchange="messages"), times)
        rows.append([f"`{exchange}`", *map(typical, (matches, entries, times)), speed_up])
    print_table(["Exchange", "Matches", "Entries examined", "Time, us", "Speed-up"], rows)
