"""Profiles each training workload, and labels it by the gain that paired launches measure."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import Field
from tqdm import tqdm

from matchbench.advising import estimates
from matchbench.advising.features import FEATURES, find_features
from matchbench.advising.findings import WORTHWHILE
from matchbench.advising.verifying import (
    LEAST_SECONDS,
    find_gain,
    is_worthwhile,
    measure_ratios,
    run_quietly,
)
from matchbench.errors import InputError, say
from matchbench.files import naming, read_text
from matchbench.profiling.recording import record
from matchbench.profiling.setups import Setup
from matchbench.reading.documents import build
from matchbench.schema import Count, Number
from matchbench.stacks.building import build_program, build_suite

RUNS = "runs.jsonl"
FORMAT = 1
TRACE_BYTES = 16 << 20


@dataclass(frozen=True)
class Run:
    format: Count
    library: str
    workload: str
    features: dict[str, Number]
    estimates: dict[str, Number]  # of the gain, by "replay" and by "search-time"
    gains: list[Annotated[Number, Field(lt=1)]]  # measured, one for each pair of launches

    @property
    def program(self) -> str:
        return self.workload.split()[0]

    @cached_property
    def gain(self) -> float:
        return find_gain([1 - gain for gain in self.gains]).estimate

    @property
    def should_switch(self) -> bool:
        return self.gain >= WORTHWHILE


def read_runs(path: Path) -> list[Run]:
    runs = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.lstrip().startswith("{"):
            continue
        try:
            document = json.loads(line)
        except ValueError:
            say(f"{path}:{number}: this run is cut off, and is left out")
            continue
        run = build(Run, document, f"{path}:{number}")
        has_estimates = {"replay", "search-time"} <= set(run.estimates)
        whole = has_estimates and set(run.features) == set(FEATURES)
        if run.format > FORMAT or not (whole and run.gains and run.workload.strip()):
            raise InputError(f"{path}:{number} is damaged, or comes from a later matchbench")
        runs.append(run)
    return runs


def _gather_one(
    workload: str,
    launcher: list[str],
    setup: Setup,
    scratch: Path,
    most_pairs: int,
) -> Run:
    def run(words: Sequence[str], env: Mapping[str, str]) -> int:
        return run_quietly(words, env, str(scratch), scratch / "profile.log", LEAST_SECONDS)

    program, *arguments = workload.split()
    path = build_program(setup.stack, program)
    words = [*launcher, str(path), *arguments, "--probe=off"]
    shutil.rmtree(scratch, ignore_errors=True)
    profile = record(words, setup, scratch, "stock", TRACE_BYTES, run)
    replayer = estimates.build_replayer(setup.stack)
    guesses = {"replay": estimates.estimate_from_replay(profile, scratch, replayer)}
    guesses["search-time"] = estimates.estimate_from_search_time(profile)
    ratios: list[float] = []
    engine = estimates.USUAL_ENGINE
    for ratio in measure_ratios(profile, setup, engine, scratch, most_pairs, False):
        ratios.append(ratio)
        if is_worthwhile(ratios) is not None:
            break
    gains = [1 - ratio for ratio in ratios]
    shutil.rmtree(scratch)
    return Run(FORMAT, profile.library, workload, find_features(profile), guesses, gains)


def gather(
    workloads: list[str],
    launcher: list[str],
    setup: Setup,
    folder: Path,
    most_pairs: int,
) -> None:
    """Appends to the folder's runs, and skips those that are there."""
    path = folder / RUNS
    earlier = read_runs(path) if path.exists() else []
    if any(run.library != setup.stack.version for run in earlier):
        raise InputError(f"{path} was measured on {earlier[0].library}; name another folder")
    done = {run.workload for run in earlier}
    programs = build_suite(setup.stack).manifest.programs
    wanted = [one for one in workloads if one not in done and one.split()[0] in programs]
    for workload in tqdm(wanted, unit="workload", disable=None):
        run = _gather_one(workload, launcher, setup, folder.resolve() / "scratch", most_pairs)
        was_cut = path.exists() and not path.read_bytes().endswith(b"\n")
        with naming(path), path.open("a", encoding="utf-8") as file:
            if was_cut:
                file.write("\n")  # or half a line would swallow this one
            file.write(json.dumps(asdict(run)) + "\n")
