"""Reads the files that profiled processes map. src/probe/store.h has their layout."""

import struct
from pathlib import Path

from matchbench.errors import InputError
from matchbench.profiling.model import BINS, OUTCOMES, Communicator, Process, Searches

MAGIC, VERSION, BLOCK = b"MBPROFIL", 1, 2048
HEADER = struct.Struct("=8s7Q16s80s")
ROW = struct.Struct(f"={13 + BINS + len(OUTCOMES) * (3 + BINS)}Q16s64s160s")
TRACE_HEADER = struct.Struct("=8sII")
TRACE_STATES = ["partial", "complete", "capped", "disk-full", "revoked"]


def _decode(text: bytes) -> str:
    return text.partition(b"\0")[0].decode(errors="replace")


def _read_row(data: bytes, offset: int, from_probe: bool) -> Communicator:
    *numbers, engine, name, origin = ROW.unpack_from(data, offset)
    identity, size, uses, receives, probes, cancels, any_source, any_tag = numbers[:8]
    posted, unexpected, total_bytes = numbers[10:13]
    searches = {}
    for position, outcome in enumerate(OUTCOMES if from_probe else []):
        items, deepest, time_ns, *depths = numbers[13 + BINS + position * (3 + BINS) :][: 3 + BINS]
        searches[outcome] = Searches(items, deepest, time_ns, depths)
    return Communicator(
        id=identity,
        size=size,
        name=_decode(name),
        origin=_decode(origin),
        engine=_decode(engine),
        communicators=uses,
        receives=receives,
        probes=probes,
        cancels=cancels if from_probe else None,
        any_source=any_source,
        any_tag=any_tag,
        longest_posted=posted if from_probe else None,
        longest_unexpected=unexpected if from_probe else None,
        most_open_receives=None if from_probe else posted,
        bytes=total_bytes,
        sizes=numbers[13 : 13 + BINS],
        searches=searches,
    )


def _read_trace_state(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        start = file.read(TRACE_HEADER.size)
    if len(start) < TRACE_HEADER.size:
        return "disk-full"
    return dict(enumerate(TRACE_STATES)).get(TRACE_HEADER.unpack(start)[2], "damaged")


def _read_process(path: Path, data: bytes) -> Process:
    if len(data) < BLOCK or not data.startswith(MAGIC):
        raise InputError(f"{path} is cut off, or is not a matchbench profile")
    _, version, rank, ranks, ns, finished, rows, left_out, source, host = HEADER.unpack_from(data)
    if version != VERSION or len(data) < (rows + 1) * BLOCK:
        raise InputError(f"{path} is cut off, or comes from a later matchbench")
    trace = path.with_suffix(".trace")
    return Process(
        rank=rank,
        ranks=ranks,
        host=_decode(host),
        seconds=ns / 1e9,
        finished=bool(finished),
        trace=f"{path.parent.name}/{trace.name}" if trace.exists() and trace.stat().st_size else "",
        trace_state=_read_trace_state(trace),
        communicators_left_out=left_out,
        communicators=[
            _read_row(data, (row + 1) * BLOCK, _decode(source) == "probe") for row in range(rows)
        ],
    )


def read_processes(folder: Path) -> list[Process]:
    """Without those that got no disk space, or were killed before their first store."""
    files = ((path, path.read_bytes()) for path in sorted(folder.glob("*.counts")))
    processes = [_read_process(path, data) for path, data in files if any(data[: len(MAGIC)])]
    return sorted(processes, key=lambda process: process.rank)
