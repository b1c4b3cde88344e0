"""How long advise takes on 10,000 ranks. The profiles are a real one's, copied for every rank."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

# No command writes a trace, so copying one takes the driver's knowledge of its layout.
from matchbench.profiling.layout import find_constant, find_dtype, find_structure
from matchbench.profiling.times import KINDS
from measuring.common import MeasurementError, time_matchbench

RANKS, RANKS_ON_A_HOST = 10_000, 64
PEER_FIELDS = {
    "traffic": [["target"]],
    "request": [["peer"]],
    "thread": [["sending", "peer"], ["receiving", "peer"]],
}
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


def _copy_times(original: Path, first_rank: int, copy: Path) -> None:
    """For the pair of ranks from that one on, which talk only to each other."""
    data, size = bytearray(original.read_bytes()), find_constant("MB_TIMES_CHUNK")
    for start in range(size, len(data), size):
        kind, count = np.frombuffer(data, np.uint32, 2, start)
        records = np.frombuffer(data, find_dtype(f"mb_{KINDS[kind]}_record_t"), count, start + 8)
        for path in PEER_FIELDS.get(KINDS[kind], []):
            peers = records
            for name in path:
                peers = peers[name]
            peers[peers < 2] += first_rank
    copy.write_bytes(data)
    shutil.copy(original.with_suffix(".marks"), copy.with_suffix(".marks"))


def _enlarge(folder: Path) -> None:
    document = json.loads((folder / "profile.json").read_text())
    pair, processes = document["processes"], []
    if len(pair) != 2:
        raise MeasurementError(f"the profile must have 2 ranks, and has {len(pair)}")
    for first_rank, process in enumerate(pair):
        if process["calls"]:
            _copy_trace((folder / process["calls"]["path"]).read_bytes(), first_rank, folder)
    for rank in range(RANKS):
        calls = pair[rank % 2]["calls"]
        calls = calls and calls | {"path": f"ranks/{rank}.calls"}
        timing = pair[rank % 2]["timing"]
        if rank > 1:  # the first stays beside the job's settings
            _copy_times(folder / timing["path"], rank - rank % 2, folder / f"ranks/{rank}.times")
            timing = timing | {"path": f"ranks/{rank}.times"}
        own = {"rank": rank, "ranks": RANKS, "calls": calls, "timing": timing}
        own["host"] = f"host-{rank // RANKS_ON_A_HOST}"
        processes.append(pair[rank % 2] | own)
    (folder / "profile.json").write_text(json.dumps(document | {"processes": processes}))


def measure(profile: Path) -> None:
    """Times advise on a profile of 2 ranks that is copied to 10,000."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(profile, folder, dirs_exist_ok=True)
        _enlarge(Path(folder))
        print(f"advise takes {time_matchbench('advise', folder)} s on {RANKS:,} ranks")
