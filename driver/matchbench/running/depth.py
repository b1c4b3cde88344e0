"""Gives each variant the probe that it asks for, or says why it will have no depth."""

from collections import defaultdict
from dataclasses import replace

from matchbench.errors import InputError, UnsupportedError, say, suggest
from matchbench.instruments import interface
from matchbench.instruments.interface import (
    ENGINE_VARIABLE,
    LEVEL_VARIABLE,
    OWN_ENGINE_VARIABLE,
    Instrument,
    Sources,
    list_probes,
)
from matchbench.running.points import PlannedPoint
from matchbench.running.programs import DeclaredMetric
from matchbench.running.study import Study
from matchbench.running.study_file import Variant
from matchbench.running.variants import PreparedVariant
from matchbench.stacks import pml
from matchbench.stacks.site import Site
from matchbench.stacks.trial import TRIAL_RANKS

NONE, AUTO = "none", "auto"


def _list_needs(spec: Variant) -> dict[str, list[str]]:
    """For each variable, the probes without which an outside command would ignore it in silence."""
    needs = defaultdict(list)
    for probe in list_probes().values():
        for name in set(probe.variables) & spec.env.keys():
            is_engine = name in (ENGINE_VARIABLE, OWN_ENGINE_VARIABLE)
            if not is_engine or probe.offers(spec.env[name]):
                needs[name].append(probe.name)
    return needs


def check_probe_choices(study: Study) -> None:
    choices = [NONE, AUTO, *list_probes()]
    for spec in study.variants:
        where = f"{study.path}: variant '{spec.name}'"
        if spec.probe not in choices:
            advice = suggest(spec.probe, choices)
            raise InputError(f"{where}: 'probe' must be one of {', '.join(choices)}{advice}")
        for name, probes in _list_needs(spec).items():
            if spec.probe not in probes and not spec.setup:  # which may load one
                wanted = " or ".join(f'"{probe}"' for probe in probes)
                raise InputError(f"{where} sets {name}, which needs probe = {wanted}")


def _load(variant: PreparedVariant, probe: Instrument, sources: Sources) -> PreparedVariant:
    env = probe.load(variant.stack, sources.get(probe.name))
    level = {LEVEL_VARIABLE: variant.spec.probe_level}
    return replace(variant, env=env | level | variant.spec.env, probe=probe.name)


def list_replayable(variant: PreparedVariant, point: PlannedPoint) -> list[DeclaredMetric]:
    """The metrics that a replay has to give, because the variant asked for depth in vain."""
    spec = variant.spec
    if variant.probe or spec.probe == NONE or spec.probe_level == "off" or not point.program:
        return []
    return [metric for metric in point.program.description.metrics if metric.from_replay]


def _go_without(variant: PreparedVariant, error: UnsupportedError) -> PreparedVariant:
    spec = variant.spec
    if _list_needs(spec):
        raise UnsupportedError(f"variant '{spec.name}' needs its probe: {error}") from None
    variant = replace(variant, why_no_probe=str(error))
    outcome = (
        "simulated" if any(list_replayable(variant, p) for p in variant.points) else "unavailable"
    )
    say(f"variant '{spec.name}' runs without a probe, so depth is {outcome}: {error}")
    return variant


def fit_probe(variant: PreparedVariant, sources: Sources, site: Site | None) -> PreparedVariant:
    """Without a site nothing may be launched, and this host's PML stands for the job's."""
    spec = variant.spec
    if spec.probe == NONE:
        return replace(variant, why_no_probe='the variant has no probe; give it probe = "auto"')
    observed, threaded = "", any(point.threaded for point in variant.points)
    if spec.probe == AUTO and variant.stack.family.has_pml and site is not None:
        # A stack that cannot launch ends the study here, rather than going on without depth.
        ranks = variant.try_launch(site.lay_out(TRIAL_RANKS, threaded))
        observed = ranks[0].pml if ranks else ""
    try:
        interface.require_open_mpi(variant.stack)
        if spec.probe != AUTO:
            return _load(variant, list_probes()[spec.probe], sources)
        observed = observed or pml.observe_without_launcher(
            variant.stack, spec.launcher_args, threaded
        )
        return _load(variant, interface.require_probe(observed), sources)
    except UnsupportedError as error:
        return _go_without(variant, error)


def prepare_other_probes(variant: PreparedVariant, sources: Sources) -> None:
    """Compute nodes may choose another PML than the login node, and may be unable to build."""
    if variant.spec.probe != AUTO or not variant.stack.family.has_pml:
        return
    request = pml.find_request(variant.spec.launcher_args, variant.stack.env)
    for probe in list_probes().values():
        if probe.name == variant.probe or pml.excludes(request, probe.pml):
            continue
        try:
            probe.build(variant.stack, sources.get(probe.name))
        except UnsupportedError as error:
            if str(error) == variant.why_no_probe:
                continue  # that has been said
            outcome = f"will have no depth: {error}"
        else:
            if variant.probe:
                continue
            outcome = "will have depth after all"
        say(f"if the job's hosts choose pml {probe.pml}, variant '{variant.name}' {outcome}")
