"""The compare, report and export subcommands."""

from argparse import Namespace
from pathlib import Path

from matchbench.analysis import comparison as comparing
from matchbench.analysis.offload import judge_offload
from matchbench.analysis.rows import find_worst_status
from matchbench.commands.output import open_output, write_document
from matchbench.errors import InputError, say
from matchbench.explaining import ANSWER, FOLDER
from matchbench.files import read_text
from matchbench.profiling.folder import holds_profile, load_profile
from matchbench.reading.folders import Results, load_results
from matchbench.reading.launches import Launch
from matchbench.reading.manifest import MANIFEST
from matchbench.reading.runs import has_numbered_subfolders, holds_runs, list_runs
from matchbench.reading.stops import mark_unreached
from matchbench.reporting import verdicts
from matchbench.reporting.answer import (
    Answer,
    list_warnings,
    state_answer,
)
from matchbench.reporting.export import write_csv
from matchbench.reporting.verdict_files import format_json, format_junit

ROWS_AFTER_RUN = 12


def _as_study(path: Path) -> Path | None:
    return path if (path / MANIFEST).is_file() else None


def _format_warnings(results: Results) -> str:
    return "\n".join(f"warning: {warning}" for warning in list_warnings(results.launches))


def _make_folder(options: Namespace) -> Path:
    beside = options.results if options.results.is_dir() else options.results.parent
    folder: Path = options.out or beside
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def write_page(
    results: Results, home: Path, folder: Path, tolerance: float, most_plots: int | None = None
) -> tuple[Path, Answer, list[str]]:
    """Of the results in `home`. Also gives its answer, and the evidence for a terminal."""
    # Importing matplotlib takes a while, and only a page needs it.
    from matchbench.reporting import page
    from matchbench.reporting.declared import make_declared_figures

    variants = results.variants
    comparisons = comparing.compare_variants(variants, tolerance / 100, results.unmeasured)
    offload = judge_offload(variants, comparisons)
    declared = make_declared_figures(results, comparisons)
    kept = home / FOLDER / ANSWER
    explanation = read_text(kept) if kept.is_file() else ""
    unexplained = None if explanation else _as_study(home)
    answer = state_answer(results, comparisons, unexplained, offload, declared.charts)
    path = page.write_report(
        results, comparisons, answer, declared, explanation, folder, most_plots or page.MOST_PLOTS
    )
    tables = [] if offload else [verdicts.format_table(c, ROWS_AFTER_RUN) for c in comparisons]
    return (
        path,
        answer,
        [*tables, _format_warnings(results), "\n".join(page.describe_shutdowns(results))],
    )


def conclude(
    results: Results,
    home: Path,
    tolerance: float,
    remark: str = "",
    options: Namespace | None = None,
) -> None:
    """Writes the page, and prints the answer. `options` are those of the report subcommand."""
    folder, most_plots = (_make_folder(options), options.plots) if options else (home, None)
    path, answer, evidence = write_page(results, home, folder, tolerance, most_plots)
    print(answer.format(*evidence, f"{remark}\nreport: {path}".strip()))


def _load_side(path: Path, only: list[str]) -> Results:
    results = load_results(path, needs_cases=False, only=only)
    if len(results.variants) > 1:
        names = ", ".join(results.variants)
        raise InputError(f"{path} holds several variants ({names}); name the folder of one")
    return results


def _load_two(paths: list[Path], only: list[str]) -> tuple[Results, list[tuple[str, list[Launch]]]]:
    """All of both as one, and each side's launches."""
    a, b = (_load_side(path, only) for path in paths)
    mark_unreached(a.launches + b.launches, only_proven=True)
    both = Results(
        title="",
        description="",
        variants={"A": a.launches, "B": b.launches},
        notes=[],
        left_out=list(dict.fromkeys(a.left_out + b.left_out)),
        unmeasured=list(dict.fromkeys(a.unmeasured + b.unmeasured)),
        is_quick=a.is_quick or b.is_quick,
    )
    return both, list(zip(map(str, paths), both.variants.values(), strict=True))


def compare(arguments: Namespace) -> int:
    if arguments.b is None:
        results = load_results(arguments.a, only=arguments.only)
        sides = list(results.variants.items())
    else:
        results, sides = _load_two([arguments.a, arguments.b], arguments.only)
    if len(sides) < 2:
        raise InputError(f"{arguments.a} holds only one variant; name two folders to compare")
    comparisons = comparing.compare_sides(sides, arguments.tolerance / 100, results.unmeasured)
    files = [(arguments.json, format_json), (arguments.junit, format_junit)]
    for path, format_file in files:
        if path is not None:
            write_document(path, format_file(comparisons, results.left_out))
    if all(str(path) != "-" for path, _ in files):
        answer = state_answer(results, comparisons, None if arguments.b else _as_study(arguments.a))
        print(answer.format(*map(verdicts.format_table, comparisons), _format_warnings(results)))
    return find_worst_status([comparison.status for comparison in comparisons])


def report(arguments: Namespace) -> int:
    """The other kinds of page are slow to import."""
    home = arguments.results
    if holds_profile(home):
        from matchbench.reporting.profile_page import write_profile_page

        path, answer = write_profile_page(load_profile(home), home, _make_folder(arguments))
    elif holds_runs(home):
        from matchbench.reporting.history_page import write_history_page
        from matchbench.watching.history import judge_history

        history = judge_history(home, arguments.tolerance / 100)
        path, answer = write_history_page(history, _make_folder(arguments), arguments.plots)
    else:
        if has_numbered_subfolders(home):
            say(
                "the subfolders are read as one run; if they are of different times, use "
                "matchbench history, or name them after their dates"
            )
        conclude(load_results(home), home, arguments.tolerance, options=arguments)
        return 0
    print(answer.format(f"report: {path}"))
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
