"""How near the replay of a call trace comes to the probes, and what its advice is worth."""

import json
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from measuring.fingerprint import INTEL
from measuring.launching import (
    BUILD,
    MPICH,
    PROBED,
    UCX_PROBED,
    Stack,
    collect,
    print_table,
    ratio,
    run,
    typical,
)

DRIVER = ["env", f"MATCHBENCH_BUILD={BUILD}/ci:{BUILD}/mpich", sys.executable, "-m", "matchbench"]
CROWDED = "--oversubscribe --bind-to none"
HALO = "--engine stock --probe off --warmup 0"
AHEAD = "unshare --time --monotonic 86400 --fork"
PROGRAMS = {
    "`halo_lowcost`, 4x4x4": f"-np 2 {CROWDED} bin/halo_lowcost --threads 4x4x4 {HALO}",
    "`halo_realworld`, 6x4x4": f"-np 27 {CROWDED} bin/halo_realworld --threads 6x4x4 "
    f"{HALO} --trials 2",
    "Flood, `MPI_Iprobe`": "-np 2 tests/traced iprobe 8000 3",
    "Flood, `MPI_Improbe`": "-np 2 tests/traced improbe 8000 3",
    "Persistent, reversed": "-np 2 tests/traced persistent 4000 10",
    "Colliding tags": "-np 2 tests/traced colliding 4000 10",
    "Wildcards": "-np 2 tests/traced wildcards 4000 10",
    "Flood, clocks a day apart": f"-np 1 tests/traced iprobe 8000 3 : -np 1 {AHEAD} "
    "tests/traced iprobe 8000 3",
}
PATTERNS = ["pingpong 10000 10", "reversed 4000 10", "iprobe 8000 3"]
LEAST_MEAN_DEPTH = 20


def _spell(stack: Stack, text: str) -> list[str]:
    def locate(word: str) -> str:
        return str(BUILD / stack.preset / word) if word.startswith(("bin/", "tests/")) else word

    return [*stack.launcher.split(), *map(locate, text.split())]


def _advise(stack: Stack, folder: str, *options: str) -> dict[str, Any]:
    output = run(stack, [*DRIVER, "advise", folder, "--json=-", *options])
    advice: dict[str, Any] = json.loads(output.splitlines()[0])
    return advice


def record(stack: Stack, text: str, folder: str, *options: str) -> None:
    run(stack, [*DRIVER, "profile", "--out", folder, *options, "--", *_spell(stack, text)])


def _count_messages(folder: str) -> int:
    processes = json.loads(Path(folder, "profile.json").read_text())["processes"]
    return sum(sum(row["sizes"]) for process in processes for row in process["communicators"])


def _compare_once(stack: Stack, text: str) -> tuple[float, float, float]:
    """The probe's mean depth, and simulated over measured entries and share of the run."""
    with tempfile.TemporaryDirectory() as folder:
        record(stack, text, folder, "--trace")
        measured, simulated = _advise(stack, folder), _advise(stack, folder, "--simulate")
        entries, share = (
            (simulated[name] or float("nan")) / measured[name]
            for name in ("entries_examined", "matching_share")
        )
        return measured["entries_examined"] / _count_messages(folder), entries, share


def _spell_range(values: tuple[float, ...], digits: int) -> str:
    middle, low, high = (f"{f(values):.{digits}f}" for f in (statistics.median, min, max))
    return f"{middle} ({low} to {high})"


def compare_with_probes(launches: int) -> None:
    rows = []
    for name, stack in {"ob1": PROBED, "UCX": UCX_PROBED}.items():
        for title, text in PROGRAMS.items():
            first = _compare_once(stack, text)
            if first[0] <= LEAST_MEAN_DEPTH:
                rows.append([name, title, typical(first[:1]), "too shallow", ""])
                continue
            runs = [first, *(_compare_once(stack, text) for _ in range(launches - 1))]
            depths, entries, shares = zip(*runs, strict=True)
            rows.append(
                [name, title, typical(depths), _spell_range(entries, 3), _spell_range(shares, 2)]
            )
    print_table(["PML", "Program", "Entries for each message", "Entries", "Time"], rows)


def _time(remedy: str, stack: Stack, text: str) -> float:
    return float(run(stack, _spell(stack, f"{text} {remedy}")).split()[0])


def _apply_remedies(stack: Stack, launches: int) -> list[list[str]]:
    """tests/mpi/traced.c has each remedy as a programmer would write it."""
    rows = []
    for pattern in PATTERNS:
        text = f"-np 2 tests/traced {pattern}"
        with tempfile.TemporaryDirectory() as folder:
            record(stack, text, folder, "--trace")
            advice = _advise(stack, folder)
        row = [f"`{pattern}`", advice["verdict"], f"{advice['matching_share']:.0%}", "", "", ""]
        if advice["remedies"]:
            top = advice["remedies"][0]
            times = collect(["", top["name"]], partial(_time, stack=stack, text=text), launches)
            row[3:] = [
                f"`{top['name']}`",
                f"{top['gain']:.0%}",
                ratio(times[top["name"]], times[""]),
            ]
        rows.append(row)
    return rows


def apply_remedies(launches: int) -> None:
    stacks = {"MPICH": MPICH} | ({"Intel MPI": INTEL} if INTEL.env_script else {})
    rows = [[name, *row] for name, one in stacks.items() for row in _apply_remedies(one, launches)]
    heading = ["MPI", "Pattern", "Verdict", "In matching (simulated)", "Top remedy", "Its gain"]
    print_table([*heading, "Run time with it, over without (measured)"], rows)
