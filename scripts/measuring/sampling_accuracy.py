"""The sampled time in matching, against the time that shuffled_search.c measures for itself."""

import json
import re
import statistics
import tempfile
from pathlib import Path

from measuring.common import print_table, run_matchbench

# The queue, its depth, and the MiB that are swept between messages.
CASES = [
    ("posted", 2048, 0),
    ("posted", 2048, 8),
    ("posted", 512, 8),
    ("unexpected", 2048, 0),
    ("unexpected", 2048, 8),
    ("posted", 1, 0),
    ("unexpected", 1, 0),
]


def _compare(command: list[str]) -> tuple[float, float]:
    """The true share of the run, and the sampled one."""
    with tempfile.TemporaryDirectory() as folder:
        output = run_matchbench("profile", "--pmpi", "--out", folder, "--", *command)
        advice = json.loads(run_matchbench("advise", folder, "--json", "-"))
        seconds = json.loads(Path(folder, "profile.json").read_text())["processes"][0]["seconds"]
    (searching,) = re.findall(r"searching took (\S+) s", output)
    return float(searching) / seconds, advice["accounts"]["matching"][0]


def measure(launch: list[str], stride: int, launches: int) -> None:
    """Samples shuffled_search, whose launch on 2 ranks is given, with warm and cold queues."""
    rows = []
    for queue, depth, swept in CASES:
        command = [*launch, queue, *map(str, (depth, swept, stride))]
        pairs = [_compare(command) for _ in range(launches)]
        shares = [f"{statistics.median(column):.1%}" for column in zip(*pairs, strict=True)]
        ratios = ", ".join(f"{sampled / true:.2f}" for true, sampled in pairs if depth > 1)
        rows.append([f"{depth:,} {queue}, {'cold' if swept else 'warm'}", *shares, ratios])
    print_table(["Queue", "True share", "Sampled share", "Sampled over true"], rows)
