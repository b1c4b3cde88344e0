"""Runs a long build step with its output in a log, and shows that it is alive."""

import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from matchbench.errors import say
from matchbench.files import read_text, require_room
from matchbench.shell import Words

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 5, 30
ROOM_TO_BUILD = 4 << 20


def read_last_line(log: Path) -> str:
    return read_text(log).strip().rpartition("\n")[2].strip()


def run_step(words: Words, env: Mapping[str, str], log: Path) -> int:
    started, pause = time.monotonic(), FIRST_PAUSE_SECONDS
    with (
        log.open("w") as file,
        subprocess.Popen(
            words, env=env, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.STDOUT
        ) as step,
    ):
        while True:
            try:
                status = step.wait(pause)
                break
            except subprocess.TimeoutExpired:
                say(f"  after {time.monotonic() - started:.0f} s: {read_last_line(log)[:100]}")
                pause = min(pause + FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
    if status != 0:
        require_room(log.parent, ROOM_TO_BUILD)
    return status
