"""What another engine would save, from the time that the probe saw in searches."""

import json
import subprocess
from pathlib import Path

from matchbench.errors import DriverError, InputError
from matchbench.profiling.model import Profile, add_searches

WORTHWHILE = 0.05
USUAL_ENGINE = "auto"
# hash is left out because it needs the program changed. It is advised with the hints.
CANDIDATES = ["auto", "four", "bins"]
# What a constant-time engine examines, on average, in one search.
ITEMS_OF_A_LOOKUP = 2
CLEARLY_BETTER = 0.01


def estimate_from_search_time(profile: Profile) -> float:
    """The share of the worst rank's run that went on entries which a table would not examine."""
    worst = profile.worst
    searches = add_searches(worst.communicators)
    spared = 1 - ITEMS_OF_A_LOOKUP * searches.count / searches.items if searches.items else 0
    return min(worst.share * max(spared, 0), 1)


def estimate_from_replay(profile: Profile, folder: Path, simulator: Path) -> dict[str, float]:
    """For each engine: the worst rank's search time less its replay's, as a share of the run."""
    worst = profile.worst
    words = [str(simulator), f"--trace={folder / worst.trace}", "--json=-"]
    words.append(f"--engine={','.join(CANDIDATES)}")
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        error = InputError if done.returncode == InputError.status else DriverError
        raise error(done.stderr.strip())
    gains = {}
    for case in map(json.loads, done.stdout.splitlines()[1:-1]):
        seconds, replayed = (case["metrics"][n]["median"] for n in ("replay_time_s", "searches"))
        if replayed and worst.seconds:  # a trace that stopped early stands for the whole run
            seconds *= add_searches(worst.communicators).count / replayed
            gains[case["params"]["engine"]] = min(worst.share - seconds / worst.seconds, 1)
    return gains


def choose_engine(gains: dict[str, float]) -> str:
    best = max(gains, key=gains.__getitem__, default=USUAL_ENGINE)
    return best if gains and gains[best] > gains[USUAL_ENGINE] + CLEARLY_BETTER else USUAL_ENGINE
