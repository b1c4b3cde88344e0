"""The tagmatch programs against OSU's own, with default flags.

A study's outside commands cannot take turns, and separate launches are too noisy to show 3%.
"""

import os
import random
import select
import statistics
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from matchbench.reading.folders import load_results
from matchbench.reading.osu import TWINS
from measuring.common import MeasurementError, print_table, spell_ratio

RANKS = 2
POLL_SECONDS = 1
LIMIT_SECONDS = 1800
BANDS = {"1 to 256 B": (1, 256), "To 8 KiB": (512, 8192), "Larger": (16384, 4 << 20)}
Sweep = dict[int, float]  # the figure for each size


class SteppedJob:
    """A program that measures one size for each turn, under turns_shim.c."""

    def __init__(self, program: Path, shim: Path, cleanup: ExitStack) -> None:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._results = folder / "rows"
        words = [str(program.resolve())]
        call = "MPI_Comm_split" if "mbw" in program.name else "MPI_Barrier"
        if program.name.endswith("_mt") and len(os.sched_getaffinity(0)) <= RANKS:
            words += ["-t", "1:1"]  # two receivers that poll on one CPU take milliseconds a message
        if not program.name.endswith("_bw"):
            words += ["-m", f"1:{1 << 20}"]  # the two sizes above would take most of the time
        if program.name not in TWINS:
            self._results, call = folder / "records", "MPI_Comm_dup_with_info"
            words.append(f"--json={self._results}")
        self._go, self._done = (self._make_pipe(folder / name, cleanup) for name in ("go", "done"))
        launcher = ["mpirun", "-np", str(RANKS), "--timeout", str(LIMIT_SECONDS), "env"]
        launcher += [f"LD_PRELOAD={shim}", f"TURN_AT={call}"]
        launcher += [f"TURN_GO={folder}/go", f"TURN_DONE={folder}/done"]
        with (folder / "rows").open("w") as rows:
            self._process = subprocess.Popen(
                [*launcher, *words], stdin=subprocess.DEVNULL, stdout=rows
            )
        cleanup.callback(self._process.terminate)

    @staticmethod
    def _make_pipe(path: Path, cleanup: ExitStack) -> int:
        os.mkfifo(path)
        pipe = os.open(path, os.O_RDWR)
        cleanup.callback(os.close, pipe)
        return pipe

    def wake(self) -> None:
        os.write(self._go, b"g" * RANKS)

    def await_sleep(self) -> bool:
        """Whether it has another size to measure."""
        for _ in range(RANKS):
            while not select.select([self._done], [], [], POLL_SECONDS)[0]:
                if self._process.poll() is not None:
                    raise MeasurementError(f"{self._process.args!r} ended in its turn")
            message = os.read(self._done, 1)
        return message == b"t"

    def read_sweep(self) -> Sweep:
        if self._process.wait() != 0:
            raise MeasurementError(f"{self._process.args!r} failed")
        (launch,) = load_results(self._results).launches
        return {c.params["size"]: next(iter(c.metrics.values())).median for c in launch.cases}


def sweep_in_turns(programs: Mapping[str, Path], shim: Path, seed: int) -> dict[str, Sweep]:
    shuffler = random.Random(seed)
    with ExitStack() as cleanup:
        names = shuffler.sample(list(programs), len(programs))
        jobs = {name: SteppedJob(programs[name], shim, cleanup) for name in names}
        waiting = [job for job in jobs.values() if job.await_sleep()]
        while waiting:
            for job in shuffler.sample(waiting, len(waiting)):
                job.wake()
                if not job.await_sleep():
                    waiting.remove(job)
        for job in jobs.values():
            job.wake()
        return {name: job.read_sweep() for name, job in jobs.items()}


def _find_ratio(rounds: list[dict[str, Sweep]], side: str, low: int, high: int) -> str:
    """A launch counts as the median of its ratios at those sizes."""
    ratios = [
        statistics.median(
            sweeps[side][size] / osu for size, osu in sweeps["osu"].items() if low <= size <= high
        )
        for sweeps in rounds
    ]
    return spell_ratio(ratios)


def compare_with_osu(osu: Path, ours: Path, launches: int) -> None:
    """Sets each tagmatch program against its OSU twin, and that against itself."""
    twins = {theirs: twin for theirs, twin in TWINS.items() if (osu / theirs).is_file()}
    if not twins:
        raise MeasurementError(f"{osu} has neither osu_latency nor another program with a twin")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        shim, source = Path(folder) / "shim.so", Path(__file__).with_name("turns_shim.c")
        subprocess.run(["mpicc", "-O2", "-shared", "-fPIC", "-o", shim, source], check=True)
        for theirs, twin in twins.items():
            programs = {"osu": osu / theirs, "again": osu / theirs, "ours": ours / twin}
            rounds = [sweep_in_turns(programs, shim, seed) for seed in range(launches)]
            for side, name in [("ours", twin), ("again", theirs)]:
                bands = [_find_ratio(rounds, side, *band) for band in BANDS.values()]
                rows.append([f"`{name}`", *bands])
    print_table(["Over OSU's program", *BANDS], rows)
