"""What another engine would save, from the time that the probe saw in searches."""

import json
import subprocess
from pathlib import Path

from matchbench.errors import DriverError, InputError
from matchbench.profiling.profile import OUTCOMES, Profile, add_searches
from matchbench.stacks.building import build_program, build_suite
from matchbench.stacks.stack import Stack

USUAL_ENGINE = "auto"
# What a constant-time engine examines, on average, in one search.
ITEMS_OF_A_LOOKUP = 2


def find_share_spared(share: float, examined: int, items: float) -> float:
    """Of the run, if searches that took that share had examined only `items` entries."""
    return min(share * max(1 - items / examined, 0), 1) if examined else 0


def estimate_from_search_time(profile: Profile) -> float:
    worst = profile.worst
    return find_share_spared(worst.share, worst.entries, ITEMS_OF_A_LOOKUP * worst.searches)


def build_replayer(stack: Stack) -> Path:
    return build_program(stack, build_suite(stack).manifest.replayer)


def estimate_from_replay(profile: Profile, folder: Path, simulator: Path) -> float:
    """The worst rank's search time less its replay's under the engine, as a share of the run."""
    worst = profile.worst
    words = [str(simulator), f"--trace={folder / worst.trace}", "--json=-"]
    words.append(f"--engine={USUAL_ENGINE}")
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        error = InputError if done.returncode == InputError.status else DriverError
        raise error(done.stderr.strip())
    metrics = json.loads(done.stdout.splitlines()[1])["metrics"]
    medians: dict[str, float] = {name: metric["median"] for name, metric in metrics.items()}
    if not (medians["searches"] and worst.seconds):
        return 0
    # A trace that stopped early stands for the whole run.
    scale = add_searches(worst.communicators).count / medians["searches"]
    items = scale * sum(medians[f"{outcome}_items"] for outcome in OUTCOMES)
    saved = worst.share - scale * medians["replay_time_s"] / worst.seconds
    # A replay runs on warm caches, so it also beats searches that no engine could shorten.
    return min(saved, find_share_spared(worst.share, worst.entries, items))
