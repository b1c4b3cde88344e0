"""Reads the files that profiled processes map, by the layout in src/probe/store.h."""

import ctypes
from dataclasses import replace
from pathlib import Path
from typing import Any

from matchbench.errors import InputError
from matchbench.profiling.layout import find_constant, find_structure
from matchbench.profiling.profile import (
    OUTCOMES,
    CallTrace,
    Communicator,
    Process,
    Searches,
    Sharing,
    Timing,
    add_histograms,
)
from matchbench.profiling.times import LEVELS, Array, Times

CALLS = "calls"  # the PMPI library's folder where a probe has its own, beside that one


def _decode(text: bytes) -> str:
    return text.decode(errors="replace")


def _read_row(data: bytes, offset: int, from_probe: bool) -> Communicator:
    row = find_structure("mb_profile_row_t").from_buffer_copy(data, offset)
    posted = row.longest[find_constant("MB_QUEUE_POSTED")]
    unexpected = row.longest[find_constant("MB_QUEUE_UNEXPECTED")]
    searches = {
        outcome: Searches(counts.items, counts.max_depth, counts.time_ns, list(counts.depths.bins))
        for outcome, counts in zip(OUTCOMES, row.searches, strict=True)
    }
    return Communicator(
        id=row.id,
        size=row.size,
        name=_decode(row.name),
        origin=_decode(row.origin),
        engine=_decode(row.engine),
        communicators=row.communicators,
        receives=row.receives,
        probes=row.probes,
        cancels=row.cancels if from_probe else None,
        any_source=row.any_source,
        any_tag=row.any_tag,
        longest_posted=posted if from_probe else None,
        longest_unexpected=unexpected if from_probe else None,
        most_open_receives=None if from_probe else posted,
        bytes=row.bytes,
        sizes=list(row.sizes.bins),
        searches=searches if from_probe else {},
    )


def _read_header(path: Path, structure: str) -> ctypes.Structure | None:
    """None where the disk had no room for it."""
    header = find_structure(structure)()
    with path.open("rb") as file:
        return header if file.readinto(header) == ctypes.sizeof(header) else None


def _name_state(header: ctypes.Structure | None) -> str:
    if header is None:
        return "disk-full"
    names: list[str] = find_constant("MB_TRACE_STATE_NAMES")
    state: int = header.state
    return names[state] if state < len(names) else "damaged"


def _read_trace_state(path: Path) -> str:
    return _name_state(_read_header(path, "mb_trace_header_t")) if path.exists() else ""


def _read_call_trace(path: Path) -> CallTrace | None:
    header = _read_header(path, "mb_calls_header_t") if path.exists() else None
    if header is None or not header.ranks:
        return None
    return CallTrace(
        path=f"{path.parent.name}/{path.name}",
        state=_name_state(header),
        job=f"{header.job:016x}",
        pml=_decode(header.pml),
        seconds=max(header.ended_ns - header.started_ns, 0) / 1e9,
        mpi_seconds=header.in_mpi_ns / 1e9,
        unseen=header.unseen,
        clock_error_seconds=max(header.at_start.error_ns, header.at_end.error_ns) / 1e9,
    )


def _read_process(path: Path, data: bytes) -> Process:
    block = find_constant("MB_PROFILE_BLOCK")
    if len(data) < block or not data.startswith(find_constant("MB_PROFILE_MAGIC").encode()):
        raise InputError(f"{path} is cut off, or is not a matchbench profile")
    header = find_structure("mb_profile_header_t").from_buffer_copy(data)
    is_whole = len(data) >= (header.rows + 1) * block
    if header.version != find_constant("MB_PROFILE_VERSION") or not is_whole:
        raise InputError(f"{path} is cut off, or comes from a later matchbench")
    from_probe = header.source == b"probe"
    trace = path.with_suffix(".trace")
    process = Process(
        rank=header.rank,
        ranks=header.ranks,
        host=_decode(header.host),
        seconds=header.elapsed_ns / 1e9,
        finished=bool(header.has_finished),
        trace=f"{path.parent.name}/{trace.name}" if trace.exists() and trace.stat().st_size else "",
        trace_state=_read_trace_state(trace),
        communicators_left_out=header.communicators_left_out,
        communicators=[
            _read_row(data, (row + 1) * block, from_probe) for row in range(header.rows)
        ],
        calls=_read_call_trace(path.with_suffix(".calls")),
    )
    if not process.is_plausible:
        raise InputError(f"{path} is damaged: its counts cannot be those of any run")
    return process


def _agree_on_labels(processes: list[Process]) -> list[Process]:
    """Ranks can make one communicator from different lines, and only some may give it a name."""
    shared = 1 << find_constant("MB_SHARED_ID_BIT")
    rows = [row for process in processes for row in process.communicators]
    next_id = 1 + max((row.id for row in rows if row.id < shared), default=-1)
    labels: dict[int, dict[str, Any]] = {}
    for row in (row for row in rows if row.id >= shared):
        label = labels.setdefault(row.id, {"id": next_id + len(labels), "origin": row.origin})
        label["name"] = label.get("name") or row.name

    def relabel(row: Communicator) -> Communicator:
        return replace(row, **labels[row.id]) if row.id in labels else row

    return [replace(p, communicators=list(map(relabel, p.communicators))) for p in processes]


def _add_uses(row: Communicator, uses: Array) -> Communicator:
    """Each thread has counted its own calls."""
    names = ["receives", "probes", "any_source", "any_tag", "most_open_receives", "bytes"]
    sums: dict[str, Any] = {name: sum(uses[name].tolist()) for name in names}
    return replace(row, **sums, sizes=add_histograms(uses["sizes"]["bins"].tolist()))


def _add_times(process: Process, path: Path) -> Process:
    if not path.exists():
        return process
    times = Times([path])
    (header,), (_, uses) = times.headers, times.read("use")
    rows, sharing = [], []
    for number, row in enumerate(process.communicators):
        own = uses[uses["row"] == number]
        rows.append(_add_uses(row, own))
        if header["threads"] > 1 and len(own):
            samples = (int(own[name].sum()) for name in ("samples", "shared_samples"))
            sharing.append(Sharing(row.label, len(own), *samples))
    timing = Timing(
        path=f"{path.parent.name}/{path.name}",
        seconds=process.seconds,
        finished=process.finished,
        pml=_decode(header["pml"]),
        level_asked=LEVELS[header["level_asked"]],
        level_given=LEVELS[header["level_given"]],
        threads=int(header["threads"]),
        peak_resident_bytes=int(header["peak_resident_bytes"]),
        sharing=sharing,
    )
    return replace(process, communicators=rows, timing=timing)


def read_by_name(folder: Path) -> dict[str, Process]:
    """By the name of its files, and in the order of the ranks.

    It leaves out those that got no disk space, or were killed before their first store.
    """
    magic_size = len(find_constant("MB_PROFILE_MAGIC"))
    files = ((path, path.read_bytes()) for path in sorted(folder.glob("*.counts")))
    found = {path: _read_process(path, data) for path, data in files if any(data[:magic_size])}
    paths = sorted(found, key=lambda path: found[path].rank)
    processes = _agree_on_labels([found[path] for path in paths])
    return {
        path.stem: _add_times(process, path.with_suffix(".times"))
        for path, process in zip(paths, processes, strict=True)
    }


def read_processes(folder: Path) -> list[Process]:
    return list(read_by_name(folder).values())
