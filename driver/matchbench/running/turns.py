"""Jobs that are alive together, of which one measures while the others sleep.

Turns are milliseconds apart, so the jobs share the machine's drift, which separate launches do not.
The other end of this conversation is src/harness/turns.c.
"""

import json
import math
import os
import random
import re
import select
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from matchbench.stacks import processes
from matchbench.stacks.processes import MARK, Outcome
from matchbench.stacks.stopping import raise_if_stopped
from matchbench.stacks.stopwatch import Stopwatch, SuspendedError

TAKE_TURNS = "take-turns"
# Searched for, because a launcher may put a label before it.
ANSWER = re.compile(rb'\{"record":"turn","left":(\d+),"slept_s":([\d.]+),"cpu_s":([\d.]+)\}')
POLL_SECONDS = 0.1
FIRST_SLEEP_SECONDS = 0.05
MOST_BUSY_SHARE = 0.2  # of one CPU, by a rank that should be asleep
MOST_OUTPUT_KEPT = 1 << 20

Invocation = tuple[list[str], dict[str, str]]  # a command's words, and its environment
CRASH_SIGNALS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE}


class SharingError(Exception):
    """These jobs cannot be alive together. It says nothing about their points."""


class FailedStartError(SharingError):
    """A job ended or hung as it started, which may also be its stack's own fault."""

    def __init__(self, variant: str, job: "LiveJob", limit: float) -> None:
        self.variant, self.job, self.outcome = variant, job, job.outcome
        status = self.outcome.status
        how = f"for {limit:.0f} s" if status is None else f"and ended with status {status}"
        super().__init__(f"'{variant}' gave no answer {how}")
        # Launchers pass a signal on as its number, or as 128 more.
        self.is_crash = abs(status or 0) % 128 in CRASH_SIGNALS


class LiveJob:
    def __init__(self, invocation: Invocation, lock: int | None) -> None:
        words, env = invocation
        pipes = subprocess.PIPE, subprocess.PIPE
        self.launcher, self.mark = (
            processes.start_launcher(words, env, None, pipes, lock),
            env[MARK],
        )
        assert self.launcher.stdin and self.launcher.stdout
        self._input, self._output = self.launcher.stdin, self.launcher.stdout
        self.said = b""  # since its last answer
        self.seconds = 0.0  # that it has spent on its present point
        self.turns = self.turns_left = 0  # of that point
        self._slept = self._busy = 0.0

    def _listen(self, watch: Stopwatch, limit: float) -> bool:
        """Waits for more output. False once the job has ended, or the time is up."""
        while (left := limit - watch.read()) > 0:
            raise_if_stopped()
            had_ended = processes.has_ended(self.launcher)
            patience = 0 if had_ended else min(left, POLL_SECONDS)
            if select.select([self._output], [], [], patience)[0]:
                if more := os.read(self._output.fileno(), MOST_OUTPUT_KEPT):
                    self.said = self.said[-MOST_OUTPUT_KEPT:] + more
                    return True
                time.sleep(0.005)  # the output is closed, and the launcher is about to end
            if had_ended:
                break
        return False

    def ask(self, line: str, limit: float) -> bool:
        """False where no answer came before it had spent `limit` seconds on its point."""
        watch = Stopwatch()
        with suppress(BrokenPipeError):  # its exit status says more
            self._input.write(f"{line}\n".encode())
        while not (answer := ANSWER.search(self.said)):
            if not self._listen(watch, limit - self.seconds):
                break
        self.seconds += watch.read()
        if watch.was_suspended:
            raise SuspendedError
        if answer:
            self.said, self.turns_left = self.said[answer.end() :], int(answer[1])
            self._slept += float(answer[2])
            self._busy += float(answer[3])
        return answer is not None

    @property
    def is_restless(self) -> bool:
        return self._busy > MOST_BUSY_SHARE * self._slept

    @property
    def outcome(self) -> Outcome:
        has_ended = processes.has_ended(self.launcher)
        return Outcome(self.launcher.wait() if has_ended else None, self.seconds)

    def dismiss(self) -> None:
        self._input.close()

    def await_end(self, limit: float) -> Outcome:
        watch = Stopwatch()
        while self._listen(watch, limit):
            pass
        self.seconds = watch.read()
        if watch.was_suspended and self.outcome.status != 0:
            raise SuspendedError
        return self.outcome

    def close(self) -> None:
        self._input.close()
        self._output.close()


def _require_sleep(jobs: Mapping[str, LiveJob]) -> None:
    for name, job in jobs.items():
        if job.is_restless and len(jobs) > 1:
            raise SharingError(f"'{name}' keeps a CPU busy between its turns")


def _greet(name: str, job: LiveJob, limit: float) -> None:
    if not job.ask("", limit):
        raise FailedStartError(name, job, limit)


@contextmanager
def start_jobs(
    invocations: Mapping[str, Invocation], limit: float, lock: int | None = None
) -> Iterator[dict[str, LiveJob]]:
    """Gives them once all are asleep, and leaves none of their processes behind."""
    jobs: dict[str, LiveJob] = {}
    try:
        # One after another: Open MPI's launcher may give up if two start at the same moment.
        for name, invocation in invocations.items():
            jobs[name] = LiveJob(invocation, lock)
            _greet(name, jobs[name], limit)
        time.sleep(FIRST_SLEEP_SECONDS)  # so that a second greeting shows how well each sleeps
        for name, job in jobs.items():
            _greet(name, job, limit)
        _require_sleep(jobs)
        yield jobs
    finally:
        troubled = [job for job in jobs.values() if job.outcome.status != 0]
        processes.stop_launchers([job.launcher for job in troubled])
        for job in jobs.values():
            job.close()
        for mark in {job.mark for job in troubled}:
            processes.end_marked_processes(mark)


def take_turns(
    jobs: Mapping[str, LiveJob],
    arguments: Mapping[str, Sequence[str]],
    shuffler: random.Random,
    limit: float,
    limit_of_all: float = math.inf,
) -> str | None:
    """Measures one point. Stops at the first job that fails or passes a limit, and names it."""

    def ask(job: LiveJob, line: str) -> bool:
        of_others = sum(other.seconds for other in jobs.values() if other is not job)
        return job.ask(line, min(limit, limit_of_all - of_others))

    for job in jobs.values():
        job.seconds = job.turns = job.turns_left = 0
    for name, words in arguments.items():
        if not ask(jobs[name], json.dumps(list(words), ensure_ascii=False)):
            return name
        jobs[name].turns = jobs[name].turns_left
    while waiting := [name for name in arguments if jobs[name].turns_left]:
        for name in shuffler.sample(waiting, len(waiting)):
            if not ask(jobs[name], ""):
                return name
    _require_sleep(jobs)
    return None


def finish(jobs: Mapping[str, LiveJob], limit: float) -> dict[str, Outcome]:
    for job in jobs.values():
        job.dismiss()
    return {name: job.await_end(limit) for name, job in jobs.items()}
