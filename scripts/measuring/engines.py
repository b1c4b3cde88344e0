"""The engines' speed, inside Open MPI and in the simulator."""

from measuring.launching import (
    PROBED,
    UNPATCHED,
    Arm,
    interleave,
    medians,
    print_table,
    ratio,
    typical,
)
from measuring.turning import take_turns

HALO = "halo_lowcost --trials 12 --threads"
ORDER = "tagmatch_order --messages 8192"
BOUND, UNBOUND = "-np 2", "-np 2 --bind-to none"
PER_MESSAGE = "time_per_message_us"
# The command, its launch, its metric, and the speed-up that is wanted.
WORK = {
    "Halo, 27-point 4x4x4": (f"{HALO} 4x4x4", UNBOUND, "exchange_time_us", 2),
    "Halo, 27-point 8x8x4": (f"{HALO} 8x8x4", UNBOUND, "exchange_time_us", 4),
    "Shuffle, 8,192 messages": (f"{ORDER} --order shuffle --trials 3", BOUND, PER_MESSAGE, 50),
    "Burst, 8,192 messages": (f"{ORDER} --order burst --trials 60", BOUND, PER_MESSAGE, 0.97),
    "8-byte latency": ("tagmatch_latency -m 8:8 -i 2000 --trials 80", BOUND, "latency_us", 0.97),
}
PATHS = ["unexpected_miss_ns", "unexpected_hit_ns", "posted_miss_ns", "posted_hit_ns"]
MATCH_TIME = "time_per_match_ns"


def measure_in_mpi(launches: int) -> None:
    rows = []
    for name, (command, options, metric, target) in WORK.items():
        arms = {
            "unpatched": Arm(UNPATCHED, command, options),
            "auto": Arm(PROBED, f"{command} --engine auto --probe off", options),
        }
        unpatched, auto = take_turns(arms, metric, launches).values()
        rows.append([name, typical(unpatched), typical(auto), ratio(unpatched, auto), target])
    print_table(["Work", "Unpatched, us", "`auto`, us", "Speed-up", "Target"], rows)


def simulate(options: str) -> Arm:
    return Arm(UNPATCHED, f"match_sim --trials 3 --warmup 1 {options}", None)


def measure_four_paths(launches: int) -> None:
    engines = ["hash", "four", "auto", "uthash"]
    for messages in (10_000, 100_000):
        arms = {engine: simulate(f"--engine {engine} --messages {messages}") for engine in engines}
        results = interleave(arms, launches)
        baseline = medians(results["uthash"], MATCH_TIME)
        rows = [
            [f"`{engine}`"]
            + [typical(medians(runs, metric)) for metric in [*PATHS, MATCH_TIME]]
            + [ratio(baseline, medians(runs, MATCH_TIME))]
            for engine, runs in results.items()
        ]
        savings = [
            typical(
                100 * (1 - one / four)
                for one, four in zip(
                    medians(results["hash"], path), medians(results["four"], path), strict=True
                )
            )
            + "%"
            for path in PATHS
        ]
        rows.append(["`hash` saves over `four`", *savings, "", ""])
        print_table([f"{messages:,} entries", *PATHS, MATCH_TIME, "Speed-up over uthash"], rows)


def measure_in_simulator(launches: int) -> None:
    measure_four_paths(launches)
    sizes = [(count, 1) for count in (1_000, 10_000, 100_000, 500_000)]
    sizes += [(10_000, stride) for stride in (1_021, 1_024, 65_536)]
    arms = {
        f"{count:,} | {stride:,}": simulate(
            f"--pattern shuffle --engine auto --messages {count} --stride {stride}"
        )
        for count, stride in sizes
    }
    metrics = [MATCH_TIME, "items_searched", "bytes_per_entry"]
    rows = [
        [name, *(typical(medians(runs, metric)) for metric in metrics)]
        for name, runs in interleave(arms, launches).items()
    ]
    print_table(["Entries", "Stride", MATCH_TIME, "items_searched (simulated)", metrics[2]], rows)
