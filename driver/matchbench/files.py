"""Reading text as people save it, and writing and locking files safely."""

import errno
import fcntl
import getpass
import logging
import os
import re
import shlex
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from matchbench.errors import InputError, say

PACKAGE = Path(__file__).resolve().parent
# Tried in this order after a byte-order mark. The last takes any bytes, so nothing is guessed.
ENCODINGS = ["utf-8", "cp1252", "latin-1"]
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of every empty file


def find_suite() -> Path:
    """The C sources and the studies: inside an installed package, or around a checkout's."""
    return PACKAGE / "suite" if (PACKAGE / "suite").is_dir() else PACKAGE.parents[1]


def list_bundled() -> dict[str, Path]:
    """The studies that come with the suite, by name."""
    return {path.stem: path for path in sorted((find_suite() / "studies").glob("*.toml"))}


def read_data_lines(name: str) -> list[str]:
    """One of the tables in data/, without its comments and blank lines."""
    lines = (find_suite() / "data" / name).read_text(encoding="utf-8").splitlines()
    return [line.strip() for line in lines if line.strip() and not line.startswith("#")]


def decode_text(data: bytes) -> str:
    """Without byte-order marks or colour codes, and with plain newlines."""
    from bs4 import UnicodeDammit  # slow to import, and --help reads no file

    text = UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup or ""
    # Files that were joined together have a byte-order mark in the middle.
    text = COLOUR_CODE.sub("", text).replace("\ufeff", "")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes())


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write, unlike a failed open, does not say which file it was."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and not isinstance(error, BrokenPipeError):
            error.filename = str(path)
        raise


def write_atomically(path: Path, text: str) -> None:
    """A reader sees the old file or the whole new one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with naming(path), partial.open("w", encoding="utf-8", errors="replace") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_room(folder: Path, size: int) -> None:
    """Tells a full disk from a fault of the program that failed there. Writing finds quotas too."""
    trial = folder / f".room.{os.getpid()}"
    try:
        with naming(folder), trial.open("wb") as file:
            file.write(os.urandom(size))  # random, so that no file system can compress it
            file.flush()
            os.fsync(file.fileno())
    finally:
        trial.unlink(missing_ok=True)


def _sign(lock: TextIO) -> None:
    command = shlex.join(["matchbench", *sys.argv[1:]])[:200]
    with suppress(OSError, KeyError):  # the lock holds even if it cannot say who has it
        holder = f"process {os.getpid()} of {getpass.getuser()} on {socket.gethostname()}"
        os.ftruncate(lock.fileno(), 0)
        os.write(lock.fileno(), os.fsencode(f"{holder} ({command})"))


def _has_died_here(holder: str) -> bool:
    signed = re.match(r"process (\d+) of \S+ on (\S+)", holder)
    if signed is None or signed[2] != socket.gethostname():
        return False
    return not Path("/proc", signed[1]).exists()


@contextmanager
def locked(
    folder: Path, patience: float, end_orphans: Callable[[], None] | None = None
) -> Iterator[int]:
    """Holds the folder's lock, as does any child that inherits the descriptor.

    `end_orphans` is called once if patience runs out, where only a dead holder's children keep it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / ".lock"
    with path.open("a") as file:
        deadline, has_spoken = time.monotonic() + patience, False
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except OSError as error:
                if error.errno not in (errno.EAGAIN, errno.EACCES):
                    say(f"cannot lock {folder} on this file system; run only one job there")
                    break
            holder = read_text(path) or "another process"
            if time.monotonic() > deadline and end_orphans and _has_died_here(holder):
                end_orphans()
                end_orphans = None
                continue
            if time.monotonic() > deadline:
                raise InputError(f"another matchbench is using {folder}: {holder}")
            if not has_spoken:
                say(f"waiting for {holder}, which holds {folder}")
                has_spoken = True
            time.sleep(0.1)
        _sign(file)
        yield file.fileno()


def read_assignments(path: Path) -> list[tuple[str, str]]:
    """The NAME = VALUE lines of a library's parameter file, if there is one."""
    lines = read_text(path).splitlines() if os.path.isfile(path) else []  # noqa: PTH113
    parts = (line.partition("#")[0].partition("=") for line in lines)
    return [(name.strip(), value.strip()) for name, _, value in parts if name.strip()]
