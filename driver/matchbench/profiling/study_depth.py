"""Simulates a study's depth where it has no probe, from traced launches after the timed ones."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from matchbench.errors import DriverError, UnsupportedError, say
from matchbench.files import read_text
from matchbench.instruments.interface import STOCK_ENGINE, find_call_tracer
from matchbench.profiling import surveys
from matchbench.profiling.conditions import read_job_conditions
from matchbench.profiling.fingerprints import FingerprintSurvey
from matchbench.profiling.profile import Profile
from matchbench.profiling.recording import record
from matchbench.profiling.setups import Setup
from matchbench.profiling.simulation import simulate
from matchbench.profiling.structures import Matching, read_fingerprint
from matchbench.running.depth import list_replayable
from matchbench.running.folder import find_done
from matchbench.running.launching import Filler
from matchbench.running.outcomes import Record, read_partial, read_success
from matchbench.running.pairing import Slot, open_progress_bar
from matchbench.running.programs import DeclaredMetric
from matchbench.running.variants import PreparedVariant
from matchbench.shell import quote_output
from matchbench.stacks import building
from matchbench.stacks.processes import MARK, run_launch
from matchbench.stacks.stopping import StoppedError

# Depth varies little from launch to launch, so the later rounds of a long study are not traced.
MOST_ROUNDS = 10
TRACE_BYTES = 256 << 20
SCRATCH = ".traced"


def _trace(filler: Filler, slot: Slot, scratch: Path) -> Profile:
    job, variant = filler.job, filler.job.find_variant(slot)
    seed, log = job.study.seed + slot.round, scratch / "log"
    words, env = variant.spell_launch(
        job.site, job.find_point(slot), seed, scratch / "records", {MARK: filler.folder.study_id}
    )

    def run(words: Sequence[str], env: Mapping[str, str]) -> int:
        status = run_launch(words, env, None, log, job.study.timeout, filler.lock).status
        if status != 0:
            ending = "reached the time limit" if status is None else f"exited with {status}"
            raise DriverError(f"the traced launch {ending}: {quote_output(read_text(log), 3)}")
        return status

    setup = Setup(variant.stack, env, None, variant.why_no_probe, find_call_tracer())
    return record(words, setup, scratch, STOCK_ENGINE, TRACE_BYTES, run)


def _find_matching(
    filler: Filler, variant: PreparedVariant, profile: Profile, scratch: Path
) -> Matching:
    job, survey = read_job_conditions(profile, scratch), FingerprintSurvey(profile.library)
    stack = replace(variant.stack, env=variant.stack.env | job.transport)
    launcher = replace(variant.launcher, stack=stack)
    return read_fingerprint(
        surveys.find_or_take(survey, launcher, filler.job.site, job, scratch / survey.name)
    )


def _list_samples(
    marked: list[list[int]], declared: list[DeclaredMetric], case: Record
) -> dict[str, list[float]]:
    """By the names of mb_replay_figure_t."""
    entries, depths = (list(map(float, column)) for column in zip(*marked, strict=True))
    fact = next((metric.ideal_fact for metric in declared if metric.from_replay == "entries"), "")
    samples = {"entries": entries, "max_depth": depths}
    if ideal := case["facts"].get(fact):
        samples["entries_over_ideal"] = [count / ideal for count in entries]
    return samples


def _make_metric(declared: DeclaredMetric, samples: list[float]) -> Record:
    """It is never gated, because a change in the library would show only as another fingerprint."""
    q1, median, q3 = map(float, np.percentile(samples, [25, 50, 75]))
    figures = {"samples": samples, "median": median, "q1": q1, "q3": q3}
    described = declared.model_dump(exclude={"name"}, exclude_defaults=True)
    return described | {"source": "simulated", "gated": False} | figures


def _simulate(filler: Filler, slot: Slot, declared: list[DeclaredMetric], case: Record) -> None:
    variant, scratch = filler.job.find_variant(slot), filler.folder.path / SCRATCH
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        profile = _trace(filler, slot, scratch)
        matching = _find_matching(filler, variant, profile, scratch)
        replayer = building.build_helper(variant.stack, building.CALL_REPLAYER)
        simulation = simulate(profile, scratch, replayer, matching)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    marked = next(rank.marked for rank in simulation.ranks if rank.process.rank == 0)
    if not marked or any(p.calls and p.calls.state != "complete" for p in profile.processes):
        raise UnsupportedError("the trace does not hold every trial")
    samples = _list_samples(marked, declared, case)
    for metric in (metric for metric in declared if metric.from_replay in samples):
        case["metrics"][metric.name] = _make_metric(metric, samples[metric.from_replay])
        del case["unavailable"][metric.name]
    case.setdefault("warnings", []).append(
        f"depth under '{slot.variant}' is simulated: separate launches were traced, and replayed "
        f"through this MPI's fingerprint ({matching.describe()})"
    )


def _list_lacking(filler: Filler, slot: Slot) -> list[DeclaredMetric]:
    declared = list_replayable(filler.job.find_variant(slot), filler.job.find_point(slot))
    found = read_success(filler.folder.result(slot)) if declared else None
    if not found or found[1]["facts"].get("unseen_by_traces"):
        return []
    return [metric for metric in declared if metric.name in found[1]["unavailable"]]


def add_simulated_depth(filler: Filler) -> None:
    """A variant's first failure ends its traced launches. The next run tries them again."""
    done = find_done(filler.folder.path, filler.job.schedule)
    early = (
        slot for slot in done if slot.round < MOST_ROUNDS and slot.point not in filler.set_aside
    )
    in_order = sorted(early, key=lambda slot: (slot.round, slot.point, slot.variant))
    lacking = {slot: metrics for slot in in_order if (metrics := _list_lacking(filler, slot))}
    failures: dict[str, str] = {}
    if not lacking:
        return
    with open_progress_bar(len(lacking), unit="trace") as bar:
        for slot, declared in lacking.items():
            if filler.should_stop():
                say("some depths are not simulated yet; the same command goes on from here")
                break
            run, case, end = read_partial(filler.folder.result(slot))
            try:
                if slot.variant not in failures:
                    _simulate(filler, slot, declared, case)
            except StoppedError:
                raise
            except DriverError as error:
                failures[slot.variant] = f"there is no probe, and no simulation: {error}"
            if why := failures.get(slot.variant):
                case["unavailable"] |= {metric.name: why for metric in declared}
            filler.folder.keep(slot, [run, case, end])
            bar.update()
    for variant, why in failures.items():
        say(f"variant '{variant}' lacks depth, because {why}")
