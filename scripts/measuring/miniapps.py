"""The papers' application comparisons on the mini-apps, and their growth with the problem."""

import statistics
from collections.abc import Sequence

from measuring.launching import (
    OPENSHMEM,
    PROBED,
    UNPATCHED,
    Arm,
    Launch,
    interleave,
    medians,
    print_table,
    ratio,
    typical,
)

TIMES = ["run_time_s", "communication_time_s"]
UNBOUND = "-np 2 --bind-to none"
ONCE = "--trials 1 --warmup 1"
# Each has ten times the default's cells, matrix entries or particles.
TENFOLD = {
    "mini_cg": "--grid 69x69x69",
    "mini_fe": "--grid 69x69x69",
    "mini_moc": "--grid 34x34x35",
    "mini_cholesky": "--matrix 6476",
    "mini_particles": "--particles 160",
}


def _observe(launches: Sequence[Launch], name: str) -> float:
    return float(statistics.median(launch.cases[0]["observed"].get(name, 1) for launch in launches))


def compare_exchanges(launches: int) -> None:
    others = ["multi", "finepoints", "rma", "shmem"]
    work = {
        "mini_moc": "mini_moc --grid 8x24x24 --threads 4 --noise 0",
        "mini_moc, 10% noise": "mini_moc --grid 8x24x24 --threads 4 --noise 10",
        "mini_fe": "mini_fe --threads 4",
    }
    rows = []
    for name, command in work.items():
        arms = {
            exchange: Arm(OPENSHMEM, f"{command} {ONCE} --exchange {exchange}", UNBOUND)
            for exchange in ["single", *others]
        }
        results = interleave(arms, launches)
        single = [medians(results["single"], metric) for metric in TIMES]
        rows.append([name, "`single`", *(f"{typical(values)} s" for values in single)])
        for exchange in others:
            theirs = [medians(results[exchange], metric) for metric in TIMES]
            rows.append(["", f"`{exchange}`", *map(ratio, theirs, single)])
    print_table(["Program", "Exchange", "Run time", "Communication time"], rows)


def compare_engines(launches: int) -> None:
    work = [
        "mini_cholesky",
        "mini_cholesky --matrix 1024 --tile 8",
        "mini_cholesky --matrix 400 --tile 2",
        "mini_particles --queues quicksilver",
    ]
    rows = []
    for command in work:
        # Only then does a rank have all 26 neighbours.
        launch = "-np 27 --oversubscribe" if "quicksilver" in command else UNBOUND
        engines = {"list": "--engine list", "hash": "--engine hash --hints"}
        arms = {
            name: Arm(PROBED, f"{command} {ONCE} --probe off {options}", launch)
            for name, options in engines.items()
        }
        results = interleave(arms, launches)
        before, after = (medians(results[name], "run_time_s") for name in engines)
        counted = Arm(PROBED, f"{command} {ONCE} --engine list", launch).launch()
        items = typical(medians([counted], "items_searched"))
        rows.append([f"`{command}`", items, f"{typical(before)} s", ratio(after, before)])
    print_table(["Command", "Items, `list`", "Run time, `list`", "`hash` ÷ `list`"], rows)


def scale_weakly(launches: int) -> None:
    rows = []
    for app in ("mini_cg", "mini_fe"):
        command = f"{app} --weak --grid 24x24x24 --iterations 150 {ONCE} --exchange single,shmem"
        results = interleave({n: Arm(OPENSHMEM, command, f"-np {n}") for n in "12"}, launches)
        for ranks, runs in results.items():
            single, shmem = (medians(runs, "run_time_s", exchange=e) for e in ("single", "shmem"))
            rows.append([f"`{app}`", ranks, f"{typical(shmem)} s", ratio(shmem, single)])
    print_table(["Program", "Ranks", "Run time, `shmem`", "`shmem` ÷ `single`"], rows)


def grow_tenfold(launches: int) -> None:
    rows = []
    for app, tenfold in TENFOLD.items():
        sizes = {"default": "", "tenfold": tenfold}
        arms = {
            name: Arm(UNPATCHED, f"{app} --trials 1 --warmup 0 {size}")
            for name, size in sizes.items()
        }
        small, large = interleave(arms, launches).values()
        memory = [f"{_observe(runs, 'peak_memory_bytes') / 2**20:.0f}" for runs in (small, large)]
        steps = _observe(large, "iterations") / _observe(small, "iterations")
        time = ratio(medians(large, "run_time_s"), medians(small, "run_time_s"))
        rows.append([f"`{app} {tenfold}`", " to ".join(memory), time, f"{steps:.2f}"])
    print_table(["Ten times the default", "Peak memory, MiB", "Run time", "Iterations"], rows)
