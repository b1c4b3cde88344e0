"""What profiling costs the profiled program, in time and in memory."""

import contextlib
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from matchbench.profiling.folder import RANKS
from matchbench.profiling.instrument import PARAMETER, PMPI_FOLDER_VARIABLE
from matchbench.profiling.raw import CALLS, read_processes
from measuring.launching import (
    BUILD,
    PROBED,
    UNPATCHED,
    MeasurementError,
    collect,
    print_table,
    ratio,
    run,
    typical,
)

HPCC_INPUT = BUILD.parent / "tests/data/hpccinf.txt"
SCRIPT = """from mpi4py import MPI
world = MPI.COMM_WORLD
for step in range(50_000):
    world.sendrecv({"step": step}, 1 - world.rank)
"""
MINI_APPS = ["mini_cg", "mini_fe", "mini_moc", "mini_cholesky", "mini_particles"]
TRACED_ARMS = ["profile --trace", "profile --pmpi --trace"]
ARMS = ["plain", "profile", "profile --pmpi", *TRACED_ARMS]
TRACE_BYTES = 64 << 20


def _list_settings(arm: str, ranks: Path, calls: Path, is_clocked: bool) -> list[str]:
    """As matchbench profile would set them. A probe that does not count is only a clock."""
    is_traced = "--trace" in arm
    is_probed = arm != "plain" and "--pmpi" not in arm
    settings = []
    if is_probed or is_clocked:
        settings += [
            f"OMPI_MCA_mca_base_component_path={BUILD}/ci/probe/plugin/lib:SYSTEM_DEFAULT",
            f"{PARAMETER}profile={ranks}",
            f"{PARAMETER}profile_counts={int(is_probed)}",
            f"{PARAMETER}trace_bytes={TRACE_BYTES if is_probed and is_traced else 0}",
        ]
    if is_traced or "--pmpi" in arm:
        settings += [
            f"LD_PRELOAD={BUILD}/ci/lib/libmatchbench_pmpi.so",
            f"{PMPI_FOLDER_VARIABLE}={calls}",
            f"{PMPI_FOLDER_VARIABLE}_TRACE_BYTES={TRACE_BYTES if is_traced else 0}",
        ]
    return settings


def _launch(
    arm: str, words: list[str], folder: Path, is_clocked: bool = False
) -> tuple[float, str]:
    """Without the driver's own start."""
    ranks, calls = folder / RANKS, folder / CALLS
    for each in (ranks, calls):
        shutil.rmtree(each, ignore_errors=True)
        each.mkdir()
    settings = _list_settings(arm, ranks, calls, is_clocked)
    launcher = [*PROBED.launcher.split(), "--mca", "pml", "ob1", "-np", "2"]
    started = time.monotonic()
    output = run(UNPATCHED, [*launcher, "env", *settings, *words])
    seconds = time.monotonic() - started
    if "--trace" in arm and not any(calls.glob("*.calls")):
        raise MeasurementError(f"{' '.join(words)} left no call trace under {arm}")
    return seconds, output


def _time(arm: str, words: list[str], folder: Path) -> float:
    seconds, output = _launch(arm, words, folder)
    own = re.search(r"^ +run_time_s +(\S+)", output, re.MULTILINE)
    return float(own[1]) if own else seconds


def _time_from_start_to_end_of_mpi(arm: str, words: list[str], folder: Path) -> float:
    _launch(arm, words, folder, is_clocked=True)
    return max(process.seconds for process in read_processes(folder / RANKS))


def _print_costs(
    work: dict[str, list[str]], arms: list[str], timer: Callable[..., float], launches: int
) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for title, words in work.items():
            times = collect(arms, partial(timer, words=words, folder=Path(folder)), launches)
            plain = times.pop("plain")
            rows.append([title, typical(plain), *(ratio(each, plain) for each in times.values())])
    print_table(["Program", "Plain, s", *(f"`{arm}`" for arm in arms[1:])], rows)


def measure_tracing_cost(launches: int) -> None:
    """Of any programs. Each line of standard input is 'TITLE: PROGRAM ARGUMENTS'."""
    lines = [line.partition(":") for line in sys.stdin if line.strip()]
    work = {title: shlex.split(command) for title, _, command in lines}
    if not work or not all(work.values()):
        raise MeasurementError("each line of standard input must be 'TITLE: PROGRAM ARGUMENTS'")
    _print_costs(work, ["plain", *TRACED_ARMS], _time_from_start_to_end_of_mpi, launches)


def measure_cost(launches: int) -> None:
    work = {
        "`hpcc`": ["hpcc"],
        "NetPIPE, to 1 MiB": ["NPopenmpi", "-n", "200", "-u", "1048576"],
        "NetPIPE, to 64 B": ["NPopenmpi", "-n", "20000", "-p", "0", "-u", "64"],
        "mpi4py": [f"PYTHONPATH={BUILD}/mpi4py/site", sys.executable, "-c", SCRIPT],
    }
    for app in MINI_APPS:
        work[f"`{app}`"] = [str(BUILD / "ci/bin" / app), "--probe=off", "--trials=1"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copy(HPCC_INPUT, folder)
        _print_costs(work, ARMS, _time, launches)


def measure_memory(_launches: int) -> None:
    """Peak memory hardly varies, so one launch is enough."""
    rows = []
    with tempfile.TemporaryDirectory() as name:
        for arm in ARMS:
            cells = []
            for trials in (20, 200):
                words = [str(BUILD / "ci/bin/mini_particles"), "--grid=8x8x8", "--batch=1"]
                words += ["--probe=off", f"--trials={trials}", "--json=-"]
                _, output = _launch(arm, words, Path(name))
                peak = re.findall(r'"peak_memory_bytes":(\d+)', output)
                on_disk = sum(path.stat().st_size for path in Path(name).glob("*/rank-0.*"))
                cells += [f"{int(peak[0]) / 2**20:.1f}", f"{on_disk / 2**10:,.0f}"]
            rows.append([f"`{arm}`", *cells])
    sizes = ["Peak memory, MiB", "Rank 0's files, KiB"]
    print_table(["", *sizes, *(f"{size}, ten times as long" for size in sizes)], rows)
