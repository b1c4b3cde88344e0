"""Reading text as people save it, and writing and locking files safely."""

import codecs
import errno
import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matchbench.errors import InputError, say

PACKAGE = Path(__file__).resolve().parent


def find_suite() -> Path:
    """The C sources and the studies: inside an installed package, or around a checkout's."""
    return PACKAGE / "suite" if (PACKAGE / "suite").is_dir() else PACKAGE.parents[1]


def read_text(path: Path) -> str:
    """Without byte-order marks or colour codes, and with plain newlines."""
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    text = re.sub(r"\x1b\[[0-9;]*m", "", text)
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")


def write_atomically(path: Path, text: str) -> None:
    """A reader sees the old file or the whole new one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with partial.open("w", encoding="utf-8", errors="replace") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


@contextmanager
def locked(folder: Path, patience: float) -> Iterator[int]:
    """Holds the folder's lock, as does any child that inherits the descriptor."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("a") as file:
        deadline = time.monotonic() + patience
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except OSError as error:
                if error.errno not in (errno.EAGAIN, errno.EACCES):
                    say(f"cannot lock {folder} on this file system; run only one job there")
                    break
                if time.monotonic() > deadline:
                    raise InputError(f"another matchbench is using {folder}") from None
                time.sleep(0.1)
        yield file.fileno()
