"""Reads the times and samples of all processes at once, by src/probe/pmpi/times_format.h."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from matchbench.errors import InputError
from matchbench.profiling.layout import find_constant, find_dtype

CHUNK: int = find_constant("MB_TIMES_CHUNK")
LEVELS: list[str] = find_constant("MB_THREAD_LEVEL_NAMES")
KINDS = ["thread", "site", "sample", "use", "traffic", "path", "request", "group", "card"]
LONGEST_TICK_NS = 10**9
Array = NDArray[Any]


def _read_file(path: Path) -> tuple[bytes, bytes]:
    """Its header and its chunks."""
    header_type = find_dtype("mb_times_header_t")
    with path.open("rb") as file:
        start = file.read(CHUNK)
        if len(start) < CHUNK or not start.startswith(find_constant("MB_TIMES_MAGIC").encode()):
            raise InputError(f"{path} is cut off, or does not hold a rank's times")
        (header,) = np.frombuffer(start, header_type, 1)
        if header["version"] != find_constant("MB_TIMES_VERSION"):
            raise InputError(f"{path} is damaged, or comes from a later matchbench")
        size = int(header["chunks"]) * CHUNK
        if CHUNK + size > os.fstat(file.fileno()).st_size:
            raise InputError(f"{path} is cut off")
        return start[: header_type.itemsize], file.read(size)


class Times:
    """Each kind of record comes as one array, with the position of each record's file."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        began = time.monotonic()
        headers, bodies = zip(*map(_read_file, paths), strict=True)
        self.reading_seconds = time.monotonic() - began
        self.headers: Array = np.frombuffer(b"".join(headers), find_dtype("mb_times_header_t"))
        self._chunks = np.frombuffer(b"".join(bodies), np.uint8).reshape(-1, CHUNK)
        self._owners = np.repeat(np.arange(len(paths)), self.headers["chunks"].astype(int))
        label_type = find_dtype("mb_chunk_t")
        self._labels = self._chunks[:, : label_type.itemsize].copy().view(label_type)[:, 0]
        self.refuse(self._owners[self._labels["kind"] >= len(KINDS)])
        ticks = self.headers["tick_ns"]
        levels = np.maximum(self.headers["level_asked"], self.headers["level_given"])
        self.refuse(np.flatnonzero((ticks > LONGEST_TICK_NS) | (levels >= len(LEVELS))))

    def refuse(self, owners: Array) -> None:
        """Raises if any are given."""
        if len(owners):
            raise InputError(f"{self.paths[owners[0]]} is damaged")

    def list_owners_of_empty_chunks(self) -> Array:
        """Only a process that was killed can leave one."""
        owners: Array = self._owners[self._labels["count"] == 0]
        return owners

    def read(self, kind: str) -> tuple[Array, Array]:
        record_type, start = find_dtype(f"mb_{kind}_record_t"), self._labels.dtype.itemsize
        room = (CHUNK - start) // record_type.itemsize
        chosen = np.flatnonzero(self._labels["kind"] == find_constant(f"MB_RECORD_{kind.upper()}"))
        counts = self._labels["count"][chosen]
        self.refuse(self._owners[chosen[counts > room]])
        slots = self._chunks[chosen, start : start + room * record_type.itemsize].view(record_type)
        is_used = np.arange(room) < counts[:, None]
        return np.repeat(self._owners[chosen], counts), slots[is_used]

    def name_files(self) -> dict[int, str]:
        """The path of each build that a site or a sample lies in."""
        _, pieces = self.read("path")
        # Where two hosts keep one build in different places, the first one's pieces are taken.
        _, firsts = np.unique(pieces["file"] + pieces["position"], return_index=True)
        paths: dict[int, bytes] = {}
        for file, _, text in sorted(pieces[firsts].tolist()):
            paths[file] = paths.get(file, b"") + text
        return {file: os.fsdecode(path) for file, path in paths.items()}
