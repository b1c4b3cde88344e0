"""Runs one launch with a time limit, and leaves none of its processes behind."""

import contextlib
import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from matchbench.stacks.stopping import raise_if_stopped
from matchbench.stacks.stopwatch import Stopwatch

# Every process of a launch inherits this, so even one that has lost its parent can be found.
MARK = "MATCHBENCH_LAUNCH"
GRACE_SECONDS = 5
PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl
Launch = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None after the time limit
    seconds: float
    was_suspended: bool = False  # the driver was, so the time is not to be trusted


def _end_with_driver() -> None:
    _prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def end_marked_processes(mark: str) -> None:
    marked = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(MARK) == mark:
                process.kill()
                marked.append(process)
    psutil.wait_procs(marked, timeout=GRACE_SECONDS)


def has_ended(launcher: Launch) -> bool:
    """Not Popen.poll: a stop signal inside it can leave its lock held, and the clean-up hangs."""
    if launcher.returncode is not None:
        return True
    return os.waitid(os.P_PID, launcher.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def stop_launchers(launchers: Sequence[Launch]) -> None:
    """Gently at first, because only a launcher can reach the ranks on other hosts."""
    for launcher in launchers:
        launcher.terminate()
    for launcher in launchers:
        with contextlib.suppress(subprocess.TimeoutExpired):
            launcher.wait(GRACE_SECONDS)
        launcher.kill()
        launcher.wait()


def start_launcher(
    words: Sequence[str],
    env: Mapping[str, str],
    cwd: str | None,
    streams: tuple[int, int],
    lock: int | None,
) -> Launch:
    """The launcher holds `lock`, so a resumed run waits until a killed run's launch has ended."""
    return subprocess.Popen(
        words,
        env=env,
        cwd=cwd,
        stdin=streams[0],
        stdout=streams[1],
        stderr=subprocess.STDOUT,
        bufsize=0,
        pass_fds=[] if lock is None else [lock],
        start_new_session=True,
        preexec_fn=_end_with_driver,
    )


def run_launch(
    words: Sequence[str],
    env: Mapping[str, str],
    cwd: str | None,
    log: Path,
    limit: float,
    lock: int | None = None,
) -> Outcome:
    started = time.monotonic()
    with log.open("wb") as file:
        launcher = start_launcher(words, env, cwd, (subprocess.DEVNULL, file.fileno()), lock)
    status, starting, watch = None, time.monotonic() - started, Stopwatch()
    try:
        # Popen.wait polls in steps of up to 50 ms, which would show in a command's wall time.
        while status is None and starting + watch.read() < limit:
            raise_if_stopped()
            time.sleep(0.005)
            status = launcher.wait() if has_ended(launcher) else None
        return Outcome(status, starting + watch.read(), watch.was_suspended)
    finally:
        if status is None:
            stop_launchers([launcher])
        if status != 0:
            end_marked_processes(env[MARK])
