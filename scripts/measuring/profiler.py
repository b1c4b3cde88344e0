"""What profiling costs the profiled program, in time and in memory."""

import re
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from matchbench.profiling.instrument import PARAMETER, PMPI_FOLDER_VARIABLE
from measuring.launching import BUILD, PROBED, UNPATCHED, collect, print_table, ratio, run, typical

HPCC_INPUT = BUILD.parent / "tests/data/hpccinf.txt"
SCRIPT = """from mpi4py import MPI
world = MPI.COMM_WORLD
for step in range(50_000):
    world.sendrecv({"step": step}, 1 - world.rank)
"""
MINI_APPS = ["mini_cg", "mini_fe", "mini_moc", "mini_cholesky", "mini_particles"]
ARMS = ["plain", "profile", "profile --trace", "profile --pmpi"]


def _launch(arm: str, words: list[str], folder: Path) -> tuple[float, str]:
    """As matchbench profile would set it up, without the driver's own start."""
    ranks = folder / "ranks"
    shutil.rmtree(ranks, ignore_errors=True)
    ranks.mkdir()
    library = BUILD / "ci/lib/libmatchbench_pmpi.so"
    settings = {
        "plain": [],
        "profile": [f"{PARAMETER}profile={ranks}"],
        "profile --trace": [f"{PARAMETER}profile={ranks}", f"{PARAMETER}trace_bytes={64 << 20}"],
        "profile --pmpi": [f"LD_PRELOAD={library}", f"{PMPI_FOLDER_VARIABLE}={ranks}"],
    }[arm]
    if arm in ("profile", "profile --trace"):
        settings += [f"OMPI_MCA_mca_base_component_path={BUILD}/ci/probe/plugin/lib:SYSTEM_DEFAULT"]
    launcher = [*PROBED.launcher.split(), "--mca", "pml", "ob1", "-np", "2", "-wdir", str(folder)]
    started = time.monotonic()
    output = run(UNPATCHED, [*launcher, "env", *settings, *words])
    return time.monotonic() - started, output


def _time(arm: str, words: list[str], folder: Path) -> float:
    seconds, output = _launch(arm, words, folder)
    own = re.search(r"^ +run_time_s +(\S+)", output, re.MULTILINE)
    return float(own[1]) if own else seconds


def measure_cost(launches: int) -> None:
    work = {
        "`hpcc`": ["hpcc"],
        "NetPIPE, to 1 MiB": ["NPopenmpi", "-n", "200", "-u", "1048576"],
        "NetPIPE, to 64 B": ["NPopenmpi", "-n", "20000", "-p", "0", "-u", "64"],
        "mpi4py": [f"PYTHONPATH={BUILD}/mpi4py/site", sys.executable, "-c", SCRIPT],
    }
    for app in MINI_APPS:
        work[f"`{app}`"] = [str(BUILD / "ci/bin" / app), "--probe=off", "--trials=1"]
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(HPCC_INPUT, folder)
        for title, words in work.items():
            times = collect(ARMS, partial(_time, words=words, folder=folder), launches)
            plain = times.pop("plain")
            rows.append([title, typical(plain), *(ratio(each, plain) for each in times.values())])
    print_table(["Program", "Plain, s", *(f"`{arm}`" for arm in ARMS[1:])], rows)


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
                on_disk = sum(path.stat().st_size for path in Path(name).glob("ranks/rank-0.*"))
                cells += [f"{int(peak[0]) / 2**20:.1f}", f"{on_disk / 2**10:,.0f}"]
            rows.append([f"`{arm}`", *cells])
    sizes = ["Peak memory, MiB", "Rank 0's files, KiB"]
    print_table(["", *sizes, *(f"{size}, ten times as long" for size in sizes)], rows)
