"""The run and submit subcommands."""

import sys
from argparse import Namespace
from contextlib import ExitStack, chdir
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from matchbench.commands.results import conclude
from matchbench.errors import InputError, UnsupportedError, say
from matchbench.explaining import FOLDER, USUAL_BUDGET
from matchbench.files import list_bundled, locked, read_text
from matchbench.profiling.study_depth import add_simulated_depth
from matchbench.profiling.study_structure import fit_to_structure
from matchbench.reading.documents import build
from matchbench.reading.folders import load_results
from matchbench.reading.manifest import MANIFEST, read_manifest
from matchbench.reading.selection import select_points
from matchbench.reporting.verdicts import printable
from matchbench.running import depth, forecast, runner, submitting
from matchbench.running.fitting import fit_to_site
from matchbench.running.folder import (
    find_done,
    find_pairing,
    find_structure,
    name_folder,
    open_folder,
)
from matchbench.running.job import Job, choose_pairing
from matchbench.running.study import Study, load_study
from matchbench.running.threads import check_threads
from matchbench.running.variants import fit_openshmem, prepare_variants
from matchbench.schedulers.interface import JobRequest, Scheduler
from matchbench.stacks.site import Site
from matchbench.units import parse_duration
from matchbench.watching.digests import store_digest

EXPLAIN = "explain"
LAUNCHES_OF_A_LONG_RUN = 60
FORECAST_MARGIN = 1.5  # for the limit that submit advises


class Origin(BaseModel):
    """The arguments that a study ran with, as far as they say what its variants and points are."""

    directory: str
    study: str
    quick: bool
    set: list[tuple[str, str]]
    launches: int | None
    mpicc: str
    budget: float | None
    launcher: str
    hosts: list[str] = []
    any_placement: bool
    sources: list[tuple[str, Path]]


def _describe_origin(arguments: Namespace, study: Study) -> dict[str, Any]:
    is_bundled = study.path in list_bundled().values()
    where = {
        "directory": str(Path.cwd()),
        "study": study.path.stem if is_bundled else str(study.path),
    }
    return Origin.model_validate(vars(arguments) | where).model_dump(mode="json")


def _prepare(arguments: Namespace, site: Site) -> Job:
    study = load_study(
        arguments.study,
        arguments.quick,
        dict(arguments.set),
        arguments.launches,
        arguments.mpicc,
        arguments.budget,
    )
    depth.check_probe_choices(study)
    study, variants = prepare_variants(study, arguments.launcher)
    planned = variants[0].points
    points, all_points = select_points(planned, arguments.only), select_points(planned, [])
    if not site.hosts_requested:  # only the job knows its hosts' CPUs
        points, _ = fit_to_site(planned, points, site)
        all_points, left_out = fit_to_site(planned, all_points, site)
        study = replace(study, left_out=study.left_out + left_out)
    check_threads(variants, points)
    for part in study.left_out:
        say(f"leaving out {part}")
    pairing = arguments.pairing or find_pairing(arguments.out) or choose_pairing(study, variants)
    job = Job(
        study, variants, points, site, pairing, all_points, _describe_origin(arguments, study)
    )
    forecast.warn_if_too_few_launches(job)
    return job


def _prepare_to_run(arguments: Namespace) -> Job:
    job = _prepare(arguments, Site(arguments.hosts))
    if not arguments.dry_run:
        for variant in job.variants:
            variant.launcher.require_program()
    site = None if arguments.dry_run else job.site
    variants = [depth.fit_probe(variant, dict(arguments.sources), site) for variant in job.variants]
    job = replace(job, variants=[fit_openshmem(variant) for variant in variants])
    return fit_to_structure(job, find_structure(arguments.out), site)


def prepare_again(folder: Path, scope: ExitStack) -> tuple[Job, Origin]:
    """The job of the study in that folder. Within `scope`, we are where that was started."""
    stored = (read_manifest(folder) or {}).get("origin")
    if not stored:
        raise InputError(
            f"{folder} does not say how its study was started; run it into a new folder"
        )
    origin = build(Origin, stored, folder / MANIFEST)
    scope.enter_context(chdir(origin.directory))
    return _prepare_to_run(
        Namespace(**dict(origin), out=folder, only=[], pairing="", dry_run=False)
    ), origin


def run(arguments: Namespace) -> int:
    job = _prepare_to_run(arguments)
    done = find_done(arguments.out, job.schedule)
    if arguments.dry_run:
        forecast.print_commands(job, arguments.out)
        print(f"# {forecast.make_forecast(job, done, may_use_site=False).sentence}")
        return 0
    if job.study.budget or job.schedule.count_launches() - len(done) >= LAUNCHES_OF_A_LONG_RUN:
        print(forecast.make_forecast(job, done, may_use_site=True).sentence, file=sys.stderr)
    tolerance = arguments.tolerance / 100
    runner.run_study(job, arguments.out, arguments.any_placement, tolerance, add_simulated_depth)
    results = load_results(arguments.out)
    if len(job.variants) == 1:
        store_digest(arguments.out)  # it may become part of a history
    statuses = [case.status for launch in results.launches for case in launch.cases]
    unsupported = statuses.count("unsupported")
    aside = f"; {unsupported} are unsupported here" if unsupported else ""
    tally = f"{statuses.count('ok')} of {len(statuses)} launches succeeded{aside}"
    conclude(results, arguments.out, arguments.tolerance, tally)
    if {"failed", "timeout"} & set(statuses) or (job.site.survivors and results.unmeasured):
        return 1
    return 0 if "ok" in statuses else UnsupportedError.status


def _spell_run_arguments(arguments: Namespace, job: Job) -> list[str]:
    words = ["run", str(job.study.path), f"--out={arguments.out.resolve()}"]
    words += [f"--launches={job.study.launches}", f"--tolerance={arguments.tolerance:g}"]
    words += [f"--budget={job.study.budget:f}s"] if job.study.budget else []
    for name in ("launcher", "mpicc", "pairing", "quick", "any_placement"):
        flag, value = f"--{name.replace('_', '-')}", getattr(arguments, name)
        if value:
            words.append(flag if value is True else f"{flag}={value}")
    words += [f"--{name}-source={path}" for name, path in arguments.sources]
    words += [f"--set={name}={value}" for name, value in arguments.set]
    return words + [f"--only={pattern}" for pattern in arguments.only]


def _choose_time(arguments: Namespace, job: Job, scheduler: Scheduler) -> str:
    done, budget = find_done(arguments.out, job.schedule), job.study.budget
    expected = forecast.make_forecast(job, done, may_use_site=False)
    print(expected.sentence, file=sys.stderr)
    limit: str = arguments.time or (
        submitting.spell_time(budget) if budget else submitting.USUAL_TIME
    )
    if 0 < 60 * scheduler.count_minutes(limit) < expected.seconds:
        advised = submitting.spell_time(budget or FORECAST_MARGIN * expected.seconds)
        say(f"the limit of {limit} may be too short; give --time {advised}, or submit again later")
    return limit


def _make_request(arguments: Namespace, scheduler: Scheduler, name: str, limit: str) -> JobRequest:
    return JobRequest(
        name=f"matchbench-{name_folder(name)}",
        account=arguments.account,
        partition=arguments.partition,
        nodes=arguments.nodes,
        time=limit,
        extra=arguments.sbatch,
        log_folder=submitting.LOG_FOLDER,
        warning_seconds=submitting.choose_warning(scheduler.count_minutes(limit)),
    )


def _submit_explanation(arguments: Namespace, scheduler: Scheduler) -> int:
    """Its job script and its output lie apart from those of the study."""
    out, budget = arguments.out.resolve(), arguments.budget or parse_duration(USUAL_BUDGET)
    if read_manifest(out) is None:
        raise InputError(f"--out: {out} holds no study to explain")
    limit = arguments.time or submitting.spell_time(budget)
    words = [EXPLAIN, str(out), f"--budget={budget:f}s", f"--tolerance={arguments.tolerance:g}"]
    words.append(f"--json={out / FOLDER}/explanation.json")
    script = submitting.make_script(
        scheduler, _make_request(arguments, scheduler, EXPLAIN, limit), words
    )
    if arguments.dry_run:
        print(script, end="")
        return 0
    (out / FOLDER).mkdir(exist_ok=True)
    status = submitting.submit(scheduler, script, out / FOLDER, arguments.wait)
    logs = out / FOLDER / submitting.LOG_FOLDER
    latest = max(logs.glob("*"), key=lambda path: path.stat().st_mtime, default=None)
    if arguments.wait and latest:
        print(printable(read_text(latest)), end="")
    else:
        say(f"the job writes its answer into {logs}")
    return status


def submit(arguments: Namespace) -> int:
    scheduler = submitting.choose_scheduler(must_be_here=not arguments.dry_run)
    scheduler.count_minutes(arguments.time or submitting.USUAL_TIME)  # refused before any build
    if arguments.study == EXPLAIN:
        return _submit_explanation(arguments, scheduler)
    # Built here, because compute nodes often have no compiler and no network.
    job = _prepare(arguments, Site(hosts_requested=arguments.nodes))
    sources, variants = dict(arguments.sources), []
    for variant in job.variants:
        variants.append(depth.fit_probe(variant, sources, None))
        depth.prepare_other_probes(variants[-1], sources)
    if stored := find_structure(arguments.out):  # otherwise the job's hosts decide
        job = fit_to_structure(job, stored, None)
    limit = _choose_time(arguments, replace(job, variants=variants), scheduler)
    request = _make_request(arguments, scheduler, job.study.name, limit)
    script = submitting.make_script(scheduler, request, _spell_run_arguments(arguments, job))
    if arguments.dry_run:
        print(script, end="")
        return 0
    out = arguments.out.resolve()
    with locked(out, runner.LOCK_PATIENCE):
        open_folder(out, job, None, {})
    status = submitting.submit(scheduler, script, out, arguments.wait)
    if arguments.wait:
        if status != 0:
            say(f"the job ended with status {status}; its output is in {out / request.log_folder}")
        if find_done(out, job.schedule):
            conclude(load_results(out), out, arguments.tolerance)
    return status
