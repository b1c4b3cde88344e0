"""Gets the text of a file that may hold results, without loading a huge one that holds none."""

import importlib
import re
from collections.abc import Iterator
from pathlib import Path

from matchbench.errors import InputError
from matchbench.files import decode_text

MAX_FILE_BYTES = 1 << 30
CHUNK_BYTES, LONGEST_SIGN = 1 << 20, 256
BLANK_PAGE = bytes(4096)  # which a core file has, and no text
# The standard library's module for each ending. Some Pythons are built without one of them.
UNPACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
ARCHIVES = {".tar", ".tgz", ".tbz2", ".txz", ".zip", ".7z", ".zst", ".lz4", ".z"}
# Every format has one of these, in lower case and without blanks or the zero bytes of UTF-16.
SIGNS_OF_RESULTS = [
    re.compile(sign)
    for sign in (
        rb'"record":',
        rb"#osu[!-~]{1,200}test",
        rb"#benchmarking",
        rb"jobsize:",
        rb"msgsizeiterations",
    )
]
# The line of SMB's -o has no words, and is looked for with its blanks.
SMB_LINE = re.compile(rb"\n(?:\d{1,18}[ \t]{1,9}){7,10}\d{1,99}\.\d\d ")


class UnreadableError(Exception):
    """The file may hold results that cannot be got at."""


def find_plain_name(path: Path) -> Path:
    """In lower case, and as it would be once it is unpacked."""
    name = Path(path.name.lower())
    return name.with_suffix("") if name.suffix in UNPACKERS else name


def _read_chunks(path: Path) -> Iterator[bytes]:
    size = 0
    try:
        unpacker = importlib.import_module(UNPACKERS.get(path.suffix.lower(), "io"))
        with unpacker.open(path, "rb") as file:
            while size <= MAX_FILE_BYTES and (chunk := file.read(CHUNK_BYTES)):
                size += len(chunk)
                yield chunk
    except Exception as error:  # each unpacker has errors of its own
        raise UnreadableError(f"cannot be read: {error}") from None
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path}: a result file holds at most 1 GiB, once it is unpacked")


def _has_sign_of_results(text: bytes) -> bool:
    packed = text.translate(None, b" \t")
    return bool(SMB_LINE.search(text)) or any(sign.search(packed) for sign in SIGNS_OF_RESULTS)


def _is_worth_loading(path: Path) -> bool:
    """A small file always is. A large one is searched piece by piece for a sign of results."""
    size, overlap, has_sign, is_binary = 0, b"\n", False, False
    for chunk in _read_chunks(path):
        size += len(chunk)
        is_binary = is_binary or BLANK_PAGE in chunk
        if not has_sign:
            text = overlap + chunk.translate(None, b"\0").lower()
            has_sign, overlap = _has_sign_of_results(text), text[-LONGEST_SIGN:]
    if size >= CHUNK_BYTES and has_sign and is_binary:
        raise UnreadableError("mentions results, but is binary or damaged; move it away")
    return size < CHUNK_BYTES or has_sign


def read_log_file(path: Path) -> str | None:
    """None for a large file in which nothing looks like a result."""
    if find_plain_name(path).suffix in ARCHIVES:
        raise UnreadableError("is an archive; unpack it, or move it away")
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path}: a result file holds at most 1 GiB")
    is_small = size < CHUNK_BYTES and path.suffix.lower() not in UNPACKERS
    if not is_small and not _is_worth_loading(path):
        return None
    return decode_text(b"".join(_read_chunks(path)))
