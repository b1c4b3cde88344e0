"""Files for other programs, where - stands for standard output."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from matchbench.files import naming


@contextmanager
def open_output(path: Path) -> Iterator[TextIO]:
    """A file's format says that it is UTF-8, whatever the terminal's encoding is."""
    if str(path) != "-":
        with naming(path), path.open("w", newline="", encoding="utf-8", errors="replace") as file:
            yield file
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    yield sys.stdout


def write_document(path: Path, text: str) -> None:
    with open_output(path) as file:
        file.write(text)
