"""Asks other programs, and learns what lines of shell do to an environment."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from matchbench.errors import InputError

ASKING_SECONDS = 120
Words = Sequence[str | Path]


def find_bash() -> str:
    return shutil.which("bash") or "/bin/bash"


def run_briefly(
    words: Words, env: Mapping[str, str], limit: float = ASKING_SECONDS
) -> subprocess.CompletedProcess[str]:
    """Never raises: a program that cannot start or does not end has a status and a message too."""
    try:
        return subprocess.run(
            words,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=limit,
        )
    except OSError as error:
        return subprocess.CompletedProcess(words, 127, "", f"{words[0]}: {error.strerror}")
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(words, 124, "", f"no end after {limit:g} s")


def ask(words: Words, env: Mapping[str, str]) -> str:
    """The command's output, or nothing where it cannot run or fails."""
    done = run_briefly(words, env)
    return done.stdout if done.returncode == 0 else ""


def quote_output(output: str, most_lines: int = 2) -> str:
    """The start of a program's complaint, as part of one line. Rules of dashes are dropped."""
    lines = [line.strip() for line in output.splitlines() if line.strip("-= ")]
    return " ".join(lines[:most_lines])[:400] or "it printed nothing"


def environment_after(steps: Sequence[str], env: Mapping[str, str], what: str) -> dict[str, str]:
    """Runs lines of bash, each of which must succeed, and returns what they exported."""
    script = "".join(f"{{ {step}\n}} >&2 || exit\n" for step in steps) + "command -p env -0"
    try:
        done = subprocess.run(
            [find_bash(), "-c", script],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=ASKING_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{what} did not finish in {ASKING_SECONDS} s") from None
    if done.returncode != 0 or not done.stdout:
        raise InputError(f"{what} failed: {done.stderr.decode(errors='replace').strip()}")
    entries = (os.fsdecode(entry).partition("=") for entry in done.stdout.split(b"\0") if entry)
    return {name: value for name, _, value in entries}
