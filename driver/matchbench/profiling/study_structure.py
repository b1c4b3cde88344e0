"""Fits a study's options to the way in which its MPI keeps posted receives."""

from dataclasses import replace

from matchbench.errors import InputError, UnsupportedError, say
from matchbench.instruments.interface import STOCK_ENGINE, list_probes
from matchbench.profiling import surveys
from matchbench.profiling.conditions import Conditions, select_transport
from matchbench.profiling.fingerprints import FingerprintSurvey
from matchbench.profiling.structures import find_known_queue, read_fingerprint
from matchbench.running.job import Job
from matchbench.running.points import Shelf, list_points
from matchbench.running.study import Study
from matchbench.running.variants import PreparedVariant
from matchbench.stacks.site import Site

UNKNOWN = "unknown"


def _take_fingerprint(variant: PreparedVariant, site: Site) -> str:
    stack = replace(variant.stack, env=variant.env)
    launcher, survey = replace(variant.launcher, stack=stack), FingerprintSurvey(stack.version)
    conditions = Conditions(select_transport(stack.env))
    with surveys.make_scratch(launcher) as scratch:
        path = surveys.find_or_take(survey, launcher, site, conditions, scratch / survey.name)
        return read_fingerprint(path).posted.structure


def _find_structure(variant: PreparedVariant, site: Site | None) -> tuple[str, str]:
    """With the evidence for it. Without a site nothing may be launched, and it may stay open."""
    if variant.probe:
        engine = str(variant.points[0].params.get("engine", STOCK_ENGINE))
        pml = list_probes()[variant.probe].pml
        known = find_known_queue(pml, engine)
        return known.structure if known else "indexed", f"the {engine} engine of pml {pml}"
    if site is None:
        return "", ""
    try:
        return _take_fingerprint(variant, site), "by its fingerprint"
    except UnsupportedError as error:
        return UNKNOWN, str(error)


def _describe_choice(study: Study, structure: str) -> str:
    choices = (
        f"{benchmark.name} runs with --{name} {','.join(values)}"
        for benchmark in study.benchmarks
        for name, values in benchmark.by_structure.get(structure, {}).items()
    )
    usual = " and ".join(dict.fromkeys(one.name for one in study.benchmarks if one.by_structure))
    return " and ".join(dict.fromkeys(choices)) or f"{usual} keeps its usual options"


def fit_to_structure(job: Job, stored: str, site: Site | None) -> Job:
    """`stored` is the structure of earlier results, which a resumed study must keep."""
    study = job.study
    if not any(benchmark.by_structure for benchmark in study.benchmarks):
        return job
    structure, evidence = (
        (stored, "as in the earlier launches") if stored else _find_structure(job.variants[0], site)
    )
    if not structure:
        return job
    choice = f"posted queue is {structure} ({evidence}), so {_describe_choice(study, structure)}"
    say(f"the {choice}")
    study = replace(
        study,
        benchmarks=[
            replace(one, options=one.options | one.by_structure.get(structure, {}))
            for one in study.benchmarks
        ],
        structure=structure,
        departures=f"{study.departures} Here the {choice}.".lstrip(),
    )
    shelves = [Shelf(study, variant.spec, variant.stack) for variant in job.variants]
    variants = [
        replace(variant, points=list_points(study, variant.spec, shelf, shelves))
        for variant, shelf in zip(job.variants, shelves, strict=True)
    ]
    if len(variants[0].points) != len(job.variants[0].points):
        raise InputError(f"{study.path}: 'by_structure' must not change the number of points")
    return replace(job, study=study, variants=variants)
