"""Runs a user's command in the foreground, and gathers its profile."""

import functools
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import IO

from matchbench.errors import InputError, say
from matchbench.profiling import relay
from matchbench.profiling.folder import OUTPUT, RANKS, gather, holds_profile, save_profile
from matchbench.profiling.output import make_pattern
from matchbench.profiling.profile import FROM_CALLS, FROM_PROBE, Profile
from matchbench.profiling.raw import CALLS
from matchbench.profiling.setups import Setup

Runner = Callable[[Sequence[str], Mapping[str, str]], int]
RELAY_PATIENCE = 2  # seconds
FORWARDED = [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2]


def _is_on_terminal() -> bool:
    try:
        with Path("/dev/tty").open() as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


@contextmanager
def _relay_output(kept: Path) -> Iterator[list[IO[bytes] | None]]:
    """The job's output and error streams. A terminal is left alone, since programs act on that."""
    relays: dict[tuple[int, int], subprocess.Popen[bytes]] = {}  # streams to one file share one
    streams: list[IO[bytes] | None] = []
    for stream in (1, 2):
        file = os.fstat(stream).st_dev, os.fstat(stream).st_ino
        if not os.isatty(stream) and file not in relays:
            words = [sys.executable, "-I", "-S", relay.__file__, str(kept), make_pattern()]
            relays[file] = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=stream)
        streams.append(relays[file].stdin if file in relays else None)
    try:
        yield streams
    finally:
        for process in relays.values():
            with suppress(subprocess.TimeoutExpired):  # the job has left a process behind
                process.communicate(timeout=RELAY_PATIENCE)


def run_in_foreground(words: Sequence[str], env: Mapping[str, str], kept: Path) -> int:
    """With our streams and signals. Returns the status as a shell would give it."""
    with _relay_output(kept) as (output, errors):
        return _wait(
            subprocess.Popen(words, env=env, close_fds=False, stdout=output, stderr=errors)
        )


def _wait(child: subprocess.Popen[bytes]) -> int:
    def forward(number: int, _: FrameType | None) -> None:
        # A terminal has sent the child its own, and a second one makes mpirun leave ranks behind.
        if number != signal.SIGINT or not _is_on_terminal():
            os.kill(child.pid, number)

    handlers = {number: signal.signal(number, forward) for number in FORWARDED}
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)  # its id stays ours until the wait
    for number, handler in handlers.items():
        # None stands for a handler that Python did not set, such as a preloaded UCX's.
        signal.signal(number, signal.SIG_DFL if handler is None else handler)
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
    run: Runner | None = None,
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
    run = run or functools.partial(run_in_foreground, kept=folder.resolve() / OUTPUT)
    status = run(*setup.prepare(words, ranks, engine, trace_bytes))
    profile = replace(profile, status=status)
    try:
        profile = gather(profile, folder)
        save_profile(folder, profile)
    except (OSError, InputError) as error:
        say(f"cannot gather the profile, but the ranks' own files are kept: {error}")
    return profile
