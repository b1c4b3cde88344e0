"""The files and programs that a command or a setting names, wherever in its words they stand."""

import functools
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

# As in --input=FILE, A=FILE,FILE and sh -c 'app <FILE'.
SEPARATORS = re.compile(r"""[\s=,:;<>|&()'"]+""")
Stamps = dict[Path, int]
DIGEST = "sha256:"
LARGEST_FILE_READ = 256 << 20  # a larger one goes by its size and date


def digest(value: Any) -> str:
    return DIGEST + hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


@functools.cache
def digest_file(path: Path) -> str:
    if not os.access(path, os.R_OK):
        return "unreadable"
    if (status := path.stat()).st_size > LARGEST_FILE_READ:
        return digest([status.st_size, status.st_mtime_ns])
    with path.open("rb") as file:
        return DIGEST + hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _list_names(words: Iterable[str]) -> Iterator[str]:
    for word in words:
        yield from filter(None, [word, word.partition("=")[2], *SEPARATORS.split(word)])


def list_named_files(words: Iterable[str], directory: str = ".") -> list[Path]:
    paths = (Path(directory, name).absolute() for name in _list_names(words))
    # Path.is_file would raise for a word that is too long to be a name.
    return list(dict.fromkeys(filter(os.path.isfile, paths)))


def list_named_programs(words: Iterable[str], directory: str, env: Mapping[str, str]) -> list[Path]:
    """Of every word, because the application may follow a wrapper such as env or numactl."""
    names = (str(Path(directory, name)) if "/" in name else name for name in _list_names(words))
    found = (shutil.which(name, path=env.get("PATH")) for name in names)
    return list(dict.fromkeys(Path(path).absolute() for path in found if path))


def take_stamps(paths: Iterable[Path]) -> Stamps:
    """They change whenever a file is written."""
    return {path: path.stat().st_mtime_ns for path in paths}
