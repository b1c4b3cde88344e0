"""Profiles each training workload, and labels it by the gain that paired launches measure."""

import json
import shutil
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from tqdm import tqdm

from matchbench.advising import estimates
from matchbench.advising.features import FEATURES, find_features
from matchbench.advising.verifying import LEAST_SECONDS, measure_ratios, run_quietly
from matchbench.errors import InputError, say
from matchbench.files import read_text
from matchbench.profiling.instrument import Instrument
from matchbench.profiling.recording import record
from matchbench.reading.documents import build

RUNS = "runs.jsonl"
FORMAT = 1
LEAST_PAIRS = 5
TRACE_BYTES = 16 << 20


@dataclass(frozen=True)
class Run:
    format: int
    library: str
    workload: str
    features: dict[str, float]
    estimates: dict[str, float]  # of the gain, by "replay" and by "search-time"
    gains: list[float]  # measured, one for each pair of launches

    @property
    def program(self) -> str:
        return self.workload.split()[0]

    @property
    def gain(self) -> float:
        return statistics.median(self.gains)

    @property
    def should_switch(self) -> bool:
        return self.gain >= estimates.WORTHWHILE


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
        whole = set(run.features) == set(FEATURES) and {"replay", "search-time"} <= set(
            run.estimates
        )
        if run.format > FORMAT or not (whole and run.gains and run.workload.strip()):
            raise InputError(f"{path}:{number} is damaged, or comes from a later matchbench")
        runs.append(run)
    return runs


def _gather_one(
    workload: str,
    launcher: list[str],
    programs: Path,
    instrument: Instrument,
    scratch: Path,
    most_pairs: int,
) -> Run:
    def run(words: Sequence[str], env: Mapping[str, str]) -> int:
        return run_quietly(words, env, str(scratch), scratch / "profile.log", LEAST_SECONDS)

    program, *arguments = workload.split()
    words = [*launcher, str(programs / program), *arguments, "--probe=off"]
    shutil.rmtree(scratch, ignore_errors=True)
    profile = record(words, instrument, scratch, "stock", TRACE_BYTES, run)
    replayed = estimates.estimate_from_replay(profile, scratch, programs / "match_sim")
    guesses = {"replay": replayed[estimates.USUAL_ENGINE]}
    guesses["search-time"] = estimates.estimate_from_search_time(profile)
    gains: list[float] = []
    for ratio in measure_ratios(profile, instrument, estimates.USUAL_ENGINE, scratch):
        gains.append(1 - ratio)
        is_unanimous = len({gain >= estimates.WORTHWHILE for gain in gains}) == 1
        if len(gains) == most_pairs or (len(gains) >= LEAST_PAIRS and is_unanimous):
            break
    shutil.rmtree(scratch)
    return Run(FORMAT, profile.library, workload, find_features(profile), guesses, gains)


def gather(
    workloads: list[str],
    launcher: list[str],
    programs: Path,
    instrument: Instrument,
    folder: Path,
    most_pairs: int,
) -> None:
    """Appends to the folder's runs, and skips those that are there."""
    path = folder / RUNS
    earlier = read_runs(path) if path.exists() else []
    if any(run.library != instrument.stack.version for run in earlier):
        raise InputError(f"{path} was measured on {earlier[0].library}; name another folder")
    done = {run.workload for run in earlier}
    wanted = [one for one in workloads if one not in done and (programs / one.split()[0]).exists()]
    for workload in tqdm(wanted, unit="workload", disable=None):
        run = _gather_one(
            workload, launcher, programs, instrument, folder.resolve() / "scratch", most_pairs
        )
        was_cut = path.exists() and not path.read_bytes().endswith(b"\n")
        with path.open("a", encoding="utf-8") as file:
            file.write("\n" * was_cut + json.dumps(asdict(run)) + "\n")
