"""Runs a study's launches in an interleaved order, and resumes where an earlier run stopped."""

import os
import random
import shlex
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from tqdm import tqdm

from matchbench.analysis.intervals import count_least_pairs
from matchbench.errors import DriverError, say
from matchbench.files import locked
from matchbench.reading.model import SHUTDOWN_WARNING, describe_params
from matchbench.running import outcomes
from matchbench.running.arms import Arm, take_fingerprint
from matchbench.running.folder import ResultFolder, Slot, open_folder
from matchbench.running.launchers import Site
from matchbench.running.processes import MARK, Outcome, end_marked_processes, run_launch
from matchbench.running.study import Study

LOCK_PATIENCE = 8
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class StoppedError(DriverError):
    def __init__(self, number: int) -> None:
        super().__init__("stopped early; the same command resumes without repeating a launch")
        self.status = 128 + number


def schedule(study: Study, points: int) -> Iterator[list[Slot]]:
    """Groups that hold one point under every variant, back to back so that they share its noise.

    A round's order depends only on the seed and its number, so launches can be added later.
    """
    names = [variant.name for variant in study.variants]
    for round_number in range(study.launches):
        shuffler = random.Random(f"{study.seed}/{round_number}")
        for point in shuffler.sample(range(points), points):
            yield [Slot(name, point, round_number) for name in shuffler.sample(names, len(names))]


def warn_if_too_few_launches(study: Study, arms: list[Arm]) -> None:
    comparisons = sum(point.gated_metrics for point in arms[0].points)
    least = count_least_pairs(comparisons)
    if len(arms) > 1 and study.launches < least:
        say(
            f"{study.launches} launches cannot give a verdict on {comparisons} figures; "
            f"that needs --launches {least} or more"
        )


def print_commands(study: Study, arms: list[Arm], site: Site, out: Path) -> None:
    total = study.launches * sum(not point.unsupported for arm in arms for point in arm.points)
    print(f"# {total} launches: each command below, {study.launches} times, in a shuffled order")
    for arm in arms:
        print(f"# variant {arm.variant.name!r} on {arm.stack.version}")
        for reason in dict.fromkeys(point.unsupported for point in arm.points if point.unsupported):
            print(f"# unsupported: {reason}")
        for point in (point for point in arm.points if not point.unsupported):
            words, _ = arm.spell_launch(site, point, study.seed, out / "LAUNCH.jsonl", {})
            variables = [f"{name}={value}" for name, value in arm.variant.env.items()]
            print(shlex.join(["env", *variables, *words] if variables else words))


@dataclass
class Runner:
    study: Study
    arms: dict[str, Arm]
    site: Site
    folder: ResultFolder
    lock: int
    winding_down: bool = False

    def _wind_down(self, _number: int, _frame: FrameType | None) -> None:
        self.winding_down = True

    @staticmethod
    def _stop(number: int, _frame: FrameType | None) -> None:
        for other in STOP_SIGNALS:
            signal.signal(other, signal.SIG_IGN)  # a second one must not cut the clean-up short
        raise StoppedError(number)

    def _launch(self, slot: Slot) -> list[outcomes.Record]:
        arm, folder = self.arms[slot.variant], self.folder
        point, partial, log = arm.points[slot.point], folder.partial(slot), folder.log(slot)
        if point.unsupported:
            return outcomes.record_unsupported(point)
        # A driver that was killed may have left a launch that did finish.
        written = outcomes.read_partial(partial)
        if outcomes.is_complete(written):
            return outcomes.record_benchmark(point, written, Outcome(0, 0), log)
        partial.unlink(missing_ok=True)

        seed = self.study.seed + slot.round
        words, env = arm.spell_launch(self.site, point, seed, partial, {MARK: folder.study_id})
        cwd = point.command.directory if point.command else None
        outcome = run_launch(words, env, cwd, log, self.study.timeout, self.lock)
        if outcome.status and "SLURM_JOB_ID" in os.environ:
            time.sleep(1)  # at its time limit Slurm may reach the launch before it reaches us
        if point.command:
            return outcomes.record_command(
                point, point.command, arm.stack.version, env, outcome, log
            )
        return outcomes.record_benchmark(point, outcomes.read_partial(partial), outcome, log)

    def _fill(self, slot: Slot) -> None:
        self.folder.make_room(slot)
        run, case, end = self._launch(slot)
        run["launch"] = {
            "study": self.folder.study_id,
            "variant": slot.variant,
            "round": slot.round,
            "job": os.environ.get("SLURM_JOB_ID"),
        }
        self.folder.keep(slot, [run, case, end])
        point = self.arms[slot.variant].points[slot.point]
        if point.unsupported:
            return  # that was said once, before the first launch
        if case["status"] != "ok":
            name = f"{run['benchmark']} {describe_params(case['params'])} under '{slot.variant}'"
            with tqdm.external_write_mode():
                say(f"{case['status']}: {name}: {case['reason']}")
        elif not point.command and not any(SHUTDOWN_WARNING in text for text in run["warnings"]):
            self.folder.log(slot).unlink(missing_ok=True)

    def run(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self._stop)
        signal.signal(signal.SIGUSR1, self._wind_down)
        end_marked_processes(self.folder.study_id)
        points = len(next(iter(self.arms.values())).points)
        groups = [
            [slot for slot in group if not self.folder.result(slot).exists()]
            for group in schedule(self.study, points)
        ]
        total = len(groups) * len(self.arms)
        done = total - sum(map(len, groups))
        tqdm.monitor_interval = 0  # no thread, because launches are forked
        interval = 0.2 if os.isatty(2) else 30
        with tqdm(
            total=total, initial=done, unit="launch", mininterval=interval, smoothing=0
        ) as bar:
            for group in filter(None, groups):
                if self.winding_down:
                    raise StoppedError(signal.SIGUSR1)
                for slot in group:
                    self._fill(slot)
                    bar.update()


def run_study(study: Study, arms: list[Arm], site: Site, out: Path) -> None:
    with locked(out, LOCK_PATIENCE) as lock:
        folder = open_folder(out.resolve(), study, take_fingerprint(study, arms, site))
        Runner(study, {arm.variant.name: arm for arm in arms}, site, folder, lock).run()
