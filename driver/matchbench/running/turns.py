"""Jobs that are alive together, of which one measures while the others sleep.

Turns are milliseconds apart, so the jobs share the machine's drift, which separate launches do not.
The other end of this conversation is src/harness/turns.c.
"""

import json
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
    """A launcher gave up, as Open MPI's now and then does when two start at the same moment."""


class CrashAtStartError(SharingError):
    """That is the MPI's own failure, which running apart would only hide."""

    def __init__(self, variant: str, job: "LiveJob") -> None:
        super().__init__(f"'{variant}' crashed as it started")
        self.variant, self.job = variant, job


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

    def _listen(self, deadline: float) -> bool:
        """Waits for more output. False once the job has ended, or the time is up."""
        while (left := deadline - time.monotonic()) > 0:
            raise_if_stopped()
            had_ended = processes.has_ended(self.launcher)
            if select.select([self._output], [], [], 0 if had_ended else min(left, POLL_SECONDS))[
                0
            ]:
                if more := os.read(self._output.fileno(), MOST_OUTPUT_KEPT):
                    self.said = self.said[-MOST_OUTPUT_KEPT:] + more
                    return True
                time.sleep(0.005)  # the output is closed, and the launcher is about to end
            if had_ended:
                break
        return False

    def ask(self, line: str, limit: float) -> bool:
        """False where no answer came before it had spent `limit` seconds on its point."""
        started = time.monotonic()
        with suppress(BrokenPipeError):  # its exit status says more
            self._input.write(f"{line}\n".encode())
        while not (answer := ANSWER.search(self.said)):
            if not self._listen(started + limit - self.seconds):
                break
        self.seconds += time.monotonic() - started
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
        started = time.monotonic()
        while self._listen(started + limit):
            pass
        self.seconds = time.monotonic() - started
        return self.outcome

    def close(self) -> None:
        self._input.close()
        self._output.close()


def _require_sleep(jobs: Mapping[str, LiveJob]) -> None:
    for name, job in jobs.items():
        if job.is_restless and len(jobs) > 1:
            raise SharingError(f"'{name}' keeps a CPU busy between its turns")


def _await_start(jobs: Mapping[str, LiveJob], limit: float) -> None:
    """The second greeting, after a pause, shows how well each job sleeps."""
    for pause in (0, FIRST_SLEEP_SECONDS):
        time.sleep(pause)
        for name, job in jobs.items():
            if not job.ask("", limit):
                status = job.outcome.status
                # Launchers pass a signal on as its number, or as 128 more.
                if abs(status or 0) % 128 in CRASH_SIGNALS:
                    raise CrashAtStartError(name, job)
                how = f"for {limit:.0f} s" if status is None else f"and ended with status {status}"
                kind = FailedStartError if status else SharingError
                raise kind(f"'{name}' gave no answer {how}")
    _require_sleep(jobs)


@contextmanager
def start_jobs(
    invocations: Mapping[str, Invocation], limit: float, lock: int | None = None
) -> Iterator[dict[str, LiveJob]]:
    """Gives them once all are asleep, and leaves none of their processes behind."""
    jobs: dict[str, LiveJob] = {}
    try:
        for name, invocation in invocations.items():
            jobs[name] = LiveJob(invocation, lock)
        _await_start(jobs, limit)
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
) -> str | None:
    """Measures one point. Stops at the first job that fails or passes the limit, and names it."""
    for name, words in arguments.items():
        job = jobs[name]
        job.seconds = job.turns = job.turns_left = 0
        if not job.ask(json.dumps(list(words), ensure_ascii=False), limit):
            return name
        job.turns = job.turns_left
    while waiting := [name for name in arguments if jobs[name].turns_left]:
        for name in shuffler.sample(waiting, len(waiting)):
            if not jobs[name].ask("", limit):
                return name
    _require_sleep(jobs)
    return None


def finish(jobs: Mapping[str, LiveJob], limit: float) -> dict[str, Outcome]:
    for job in jobs.values():
        job.dismiss()
    return {name: job.await_end(limit) for name, job in jobs.items()}
