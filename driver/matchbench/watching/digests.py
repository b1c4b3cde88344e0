"""What a history needs of one run: a value for each figure, what failed, and the conditions.

A study's folder has hundreds of files, so its digest is kept beside them until one of them changes.
"""

import functools
import hashlib
import math
import multiprocessing
import os
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from matchbench import __version__
from matchbench.analysis import environments, stalls
from matchbench.analysis.effects import SLOW_LAUNCH_FACTOR
from matchbench.analysis.intervals import find_robust_deviation
from matchbench.analysis.matching import list_points
from matchbench.analysis.naming import Names
from matchbench.errors import InputError
from matchbench.files import write_atomically
from matchbench.reading.command_output import ANSWER
from matchbench.reading.folders import load_results
from matchbench.reading.launches import Launch, Metric, Point, Policy
from matchbench.reading.manifest import CUT_SHORT, MANIFEST

STORED = ".digest.json"
MOST_WORKERS = 8
MEDIAN_ERROR = math.sqrt(math.pi / 2)  # of a median, over that of a mean


class Reading(BaseModel):
    """One figure in one run: the median of its launches."""

    value: float
    error: float  # its standard error, as far as the launches' own scatter goes
    launches: int
    slow_launches: list[float]  # how many times the usual time each of them took
    name: str
    unit: str
    higher_is_better: bool
    source: str
    floor: float
    resolution: float


class Outcome(BaseModel):
    """Of one point in one run."""

    label: str  # exact, for files
    name: str  # for people
    benchmark: str
    params: dict[str, object]
    policy: Policy
    readings: dict[str, Reading]  # by metric
    method: str = ""
    has_worked: bool = True  # in at least one launch
    is_unsupported: bool = False
    trouble: str = ""
    answers: list[str] = []


class Digest(BaseModel):
    name: str = ""  # of its folder
    stamp: str = ""  # of the files that it was made from
    problem: str = ""  # why it has no results
    started: str = ""
    outcomes: dict[str, Outcome] = {}  # by a key that is the same in every run
    gaps: list[str] = []  # results that it should have, and lacks
    left_out: list[str] = []
    environment: dict[str, str] = {}
    libraries: list[str] = []
    hosts: list[str] = []
    on_one_host: bool = False
    is_recorded: bool = False  # whether what its environment lacks was really absent
    is_quick: bool = False
    variants: list[str] = []


def _list_slow(values: Sequence[float], metric: Metric) -> list[float]:
    if min(values) <= 0:
        return []
    usual, sign = statistics.median(values), -1 if metric.better == "higher" else 1
    least = max(metric.floor, metric.resolution)
    factors = ((value / usual) ** sign for value in values if abs(value - usual) > least)
    return [factor for factor in factors if factor > SLOW_LAUNCH_FACTOR]


def _read(values: Sequence[float], metric: Metric, name: str) -> Reading:
    return Reading(
        value=statistics.median(values),
        error=MEDIAN_ERROR * find_robust_deviation(np.array(values)) / math.sqrt(len(values)),
        launches=len(values),
        slow_launches=_list_slow(values, metric),
        name=name,
        unit=metric.unit,
        higher_is_better=metric.better == "higher",
        source=metric.source,
        floor=metric.floor,
        resolution=metric.resolution,
    )


def _digest_point(point: Point, names: Names) -> Outcome:
    observed = (case.observed for _, case in point.good_runs)
    return Outcome(
        label=point.label,
        name=names.name(point),
        benchmark=point.benchmark,
        params=point.params,
        policy=point.policy,
        readings={
            name: _read(
                [value for _, value in point.list_values(name)],
                metric,
                names.name(point, metric, name),
            )
            for name, metric in point.list_metrics().items()
            if metric.gated
        },
        method=" ".join(sorted(point.methods)),
        has_worked=bool(point.good_runs),
        is_unsupported=all(case.status == "unsupported" for _, case in point.runs),
        trouble=point.describe_trouble(),
        answers=sorted({str(each[ANSWER]) for each in observed if ANSWER in each}),
    )


def _digest_stalls(points: list[Point]) -> Outcome | None:
    factors, first = stalls.list_own_factors(points), points[0]
    if not factors:
        return None
    source = next(metric.source for point in points for metric in point.list_metrics().values())
    metric = Metric(samples=factors, better="lower", source=source, title=stalls.TITLE)
    return Outcome(
        label=first.benchmark,
        name=first.benchmark,
        benchmark=first.benchmark,
        params={},
        policy=first.policy,
        readings={stalls.NAME: _read(factors, metric, f"{first.benchmark}, {stalls.TITLE}")},
        method=str(len(points)),  # other points have other stalls
    )


def _digest_shutdown(launches: list[Launch]) -> Outcome:
    """As a point without figures, which works wherever the program ended cleanly."""
    rounds: dict[object, str] = {}
    for launch in launches:  # a job that serves many points marks only its last
        number = launch.pair or launch
        rounds[number] = rounds.get(number) or launch.shutdown_trouble
    troubles, first = list(filter(None, rounds.values())), launches[0]
    return Outcome(
        label=first.benchmark,
        name=f"the shut-down of {first.benchmark}",
        benchmark=first.benchmark,
        params={},
        policy=first.policy,
        readings={},
        has_worked=len(troubles) < len(rounds),
        trouble=f"failed in {len(troubles)} of {len(rounds)} rounds: {troubles[0]}"
        if troubles
        else "",
    )


def _list_outcomes(launches: list[Launch]) -> Iterator[tuple[str, Outcome]]:
    """A treatment, such as the engine, is part of a key only where the run has several."""
    points = list_points(launches)
    plain = [
        p.descriptor.make_key(p.benchmark, p.descriptor.drop_treatments(p.params)) for p in points
    ]
    counts, programs, names = Counter(plain), defaultdict(list), Names(points)
    for point, key in zip(points, plain, strict=True):
        yield key if counts[key] == 1 else point.key, _digest_point(point, names)
        if point.policy.gates:
            programs[point.benchmark].append(point)
    for program, its_points in programs.items():
        own = [launch for launch in launches if launch.benchmark == program and not launch.log_of]
        if own:
            yield f"shut-down of {program}", _digest_shutdown(own)
        if outcome := _digest_stalls(its_points):
            yield f"stalls of {program}", outcome


def _make_digest(folder: Path, only: Sequence[str] = ()) -> Digest:
    try:
        results = load_results(folder, only=only)
    except InputError as error:
        return Digest(problem=str(error))
    launches, outcomes = results.launches, {}
    for variant, group in results.variants.items():
        whose = f" under '{variant}'" if len(results.variants) > 1 else ""
        for key, outcome in _list_outcomes(group):
            outcome.label += whose
            outcome.name += whose
            for reading in outcome.readings.values():
                reading.name += whose
            outcomes[key + whose] = outcome
    return Digest(
        started=min(filter(None, (launch.started for launch in launches)), default=""),
        outcomes=outcomes,
        gaps=[*results.unmeasured, *(loss for each in launches for loss in each.list_losses())],
        left_out=results.left_out,
        environment=environments.summarise_environment(launches),
        libraries=sorted(set(map(environments.name_library, launches)) - {""}),
        hosts=environments.list_hosts(launches),
        on_one_host=environments.is_on_one_host(launches),
        is_recorded=environments.is_recorded(launches),
        is_quick=results.is_quick,
        variants=list(results.variants),
    )


@functools.cache
def _stamp_code() -> str:
    """Whatever changes how a digest is made changes one of these files, or the version."""
    package = Path(__file__).parents[1]
    files = (
        f for part in ("reading", "analysis", "watching") for f in (package / part).glob("*.py")
    )
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files)))).hexdigest() + __version__


def _stamp_files(folder: Path) -> str:
    """Of a study's folder, and empty for any other."""
    if not (folder / MANIFEST).is_file():
        return ""
    files = []
    for entry in os.scandir(folder):
        if entry.name == MANIFEST:
            files.append(entry)
        elif entry.is_dir() and (entry.name == CUT_SHORT or not entry.name.startswith(".")):
            files += os.scandir(entry)
    facts = ((f.name, f.stat(follow_symlinks=False)) for f in files)
    stamps = sorted((name, each.st_size, each.st_mtime_ns) for name, each in facts)
    return hashlib.sha256(repr((_stamp_code(), stamps)).encode()).hexdigest()


def _find_stored(folder: Path) -> Digest | None:
    with suppress(OSError, ValidationError):
        stored = Digest.model_validate_json((folder / STORED).read_bytes())
        if stored.stamp and stored.stamp == _stamp_files(folder):
            return stored
    return None


def store_digest(folder: Path) -> Digest:
    stamp = _stamp_files(folder)  # first, because the run may still be going on
    digest = _make_digest(folder)
    digest.stamp = stamp
    if stamp:
        with suppress(OSError, ValueError):  # it only saves time, and the folder may be read-only
            write_atomically(folder / STORED, digest.model_dump_json())
    return digest


def load_digests(folders: Sequence[Path], only: Sequence[str]) -> list[Digest]:
    """Only those of whole runs are stored."""
    found = {} if only else {each: digest for each in folders if (digest := _find_stored(each))}
    make = functools.partial(_make_digest, only=only) if only else store_digest
    if lacking := [folder for folder in folders if folder not in found]:
        workers = min(len(lacking), len(os.sched_getaffinity(0)), MOST_WORKERS)
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
            found |= zip(lacking, pool.map(make, lacking), strict=True)
    for folder, digest in found.items():
        digest.name = folder.name
    return [found[folder] for folder in folders]
