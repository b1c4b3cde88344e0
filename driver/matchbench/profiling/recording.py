"""Runs a user's command in the foreground, and gathers its profile."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import FrameType

from matchbench.errors import InputError, say
from matchbench.profiling.folder import RANKS, gather, holds_profile, save_profile
from matchbench.profiling.profile import FROM_CALLS, FROM_PROBE, Profile
from matchbench.profiling.raw import CALLS
from matchbench.profiling.setups import Setup

Runner = Callable[[Sequence[str], Mapping[str, str]], int]
FORWARDED = [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2]


def _is_on_terminal() -> bool:
    try:
        with Path("/dev/tty").open() as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def run_in_foreground(words: Sequence[str], env: Mapping[str, str]) -> int:
    """With our streams and signals. Returns the status as a shell would give it."""
    child = subprocess.Popen(words, env=env, close_fds=False)

    def forward(number: int, _: FrameType | None) -> None:
        # A terminal has sent the child its own, and a second one makes mpirun leave ranks behind.
        if number != signal.SIGINT or not _is_on_terminal():
            os.kill(child.pid, number)

    handlers = {number: signal.signal(number, forward) for number in FORWARDED}
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)  # its id stays ours until the wait
    for number, handler in handlers.items():
        signal.signal(number, handler)
    status = child.wait()
    return status if status >= 0 else 128 - status


def refuse_used_folder(folder: Path) -> None:
    if holds_profile(folder) or any(any((folder / name).glob("*")) for name in (RANKS, CALLS)):
        raise InputError(f"{folder} already holds a profile; name another folder, or remove it")


def record(
    words: Sequence[str],
    setup: Setup,
    folder: Path,
    engine: str,
    trace_bytes: int,
    run: Runner = run_in_foreground,
) -> Profile:
    ranks = folder.resolve() / RANKS
    ranks.mkdir(parents=True, exist_ok=True)
    for its_folder in setup.list_folders(ranks).values():
        its_folder.mkdir(exist_ok=True)
    profile = Profile(
        command=list(words),
        directory=str(Path.cwd()),
        mpicc=setup.stack.mpicc,
        library=setup.stack.version,
        source=FROM_PROBE if setup.probe else FROM_CALLS,
        why_no_probe=setup.why_no_probe,
        engine=engine,
        status=None,
        processes=[],
        probe_kind=setup.probe.name if setup.probe else "",
    )
    # First, so that the folder can be read even if this process is killed with the job.
    save_profile(folder, profile)
    status = run(*setup.prepare(words, ranks, engine, trace_bytes))
    profile = replace(profile, status=status)
    try:
        profile = gather(profile, folder)
        save_profile(folder, profile)
    except (OSError, InputError) as error:
        say(f"cannot gather the profile, but the ranks' own files are kept: {error}")
    return profile
