"""The explain subcommand."""

import contextlib
import json
import time
from argparse import Namespace
from pathlib import Path

from matchbench.analysis.comparison import Comparison, compare_variants
from matchbench.analysis.rows import VERDICTS
from matchbench.commands.output import write_document
from matchbench.commands.results import write_page
from matchbench.commands.studies import prepare_again
from matchbench.errors import InputError, UnsupportedError
from matchbench.explaining import ANSWER, FOLDER
from matchbench.explaining.explanation import Explainer, Explanation
from matchbench.explaining.trials import Laboratory, has_loss, list_losses
from matchbench.files import write_atomically
from matchbench.reading.folders import Results, load_results
from matchbench.reading.manifest import read_manifest
from matchbench.reporting import explanation as rendering
from matchbench.reporting.verdicts import printable
from matchbench.running.definition import define_job
from matchbench.running.folder import find_change_since
from matchbench.running.variants import take_inventories


def _load_two_sides(folder: Path) -> Results:
    manifest = read_manifest(folder)
    if manifest is None or len(manifest["variants"]) != 2:
        raise InputError(f"{folder} is not the folder of a study with two variants")
    results = load_results(folder)
    if len(results.variants) != 2:
        raise InputError(f"{folder} has the results of only one variant")
    return results


def _search(
    folder: Path, results: Results, comparison: Comparison, budget: float
) -> tuple[Explanation, tuple[str, str]]:
    deadline = time.monotonic() + budget
    with contextlib.ExitStack() as stack:
        job, arguments = prepare_again(folder, stack)
        inventories = take_inventories(job.variants, job.site)
        settings = {name: each.settings for name, each in inventories.items()}
        if change := find_change_since(folder, job, define_job(job.variants, job.site), settings):
            raise InputError(f"the system is no longer that of the study in {folder}: {change}")
        if len(inventories) != 2:
            raise UnsupportedError("an MPI does not tell its settings, so none can be searched")
        old, new = inventories.values()
        longest = max((launch.seconds or 0 for launch in results.launches), default=0)
        laboratory = Laboratory(
            job, folder, comparison.tolerance, arguments.any_placement, budget, deadline, longest
        )
        explainer = Explainer(laboratory, old.settings, new.settings, new.known)
        explanation = explainer.explain(list_losses(job, comparison))
    return explanation, (old.stack.version, new.stack.version)


def explain(arguments: Namespace) -> int:
    folder = arguments.results.resolve()
    results = _load_two_sides(folder)
    (comparison,) = compare_variants(results.variants, arguments.tolerance / 100)
    explanation, script = Explanation(), folder / rendering.SCRIPT
    lines = [f"There is no loss to search for. The study's verdict is: {comparison.verdict}."]
    if any(map(has_loss, comparison.rows)):
        explanation, libraries = _search(folder, results, comparison, arguments.budget)
        lines = list(rendering.state(explanation, libraries, arguments.results / script.name))
    if explanation.cures:
        write_atomically(script, rendering.make_script(explanation.variables))
    faults = (row for row in comparison.rows if VERDICTS[row.verdict] == 1 and not has_loss(row))
    failures = {row.point.label: row.point_name for row in faults}
    lines += [
        f"There is no search for {name}, which fails or is slow only in some launches."
        for name in failures.values()
    ]
    text = printable("\n".join(lines).strip())
    if any(map(has_loss, comparison.rows)):
        (folder / FOLDER).mkdir(exist_ok=True)
        write_atomically(folder / FOLDER / ANSWER, text)
        write_page(results, arguments.results, folder, arguments.tolerance)
    status = explanation.status or int(bool(failures))
    document = rendering.make_document(explanation) | {"exit_status": status, "broken": [*failures]}
    if arguments.json:
        write_document(arguments.json, json.dumps(document) + "\n")
    if str(arguments.json) != "-":
        print(text)
    return status
