"""What profiling costs a program. A study cannot put matchbench profile around a launch."""

import random
import re
import subprocess
import tempfile

from measuring.common import (
    MeasurementError,
    print_table,
    run_matchbench,
    spell_median,
    spell_ratio,
)

PLAIN = "Plain"
WAYS = {"`profile`": [], "`--pmpi`": ["--pmpi"], "`--trace`": ["--trace"]}
# Around the launcher, so that the driver's own work before and after it is left out.
STOPWATCH = ["bash", "-c", "TIMEFORMAT='launch took %3R'; { time \"$@\"; } 2>&1", "bash"]


def _time(way: str, command: list[str], mpicc: str, figure: str) -> float:
    if way == PLAIN:
        output = subprocess.run([*STOPWATCH, *command], capture_output=True, text=True).stdout
    else:
        with tempfile.TemporaryDirectory() as folder:
            options = ["--out", folder, "--mpicc", mpicc, *WAYS[way]]
            output = run_matchbench("profile", *options, "--", *STOPWATCH, *command)
    if not (found := re.search(figure, output, re.MULTILINE)):
        raise MeasurementError(f"nothing matches {figure} in:\n{output}")
    return float(found[1])


def measure(command: list[str], mpicc: str, figure: str, launches: int) -> None:
    """Times a launch under each kind of profile, against the same launch alone."""
    shuffler, ways = random.Random(1), [PLAIN, *WAYS]
    rounds = [
        {way: _time(way, command, mpicc, figure) for way in shuffler.sample(ways, len(ways))}
        for _ in range(launches)
    ]
    costs = [spell_ratio([times[way] / times[PLAIN] for times in rounds]) for way in WAYS]
    print_table(ways, [[spell_median(times[PLAIN] for times in rounds), *costs]])
