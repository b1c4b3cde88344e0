"""What each subcommand does. Each returns the exit status."""

import shutil
import sys
from argparse import Namespace
from pathlib import Path

from matchbench.analysis import comparison as comparing
from matchbench.analysis.offload import judge_offload
from matchbench.errors import InputError, UnsupportedError, say
from matchbench.files import locked
from matchbench.profiling.folder import holds_profile, load_profile
from matchbench.profiling.model import Profile
from matchbench.reading.folders import Results, load_results
from matchbench.reading.model import Launch
from matchbench.reporting import verdicts
from matchbench.reporting.export import write_csv
from matchbench.running import building, runner, slurm
from matchbench.running.arms import Arm, fit_openshmem, prepare_arms, take_fingerprint
from matchbench.running.doctor import print_findings
from matchbench.running.folder import open_folder
from matchbench.running.launchers import Site
from matchbench.running.stack import resolve_stack
from matchbench.running.study import Study, Variant, load_study

ROWS_AFTER_RUN = 12


def doctor(arguments: Namespace) -> int:
    return print_findings(Variant(mpicc=arguments.mpicc))


def build(arguments: Namespace) -> int:
    stack = resolve_stack(Variant(mpicc=arguments.mpicc))
    print(f"programs: {building.build_suite(stack)}")
    for kind in ["ob1", "ucx"] if arguments.ucx else ["ob1"]:
        try:
            print(f"{kind} probe: {building.build_probe(stack, kind)}")
        except UnsupportedError as error:
            say(f"no {kind} probe, so depth is unavailable there: {error}")
    return 0


def _prepare(arguments: Namespace) -> tuple[Study, list[Arm]]:
    study = load_study(arguments.study, arguments.quick, dict(arguments.set), arguments.launches)
    arms = prepare_arms(study)
    runner.warn_if_too_few_launches(study, arms)
    return study, arms


def _conclude(
    results: Results,
    folder: Path,
    tolerance: float,
    most_plots: int | None = None,
    profile: Profile | None = None,
) -> None:
    # Importing matplotlib takes a while, and only a report needs it.
    from matchbench.reporting import page

    variants = results.variants  # a profile's folder may have none
    comparisons = comparing.compare_variants(variants, tolerance / 100) if variants else []
    offload = judge_offload(variants, comparisons) if variants else []
    path = page.write_report(
        results, comparisons, offload, folder, most_plots or page.MOST_PLOTS, profile
    )
    lines = [f"warning: {warning}" for warning in page.list_warnings(results)]
    lines += page.describe_shutdowns(results)
    lines += offload or [verdicts.format_table(c, ROWS_AFTER_RUN) + "\n" for c in comparisons]
    print(verdicts.printable("\n".join([*lines, f"report: {path}"])))


def run(arguments: Namespace) -> int:
    site = Site(arguments.launcher, arguments.hosts)
    if site.launcher == "srun" and not arguments.dry_run and shutil.which("srun") is None:
        raise UnsupportedError("--launcher srun: srun is not on PATH")
    study, arms = _prepare(arguments)
    arms = [fit_openshmem(arm) for arm in arms]
    if arguments.dry_run:
        runner.print_commands(study, arms, site, arguments.out)
        return 0
    runner.run_study(study, arms, site, arguments.out)
    results = load_results(arguments.out)
    _conclude(results, arguments.out, arguments.tolerance)
    statuses = [case.status for launch in results.launches for case in launch.cases]
    unsupported = statuses.count("unsupported")
    aside = f"; {unsupported} are unsupported here" if unsupported else ""
    print(f"{statuses.count('ok')} of {len(statuses)} launches succeeded{aside}")
    if {"failed", "timeout"} & set(statuses):
        return 1
    return 0 if "ok" in statuses else UnsupportedError.status


def submit(arguments: Namespace) -> int:
    slurm.count_minutes(arguments.time)
    if not arguments.dry_run:
        slurm.require_sbatch()
    # Built here, because compute nodes often have no compiler and no network.
    study, arms = _prepare(arguments)
    out = arguments.out.resolve()
    words = [f"--out={out}", f"--launcher={arguments.launcher}", f"--launches={study.launches}"]
    words += [f"--tolerance={arguments.tolerance:g}", *(["--quick"] if arguments.quick else [])]
    words += [f"--set={name}={value}" for name, value in arguments.set]
    request = slurm.Request(
        arguments.account, arguments.partition, arguments.nodes, arguments.time, arguments.sbatch
    )
    script = slurm.make_script(study, request, [str(study.path), *words])
    if arguments.dry_run:
        print(script, end="")
        return 0
    with locked(out, runner.LOCK_PATIENCE):
        open_folder(out, study, take_fingerprint(study, arms, Site(arguments.launcher, [])))
    return slurm.submit(script, out, arguments.wait)


def _load_sides(a: Path, b: Path | None) -> list[tuple[str, list[Launch]]]:
    if b is None:
        variants = load_results(a).variants
        if len(variants) != 2:
            raise InputError(f"{a} does not hold exactly two variants; name two folders to compare")
        return list(variants.items())
    sides = []
    for path in (a, b):
        results = load_results(path)
        if len(results.variants) > 1:
            names = ", ".join(results.variants)
            raise InputError(f"{path} holds several variants ({names}); name the folder of one")
        sides.append((str(path), results.launches))
    return sides


def compare(arguments: Namespace) -> int:
    (a_name, a), (b_name, b) = _load_sides(arguments.a, arguments.b)
    comparison = comparing.compare(a, b, (a_name, b_name), arguments.tolerance / 100)
    files = [(arguments.json, verdicts.format_json), (arguments.junit, verdicts.format_junit)]
    for path, format_file in files:
        if str(path) == "-":
            print(format_file(comparison), end="")
        elif path is not None:
            path.write_text(format_file(comparison), encoding="utf-8")
    if all(str(path) != "-" for path, _ in files):
        print(verdicts.format_table(comparison))
    return comparison.status


def report(arguments: Namespace) -> int:
    profile = load_profile(arguments.results) if holds_profile(arguments.results) else None
    results = (
        load_results(arguments.results)
        if profile is None or any(arguments.results.rglob("*.jsonl"))
        else Results(arguments.results.resolve().name, "", {}, [])
    )
    beside = arguments.results if arguments.results.is_dir() else arguments.results.parent
    folder = arguments.out or beside
    folder.mkdir(parents=True, exist_ok=True)
    _conclude(results, folder, arguments.tolerance, arguments.plots, profile)
    return 0


def export(arguments: Namespace) -> int:
    results = load_results(arguments.results)
    if str(arguments.csv) == "-":
        left_out = write_csv(results, sys.stdout)
    else:
        with arguments.csv.open("w", newline="", encoding="utf-8", errors="replace") as file:
            left_out = write_csv(results, file)
    if left_out:
        say(f"{left_out} cases did not succeed, so they have no rows; the report lists them")
    return 0
