"""The lines of a job's output that advice needs: those of a card, and MPI's fatal errors."""

import re
from pathlib import Path

from matchbench.files import read_text
from matchbench.profiling.cards import COUNTERS, read_cards

# With the rank, from Open MPI's help-mpi-errors.txt and from MPICH's MPID_Abort.
FATAL_ERROR = r"reported by process \[\d+,(\d+)\]|Abort\(\d+\) on node (\d+)"


def make_pattern() -> str:
    messages = (message for card in read_cards().values() for message in card.messages)
    return "|".join([*map(re.escape, [*messages, *COUNTERS]), FATAL_ERROR])


def read_telling_lines(path: Path) -> str:
    pattern = re.compile(make_pattern(), re.IGNORECASE)
    return "\n".join(filter(pattern.search, read_text(path).splitlines()))


def find_failed_rank(lines: str) -> int | None:
    """The first that MPI has reported."""
    found = re.search(FATAL_ERROR, lines, re.IGNORECASE)
    return int(found[1] or found[2]) if found else None
