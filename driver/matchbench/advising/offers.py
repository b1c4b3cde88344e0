"""What a profile's stack can do without a change to the program: an engine, or another PML."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from matchbench.advising.estimates import USUAL_ENGINE
from matchbench.errors import UnsupportedError
from matchbench.instruments.interface import ENGINE_VARIABLE, Instrument, find_probe, list_probes
from matchbench.profiling.conditions import recreate_stack
from matchbench.profiling.profile import Profile
from matchbench.stacks import pml
from matchbench.stacks.stack import Stack


@dataclass(frozen=True)
class Offers:
    has_engines: bool = False  # under the PML that the program used
    probe_script: str = ""  # that loads them; empty where they are loaded, or not on this machine
    other_pml: dict[str, str] = field(default_factory=dict)  # the variables that select it


def _find_probe_script(stack: Stack, probe: Instrument) -> str | None:
    """None where that probe cannot be had."""
    try:
        return "" if probe.is_in_shell(stack) else str(probe.build(stack))
    except UnsupportedError:
        return None


def _starts(stack: Stack, variables: dict[str, str]) -> bool:
    try:
        chosen = pml.observe_without_launcher(replace(stack, env=stack.env | variables), [])
    except UnsupportedError:
        return False
    return chosen == variables[pml.VARIABLE]


def _list_other_pmls(used: str) -> Iterator[tuple[Instrument, dict[str, str]]]:
    """Those that have a probe, each with the variables that may select it, the fewest first."""
    for probe in (probe for probe in list_probes().values() if probe.pml != used):
        yield probe, {pml.VARIABLE: probe.pml}
        if probe.matcher.insisting:
            yield probe, {pml.VARIABLE: probe.pml, **probe.matcher.insisting}


def find_offers(profile: Profile, folder: Path) -> Offers:
    if not profile.pml:
        return Offers()
    try:
        stack = recreate_stack(profile, folder)
    except UnsupportedError:
        return Offers(has_engines=profile.was_probed)
    script, has_engines = None, False
    if (probe := find_probe(profile.pml)) and probe.offers(USUAL_ENGINE):
        script = _find_probe_script(stack, probe)
        has_given_way = profile.engine == USUAL_ENGINE != profile.engine_in_effect
        is_available = profile.was_probed or script is not None
        has_engines = is_available and not probe.would_give_way(stack.env, has_given_way)
    for other, variables in _list_other_pmls(profile.pml):
        if _starts(stack, variables):
            if other.matcher.has_every_engine and not has_engines:
                script = _find_probe_script(stack, other)
                variables |= {} if script is None else {ENGINE_VARIABLE: USUAL_ENGINE}
            return Offers(has_engines, script or "", variables)
    return Offers(has_engines, script or "")
