"""The run and submit subcommands."""

from argparse import Namespace
from dataclasses import replace

from matchbench.commands.results import conclude
from matchbench.errors import UnsupportedError
from matchbench.files import locked
from matchbench.reading.folders import load_results
from matchbench.running import depth, runner, slurm
from matchbench.running.arms import fit_openshmem, prepare_arms
from matchbench.running.folder import open_folder
from matchbench.running.runner import Job
from matchbench.running.selection import select_points
from matchbench.running.study import load_study
from matchbench.stacks.site import Site


def _prepare(arguments: Namespace, site: Site) -> Job:
    settings = dict(arguments.set)
    study = load_study(
        arguments.study, arguments.quick, settings, arguments.launches, arguments.mpicc
    )
    depth.check_probe_choices(study)
    arms = prepare_arms(study, arguments.launcher)
    job = Job(study, arms, select_points(arms[0].points, arguments.only), site)
    runner.warn_if_too_few_launches(job)
    return job


def _list_sources(arguments: Namespace) -> depth.Sources:
    return {"ucx": arguments.ucx_source} if arguments.ucx_source else {}


def run(arguments: Namespace) -> int:
    job = _prepare(arguments, Site(arguments.hosts))
    if not arguments.dry_run:
        for arm in job.arms:
            arm.launcher.require_program()
    site = None if arguments.dry_run else job.site
    arms = [depth.fit_probe(arm, _list_sources(arguments), site) for arm in job.arms]
    job = replace(job, arms=[fit_openshmem(arm) for arm in arms])
    if arguments.dry_run:
        runner.print_commands(job, arguments.out)
        return 0
    runner.run_study(job, arguments.out, arguments.any_placement)
    results = load_results(arguments.out)
    conclude(results, arguments.out, arguments.tolerance)
    statuses = [case.status for launch in results.launches for case in launch.cases]
    unsupported = statuses.count("unsupported")
    aside = f"; {unsupported} are unsupported here" if unsupported else ""
    print(f"{statuses.count('ok')} of {len(statuses)} launches succeeded{aside}")
    if {"failed", "timeout"} & set(statuses):
        return 1
    return 0 if "ok" in statuses else UnsupportedError.status


def _spell_run_arguments(arguments: Namespace, job: Job) -> list[str]:
    words = [str(job.study.path), f"--out={arguments.out.resolve()}"]
    words += [f"--launches={job.study.launches}", f"--tolerance={arguments.tolerance:g}"]
    for name in ("launcher", "mpicc", "ucx_source", "quick", "any_placement"):
        flag, value = f"--{name.replace('_', '-')}", getattr(arguments, name)
        if value:
            words.append(flag if value is True else f"{flag}={value}")
    words += [f"--set={name}={value}" for name, value in arguments.set]
    return words + [f"--only={pattern}" for pattern in arguments.only]


def submit(arguments: Namespace) -> int:
    slurm.count_minutes(arguments.time)
    if not arguments.dry_run:
        slurm.require_sbatch()
    # Built here, because compute nodes often have no compiler and no network.
    job, sources = _prepare(arguments, Site()), _list_sources(arguments)
    for arm in job.arms:
        depth.prepare_other_probes(depth.fit_probe(arm, sources, None), sources)
    request = slurm.Request(
        arguments.account, arguments.partition, arguments.nodes, arguments.time, arguments.sbatch
    )
    script = slurm.make_script(job.study, request, _spell_run_arguments(arguments, job))
    if arguments.dry_run:
        print(script, end="")
        return 0
    out = arguments.out.resolve()
    with locked(out, runner.LOCK_PATIENCE):
        open_folder(out, job.study, job.arms, None)
    return slurm.submit(script, out, arguments.wait)
