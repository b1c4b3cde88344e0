"""The explain subcommand."""

import contextlib
import json
import time
from argparse import Namespace
from pathlib import Path

from matchbench.analysis.comparison import Comparison, compare_variants
from matchbench.analysis.rows import VERDICTS
from matchbench.commands.studies import prepare_again
from matchbench.errors import InputError, UnsupportedError
from matchbench.explaining.explanation import Explainer, Explanation
from matchbench.explaining.trials import Laboratory, has_loss, list_losses
from matchbench.files import naming, write_atomically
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
        lines = list(rendering.state(explanation, libraries, script))
    if explanation.cures:
        write_atomically(script, rendering.make_script(explanation.variables))
    faults = (row for row in comparison.rows if VERDICTS[row.verdict] == 1 and not has_loss(row))
    failures = [row.point.label for row in faults]
    lines += [
        f"No search, as it fails or is slow only in some launches: {label}." for label in failures
    ]
    status = explanation.status or int(bool(failures))
    document = rendering.make_document(explanation) | {"exit_status": status, "broken": failures}
    if str(arguments.json) == "-":
        print(json.dumps(document))
        return status
    if arguments.json:
        with naming(arguments.json):
            arguments.json.write_text(json.dumps(document) + "\n", encoding="utf-8")
    print(printable("\n".join(lines).strip()))
    return status
