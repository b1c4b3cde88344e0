"""How often the fingerprint names the structure that the library's source has.

For Intel MPI, build the suite in build/impi, and set MATCHBENCH_MEASURE_INTEL_MPI to a script that
loads that MPI.
"""

import os
import subprocess
from collections import Counter
from dataclasses import replace

from measuring.launching import (
    MPICH,
    PROBED,
    UCX,
    UCX_PROBED,
    UNPATCHED,
    Arm,
    Stack,
    interleave,
    print_table,
    typical,
)

PROGRAM = "tagmatch_fingerprint --probe off"
ONE_BUCKET = replace(UCX_PROBED, launcher=f"env MATCHBENCH_UCX_ONE_BUCKET=1 {UCX.launcher}")
# Its source is closed, so this is what timing it with another program showed.
INTEL = Stack("impi", "mpirun", os.environ.get("MATCHBENCH_MEASURE_INTEL_MPI", ""))
# The posted queue's structure, and the unexpected queue's where that differs.
TRUTHS = {
    "Stock ob1": (Arm(UNPATCHED, PROGRAM), "per-peer-list"),
    "`list`": (Arm(PROBED, f"{PROGRAM} --engine list"), "per-communicator-list"),
    "`auto`": (Arm(PROBED, f"{PROGRAM} --engine auto"), "indexed"),
    "UCX": (Arm(UCX, PROGRAM), "hashed"),
    "UCX with one bucket": (Arm(ONE_BUCKET, PROGRAM), "global-list"),
    "MPICH": (Arm(MPICH, PROGRAM), "global-list"),
}
if INTEL.env_script:
    TRUTHS["Intel MPI"] = (Arm(INTEL, PROGRAM), "per-communicator-list, hashed")


def _judge(observed: dict[str, str], truth: str) -> str:
    names = truth.split(", ")
    pairs = [
        (observed["posted_structure"], names[0]),
        (observed["unexpected_structure"], names[-1]),
    ]
    mistakes = {said for said, structure in pairs if said != structure}
    if not mistakes:
        return "right"
    return "unknown" if mistakes == {"unknown"} else "wrong"


def count_right(launches: int) -> None:
    results = interleave({name: arm for name, (arm, _) in TRUTHS.items()}, launches)
    rows = []
    for name, (_, truth) in TRUTHS.items():
        tally = Counter(_judge(launch.cases[0]["observed"], truth) for launch in results[name])
        seconds = [launch.seconds for launch in results[name]]
        times = [typical(seconds), f"{max(seconds):.3g}"]
        rows.append([name, f"`{truth}`", tally["right"], tally["unknown"], tally["wrong"], *times])
    print_table(["Library", "Is", "Right", "Unknown", "Wrong", "Median, s", "Longest, s"], rows)


def count_right_when_busy(launches: int) -> None:
    """A process that never sleeps shares the CPU of the rank that does the timing."""
    cpu = str(min(os.sched_getaffinity(0)))
    with subprocess.Popen(["taskset", "-c", cpu, "sh", "-c", "while :; do :; done"]) as busy:
        try:
            count_right(launches)
        finally:
            busy.kill()
