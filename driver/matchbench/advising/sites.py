"""The lines of the program that build its deep queues."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from matchbench.profiling.simulation import Simulation
from matchbench.shell import ask

LEAST_SHARE = 0.05
MOST_OF_A_ROLE = 3
ROLES = {
    "posts": "posts the receives that arrivals pass",
    "sends": "sends the messages that wait, and are passed",
    "searches": "looks through those messages",
}


@dataclass(frozen=True)
class CallSite:
    role: str
    address: str  # PROGRAM+OFFSET
    place: str  # its function, file and line, as far as they are known
    share: float  # of all ranks' time in matching; simulated


def _find_place(address: str, traced: float) -> str:
    program, _, offset = address.rpartition("+")
    plain = f"{Path(program).name}+{offset}"
    # A program that was built again since then would give another line. Path.is_file would raise
    # for one in another user's closed folder.
    if not os.path.isfile(program) or Path(program).stat().st_mtime > traced:  # noqa: PTH113
        return plain
    words = ["addr2line", "--functions", "--demangle", "--basenames", f"--exe={program}", offset]
    function, line, *_ = [*ask(words, os.environ).splitlines(), "??", "??"]
    if known := re.match(r"[^?].*?:[1-9]\d*", line):
        plain = known[0]
    return plain if function == "??" else f"{plain} in {function}"


def find_call_sites(simulation: Simulation, folder: Path) -> list[CallSite]:
    total = sum(rank.time_ns for rank in simulation.ranks)
    calls = simulation.ranks[0].process.calls
    traced = (folder / calls.path).stat().st_mtime if calls else 0
    by_blame = sorted(simulation.sites.items(), key=lambda item: item[1], reverse=True)
    sites = []
    for role in ROLES:
        blamed = [(address, ns / total) for (own, address), ns in by_blame if own == role]
        sites += [
            CallSite(role, address, _find_place(address, traced), min(share, 1))
            for address, share in blamed[:MOST_OF_A_ROLE]
            if share >= LEAST_SHARE
        ]
    return sites
