"""The auto engine inside UCX against UCX itself, and every stack against the others.

For Open MPI's vector engine, build the suite for that MPI in build/vector, and set
MATCHBENCH_MEASURE_VECTOR to a script that puts its mpirun on PATH. fingerprint.py adds Intel MPI.
"""

import os
import statistics
from dataclasses import replace

from measuring.fingerprint import INTEL
from measuring.launching import (
    MPICH,
    PROBED,
    UCX,
    UCX_PROBED,
    UNPATCHED,
    Arm,
    Stack,
    interleave,
    medians,
    print_table,
    ratio,
    typical,
)
from measuring.turning import take_turns

# An Open MPI 5 that was configured --with-pml-ob1-matching=vector, which needs AVX-512.
VECTOR = Stack("vector", "mpirun --mca pml ob1", os.environ.get("MATCHBENCH_MEASURE_VECTOR", ""))
AUTO = "--engine auto --probe off"
BEHIND = "tagmatch_latency -m 8:8 --prepost --depth 8192 -i 200 -x 20 --trials 5"
ORDER = "tagmatch_order --warmup 1 --messages"
BOUND, UNBOUND = "-np 2", "-np 2 --bind-to none"
# The command, its metric, and the speed-up over unpatched UCX that is wanted.
WORK = {
    "Latency behind 8,192 colliding receives": (f"{BEHIND} --collisions 100", "latency_us", 100),
    "Latency behind 8,192 for any source": (f"{BEHIND} --any-source", "latency_us", 100),
    "Flood of 18,000, wildcard probes out of order": (
        "tagmatch_flood --drain iprobe --any-source --out-of-order --messages 18000 --warmup 0 "
        "--trials 1",
        "time_per_message_us",
        20,
    ),
    "Shuffle of 8,192": (f"{ORDER} 8192 --order shuffle --trials 6", "time_per_message_us", 0.97),
    "Burst of 8,192": (f"{ORDER} 8192 --order burst --trials 60", "time_per_message_us", 0.97),
    "Empty-queue latency": ("tagmatch_latency -m 8:8 -i 2000 --trials 80", "latency_us", 0.97),
}
# A list would take hours over it.
LONG_SHUFFLE = "tagmatch_order --order shuffle --messages 262144 --warmup 0 --trials 1"
HALO = "halo_lowcost --threads 4x4x4 --trials 12"
REAL_HALO = "halo_realworld --threads 4x4x4 --warmup 1 --trials 3"
LAST_COLUMN = "Our best over the best other"


def measure_in_ucx(launches: int) -> None:
    rows = []
    work = WORK | {"Shuffle of 262,144": (LONG_SHUFFLE, "time_per_message_us", 5)}
    for name, (command, metric, target) in work.items():
        arms = {"unpatched": Arm(UCX, command), "auto": Arm(UCX_PROBED, f"{command} {AUTO}")}
        unpatched, auto = take_turns(arms, metric, launches).values()
        rows.append([name, typical(unpatched), typical(auto), ratio(unpatched, auto), target])
    print_table(["Work", "Unpatched, us", "`auto`, us", "Speed-up", "Target"], rows)


def _list_arms(command: str, is_threaded: bool) -> dict[str, Arm]:
    options = UNBOUND if is_threaded else BOUND
    arms = {
        "UCX, `auto`": Arm(UCX_PROBED, f"{command} {AUTO}", options),
        "ob1, `auto`": Arm(PROBED, f"{command} {AUTO}", options),
        "UCX": Arm(UCX, command, options),
        "ob1": Arm(UNPATCHED, command, options),
        "MPICH": Arm(MPICH, command),
    }
    others = {"Intel MPI": Arm(INTEL, command), "ob1, vector": Arm(VECTOR, command, options)}
    return arms | {name: arm for name, arm in others.items() if arm.stack.env_script}


def _measure_real_halo(launches: int) -> None:
    """In separate launches. The other MPIs' ranks spin, which 27 cannot do on a few cores."""
    arms = {
        name: replace(arm, launch_options="-np 27 --oversubscribe --bind-to none")
        for name, arm in _list_arms(REAL_HALO, is_threaded=True).items()
        if arm.stack.preset in (UCX.preset, VECTOR.preset)
    }
    runs = interleave(arms, launches)
    times = {name: medians(each, "exchange_time_us") for name, each in runs.items()}
    print_table(["Work, in us", *times, LAST_COLUMN], [_make_row("`halo_realworld`", times)])


def _make_row(work: str, times: dict[str, list[float]]) -> list[str]:
    ours, theirs = (
        min(group, key=statistics.median)
        for group in ([*times.values()][:2], [*times.values()][2:])
    )
    return [work, *map(typical, times.values()), ratio(ours, theirs)]


def measure_league(launches: int) -> None:
    work = {name: (command, metric) for name, (command, metric, _) in WORK.items()}
    rows, names = [], list(_list_arms("", False))
    for name, (command, metric) in (work | {"`halo_lowcost`": (HALO, "exchange_time_us")}).items():
        times = take_turns(_list_arms(command, command == HALO), metric, launches)
        rows.append(_make_row(name, times))
    print_table(["Work, in us", *names, LAST_COLUMN], rows)
    _measure_real_halo(launches)
