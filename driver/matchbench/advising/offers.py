"""What a profile's stack can do without a change to the program: an engine, or another PML."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from matchbench.advising.estimates import USUAL_ENGINE
from matchbench.analysis.card import asks_for_card
from matchbench.errors import UnsupportedError
from matchbench.profiling.fingerprints import recreate_stack
from matchbench.profiling.instrument import OB1, UCX, UCX_MPI_VARIABLE
from matchbench.profiling.profile import Profile
from matchbench.stacks import pml, probes
from matchbench.stacks.engines import ENGINE_VARIABLE
from matchbench.stacks.stack import Stack

# Without them, Open MPI takes UCX only where it finds a Mellanox card.
UCX_ANYWHERE = {"OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}


@dataclass(frozen=True)
class Offers:
    has_engines: bool = False  # under the PML that the program used
    probe_script: str = ""  # that loads them; empty where they are loaded, or not on this machine
    other_pml: dict[str, str] = field(default_factory=dict)  # the variables that select it


def _find_probe_script(stack: Stack, kind: str) -> str | None:
    """None where that probe cannot be had."""
    if (UCX_MPI_VARIABLE if kind == UCX else "MATCHBENCH_PROBE_BUILT_FOR") in os.environ:
        return ""
    try:
        return str(probes.build_probe(stack, probes.find_kind_for(kind)))
    except UnsupportedError:
        return None


def _starts(stack: Stack, variables: dict[str, str]) -> bool:
    try:
        chosen = pml.observe_without_launcher(replace(stack, env=stack.env | variables), [])
    except UnsupportedError:
        return False
    return chosen == variables[pml.VARIABLE]


def _would_give_way(profile: Profile, stack: Stack) -> bool:
    """Inside UCX the engine leaves matching to a card."""
    has_given_way = profile.engine == USUAL_ENGINE != profile.engine_in_effect
    return profile.pml == UCX and (asks_for_card(stack.env) or has_given_way)


def find_offers(profile: Profile, folder: Path) -> Offers:
    if not profile.pml:
        return Offers()
    was_probed = profile.source == "probe"
    try:
        stack = recreate_stack(profile, folder)
    except UnsupportedError:
        return Offers(has_engines=was_probed)
    script = _find_probe_script(stack, profile.pml) if profile.pml in (OB1, UCX) else None
    has_engines = (was_probed or script is not None) and not _would_give_way(profile, stack)
    if profile.pml == OB1:
        candidates = [{pml.VARIABLE: UCX}, {pml.VARIABLE: UCX} | UCX_ANYWHERE]
    else:
        candidates = [{pml.VARIABLE: OB1}]
    other = next((variables for variables in candidates if _starts(stack, variables)), {})
    if other.get(pml.VARIABLE) == OB1 and not has_engines:
        script = _find_probe_script(stack, OB1)
        other |= {} if script is None else {ENGINE_VARIABLE: USUAL_ENGINE}
    return Offers(has_engines, script or "", other)
