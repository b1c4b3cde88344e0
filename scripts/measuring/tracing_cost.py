"""What tracing costs a program. A study would time the launcher's start-up too, and hide it."""

import json
import random
import tempfile
from pathlib import Path

from measuring.common import print_table, run_matchbench, spell_median, spell_ratio

# The probe is always loaded, so that one clock times all three. Then it need not count.
ONLY_A_CLOCK = ["OMPI_MCA_pml_ob1_match_profile_counts=0", "OMPI_MCA_pml_ob1_match_trace_bytes=0"]
# The options of matchbench profile, and the ranks' variables.
WAYS = {
    "plain": ([], ONLY_A_CLOCK),
    "`profile --trace`": (["--trace"], []),
    "`profile --pmpi --trace`": (["--trace"], ONLY_A_CLOCK),
}


def _time(way: str, program: list[str]) -> float:
    options, variables = WAYS[way]
    command = ["mpirun", "--mca", "pml", "ob1", "-np", "2", "env", *variables, *program]
    with tempfile.TemporaryDirectory() as folder:
        run_matchbench("profile", "--out", folder, *options, "--", *command)
        processes = json.loads(Path(folder, "profile.json").read_text())["processes"]
    return max(float(process["seconds"]) for process in processes)


def measure(program: list[str], launches: int) -> None:
    """Times a program on 2 ranks from MPI's start to its end, traced and plain."""
    shuffler = random.Random(1)
    rounds = [
        {way: _time(way, program) for way in shuffler.sample(list(WAYS), len(WAYS))}
        for _ in range(launches)
    ]
    plain, *traced = WAYS
    costs = [spell_ratio([times[way] / times[plain] for times in rounds]) for way in traced]
    print_table(["Plain, s", *traced], [[spell_median(times[plain] for times in rounds), *costs]])
