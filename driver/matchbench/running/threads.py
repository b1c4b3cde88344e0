"""Says before a study starts, or waits in a queue, that its PML will not take threads."""

from collections.abc import Sequence
from dataclasses import replace

from matchbench.errors import UnsupportedError, say
from matchbench.instruments.interface import list_probes
from matchbench.running.variants import PreparedVariant
from matchbench.stacks import pml


def _check_variant(variant: PreparedVariant) -> None:
    spec = variant.spec
    stack = replace(variant.stack, env=variant.stack.env | pml.read_settings(spec.launcher_args))
    for probe in list_probes().values():
        if not (lack := probe.explain_lack_of_threads(stack)):
            continue
        # Loading a probe selects its PML, unless the variant itself names one.
        loaded, named = (
            list_probes().get(spec.probe),
            pml.find_request(spec.launcher_args, spec.env),
        )
        request = loaded.pml if loaded and not named else pml.read_request(stack)
        if request == probe.pml:
            raise UnsupportedError(
                f"variant '{spec.name}' allows only pml {request}, so its threaded points cannot "
                f"start: {lack}"
            )
        if not pml.excludes(request, probe.pml):
            say(
                f"warning: the threaded points of variant '{spec.name}' will run on another PML, "
                f"or fail where no other reaches the hosts: {lack}"
            )


def check_threads(variants: Sequence[PreparedVariant], places: Sequence[int]) -> None:
    """It goes by the libraries and not by a trial, since a login node may choose another PML."""
    for variant in variants:
        points = (variant.points[place] for place in places)
        has_threads = any(p.threaded and p.ranks and not p.unsupported for p in points)
        if has_threads and variant.stack.family.has_pml:
            _check_variant(variant)
