"""How long advise takes on 10,000 ranks. The profiles are a real one's, copied for every rank."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from matchbench.profiling.layout import find_constant, find_structure
from measuring.launching import MPICH, PROBED, Stack, print_table, run, typical
from measuring.simulation import DRIVER, record

RANKS = 10_000
MANY_COMMUNICATORS = "-np 2 tests/traced communicators 200 1"
DEEP_QUEUE = "-np 2 tests/traced reversed 1000 1"
# The three words of mb_call_t. In a new communicator's record, the last is its identity.
CALL = np.dtype([("time", "u8"), ("kind", "u1"), ("rest", "V7"), ("last", "u8")])


def _list_identities(calls: "np.ndarray[Any, Any]") -> list[int]:
    """The positions of the records that make a communicator. Sites' names are stepped over."""
    positions, at = [], 0
    while at < len(calls):
        if calls["kind"][at] == find_constant("MB_CALL_NEW_COMMUNICATOR"):
            positions.append(at)
        if calls["kind"][at] == find_constant("MB_CALL_NEW_SITE"):
            length = int.from_bytes(calls["rest"][at].tobytes()[5:], "little")
            at += -(-length // CALL.itemsize)
        at += 1
    return positions


def _copy_trace(data: bytes, first_rank: int, folder: Path) -> None:
    """Each pair of ranks gets communicators of its own."""
    header = find_structure("mb_calls_header_t").from_buffer_copy(data)
    start = find_constant("MB_CALLS_FIRST")
    calls = np.frombuffer(data, CALL, header.count, start).copy()
    identities = _list_identities(calls)
    header.ranks = RANKS
    for header.rank in range(first_rank, RANKS, 2):
        calls["last"][identities] += np.uint64(2)
        content = bytes(header).ljust(start, b"\0") + calls.tobytes()
        (folder / f"ranks/{header.rank}.calls").write_bytes(content)


def _enlarge(folder: Path) -> None:
    document = json.loads((folder / "profile.json").read_text())
    pair, processes = document["processes"], []
    for first_rank, process in enumerate(pair):
        if process["calls"]:
            _copy_trace((folder / process["calls"]["path"]).read_bytes(), first_rank, folder)
    for rank in range(RANKS):
        calls = pair[rank % 2]["calls"]
        calls = calls and calls | {"path": f"ranks/{rank}.calls"}
        processes.append(pair[rank % 2] | {"rank": rank, "ranks": RANKS, "calls": calls})
    (folder / "profile.json").write_text(json.dumps(document | {"processes": processes}))


def _measure(stack: Stack, program: str, options: list[str], launches: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        record(stack, program, folder, *options)
        _enlarge(Path(folder))
        seconds = []
        for _ in range(launches):
            started = time.monotonic()
            output = run(stack, [*DRIVER, "advise", folder, "--json=-"])
            seconds.append(time.monotonic() - started)
        size = sum(path.stat().st_size for path in Path(folder).rglob("*"))
    advice = json.loads(output.splitlines()[0])
    return [f"{size >> 20:,}", advice["verdict"], str(len(advice["remedies"])), typical(seconds)]


def measure_speed(launches: int) -> None:
    profiles = {
        "The ob1 probe, 12 communicators": (PROBED, MANY_COMMUNICATORS, []),
        "The ob1 probe, a deep queue": (PROBED, DEEP_QUEUE, []),
        "The same with `--trace`": (PROBED, DEEP_QUEUE, ["--trace"]),
        "MPICH with `--trace`, a deep queue": (MPICH, DEEP_QUEUE, ["--trace"]),
    }
    rows = [[name, *_measure(*profile, launches)] for name, profile in profiles.items()]
    print_table(["Profile", "MiB", "Verdict", "Remedies", "`advise`, s"], rows)
