"""Gives each variant the probe that it asks for, or says why it will have no depth."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from matchbench.errors import InputError, UnsupportedError, say, suggest
from matchbench.running.arms import Arm
from matchbench.running.points import PlannedPoint
from matchbench.running.programs import DeclaredMetric
from matchbench.running.study import Study
from matchbench.running.study_file import Variant
from matchbench.stacks import pml, probes
from matchbench.stacks.engines import ENGINE_VARIABLE, OWN_ENGINE_VARIABLE, UCX_ENGINES
from matchbench.stacks.probes import ProbeKind
from matchbench.stacks.site import Site
from matchbench.stacks.trial import TRIAL_RANKS

NONE, AUTO = "none", "auto"
Sources = dict[str, Path]  # that the user has named, by the kind of probe


def _list_needs(variant: Variant) -> dict[str, list[str]]:
    """For each variable, the kinds without which an outside command would ignore it in silence."""
    needs = defaultdict(list)
    for kind in probes.list_kinds().values():
        for name in set(kind.variables) & variant.env.keys():
            is_engine = name in (ENGINE_VARIABLE, OWN_ENGINE_VARIABLE)
            if not (is_engine and kind.pml == "ucx" and variant.env[name] not in UCX_ENGINES):
                needs[name].append(kind.name)
    return needs


def check_probe_choices(study: Study) -> None:
    choices = [NONE, AUTO, *probes.list_kinds()]
    for variant in study.variants:
        where = f"{study.path}: variant '{variant.name}'"
        if variant.probe not in choices:
            advice = suggest(variant.probe, choices)
            raise InputError(f"{where}: 'probe' must be one of {', '.join(choices)}{advice}")
        for name, kinds in _list_needs(variant).items():
            if variant.probe not in kinds and not variant.setup:  # which may load one
                wanted = " or ".join(f'"{kind}"' for kind in kinds)
                raise InputError(f"{where} sets {name}, which needs probe = {wanted}")


def _load(arm: Arm, kind: ProbeKind, sources: Sources) -> Arm:
    env = probes.load_probe(arm.stack, kind, sources.get(kind.name))
    level = {probes.LEVEL_VARIABLE: arm.variant.probe_level}
    return replace(arm, env=env | level | arm.variant.env, probe=kind.name)


def list_replayable(arm: Arm, point: PlannedPoint) -> list[DeclaredMetric]:
    """The metrics that a replay has to give, because the variant asked for depth in vain."""
    variant = arm.variant
    if arm.probe or variant.probe == NONE or variant.probe_level == "off" or not point.program:
        return []
    return [metric for metric in point.program.description.metrics if metric.from_replay]


def _go_without(arm: Arm, error: UnsupportedError) -> Arm:
    variant = arm.variant
    if _list_needs(variant):
        raise UnsupportedError(f"variant '{variant.name}' needs its probe: {error}") from None
    arm = replace(arm, why_no_probe=str(error))
    outcome = "simulated" if any(list_replayable(arm, p) for p in arm.points) else "unavailable"
    say(f"variant '{variant.name}' runs without a probe, so depth is {outcome}: {error}")
    return arm


def fit_probe(arm: Arm, sources: Sources, site: Site | None) -> Arm:
    """Without a site nothing may be launched, and this host's PML stands for the job's."""
    variant = arm.variant
    if variant.probe == NONE:
        return replace(arm, why_no_probe='the variant has no probe; give it probe = "auto"')
    observed, threaded = "", any(point.threaded for point in arm.points)
    if variant.probe == AUTO and arm.stack.family.has_pml and site is not None:
        # A stack that cannot launch ends the study here, rather than going on without depth.
        ranks = arm.try_launch(site.lay_out(TRIAL_RANKS, threaded))
        observed = ranks[0].pml if ranks else ""
    try:
        probes.require_open_mpi(arm.stack)
        if variant.probe != AUTO:
            return _load(arm, probes.list_kinds()[variant.probe], sources)
        observed = observed or pml.observe_without_launcher(
            arm.stack, variant.launcher_args, threaded
        )
        return _load(arm, probes.find_kind_for(observed), sources)
    except UnsupportedError as error:
        return _go_without(arm, error)


def prepare_other_probes(arm: Arm, sources: Sources) -> None:
    """Compute nodes may choose another PML than the login node, and may be unable to build."""
    if arm.variant.probe != AUTO or not arm.stack.family.has_pml:
        return
    request = pml.find_request(arm.variant.launcher_args, arm.stack.env)
    for kind in probes.list_kinds().values():
        if kind.name == arm.probe or pml.excludes(request, kind.pml):
            continue
        try:
            probes.build_probe(arm.stack, kind, sources.get(kind.name))
        except UnsupportedError as error:
            if str(error) == arm.why_no_probe:
                continue  # that has been said
            outcome = f"will have no depth: {error}"
        else:
            if arm.probe:
                continue
            outcome = "will have depth after all"
        say(f"if the job's hosts choose pml {kind.pml}, variant '{arm.variant.name}' {outcome}")
