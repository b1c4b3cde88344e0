"""The compare, report and export subcommands."""

from argparse import Namespace
from pathlib import Path

from matchbench.analysis import comparison as comparing
from matchbench.analysis.offload import judge_offload
from matchbench.analysis.rows import OUTCOMES, find_worst_status
from matchbench.commands.output import open_output, write_document
from matchbench.errors import InputError, say
from matchbench.profiling.folder import holds_profile, load_profile
from matchbench.reading.folders import Results, load_results
from matchbench.reading.runs import holds_runs, list_runs
from matchbench.reading.stops import mark_unreached
from matchbench.reporting import verdicts
from matchbench.reporting.answer import (
    QUICK,
    list_warnings,
    state_answer,
    state_conditions,
    state_worst,
)
from matchbench.reporting.export import write_csv
from matchbench.reporting.profile_section import ProfileSection, make_section
from matchbench.reporting.verdict_files import format_json, format_junit

ROWS_AFTER_RUN = 12


def conclude(
    results: Results,
    folder: Path,
    tolerance: float,
    most_plots: int | None = None,
    profile: ProfileSection | None = None,
) -> None:
    # Importing matplotlib takes a while, and only a report needs it.
    from matchbench.reporting import page
    from matchbench.reporting.declared import make_declared_figures

    variants = results.variants  # a profile's folder may have none
    comparisons = (
        comparing.compare_variants(variants, tolerance / 100, results.unmeasured)
        if variants
        else []
    )
    offload = judge_offload(variants, comparisons) if variants else []
    declared = make_declared_figures(results, comparisons)
    answer = state_answer(results, comparisons, bool(offload), declared.charts)
    answer = [*(profile.answer if profile else []), *answer]
    path = page.write_report(
        results,
        comparisons,
        answer,
        offload,
        declared,
        folder,
        most_plots or page.MOST_PLOTS,
        profile,
    )
    lines = [*answer, *offload, *([profile.advice] if profile else []), ""]
    lines += [f"warning: {warning}" for warning in list_warnings(results.launches)]
    lines += page.describe_shutdowns(results)
    tables = (verdicts.format_table(each, ROWS_AFTER_RUN, results.left_out) for each in comparisons)
    lines += [] if offload else [f"{table}\n" for table in tables]
    print(verdicts.printable("\n".join([*lines, f"report: {path}"])))


def _load_side(path: Path, only: list[str]) -> Results:
    results = load_results(path, needs_cases=False, only=only)
    if len(results.variants) > 1:
        names = ", ".join(results.variants)
        raise InputError(f"{path} holds several variants ({names}); name the folder of one")
    return results


def compare(arguments: Namespace) -> int:
    if arguments.b is None:
        loaded = [load_results(arguments.a, only=arguments.only)]
        sides = list(loaded[0].variants.items())
    else:
        paths = [arguments.a, arguments.b]
        loaded = [_load_side(path, arguments.only) for path in paths]
        sides = [(str(path), each.launches) for path, each in zip(paths, loaded, strict=True)]
        mark_unreached([launch for _, side in sides for launch in side], only_proven=True)
    left_out = list(dict.fromkeys(part for each in loaded for part in each.left_out))
    unmeasured = list(dict.fromkeys(part for each in loaded for part in each.unmeasured))
    is_quick = any(each.is_quick for each in loaded)
    if len(sides) < 2:
        raise InputError(f"{arguments.a} holds only one variant; name two folders to compare")
    comparisons = comparing.compare_sides(sides, arguments.tolerance / 100, unmeasured)
    files = [(arguments.json, format_json), (arguments.junit, format_junit)]
    for path, format_file in files:
        if path is not None:
            write_document(path, format_file(comparisons, left_out))
    status = find_worst_status([comparison.status for comparison in comparisons])
    if all(str(path) != "-" for path, _ in files):
        launches = [launch for _, side in sides for launch in side]
        lines = [*state_worst(comparisons), state_conditions(launches), *[QUICK] * is_quick]
        lines += [f"warning: {warning}" for warning in list_warnings(launches)]
        print(verdicts.printable("\n".join([*lines, ""])))
        print("\n\n".join(verdicts.format_table(each, None, left_out) for each in comparisons))
        if len(comparisons) > 1:
            print(f"\nAll {len(comparisons)} comparisons together: {OUTCOMES[status]}")
    return status


def report(arguments: Namespace) -> int:
    if holds_runs(arguments.results):
        from matchbench.commands.histories import report_history  # slow to import

        return report_history(arguments)
    profile = load_profile(arguments.results) if holds_profile(arguments.results) else None
    results = (
        load_results(arguments.results)
        if profile is None or any(arguments.results.rglob("*.jsonl"))
        else Results(arguments.results.resolve().name, "", {}, [])
    )
    beside = arguments.results if arguments.results.is_dir() else arguments.results.parent
    folder = arguments.out or beside
    folder.mkdir(parents=True, exist_ok=True)
    section = None
    if profile is not None:
        from matchbench.commands.advice import recall_advice  # slow to import, and rarely needed

        section = make_section(profile, *recall_advice(profile, arguments.results))
    conclude(results, folder, arguments.tolerance, arguments.plots, section)
    return 0


def _load_runs(path: Path) -> dict[str, Results]:
    """By name. A run without results is named, and costs only itself."""
    if not holds_runs(path):
        return {path.resolve().name: load_results(path)}
    runs = {}
    for folder in list_runs(path):
        try:
            runs[folder.name] = load_results(folder)
        except InputError as error:
            say(str(error))
    if not runs:
        raise InputError(f"no results in {path}")
    return runs


def export(arguments: Namespace) -> int:
    runs = _load_runs(arguments.results)
    with open_output(arguments.csv) as file:
        left_out = write_csv(runs, file)
    if left_out:
        say(f"{left_out} cases did not succeed, so they have no rows; the report lists them")
    return 0
