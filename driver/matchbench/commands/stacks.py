"""The doctor and build subcommands."""

from argparse import Namespace
from contextlib import suppress

from matchbench.commands.doctor import print_findings
from matchbench.errors import InputError, UnsupportedError, say
from matchbench.instruments import interface
from matchbench.instruments.built_probes import build_private_mpi
from matchbench.instruments.interface import Instrument
from matchbench.stacks import building, pml
from matchbench.stacks.stack import Stack, StackRequest, resolve_stack


def doctor(arguments: Namespace) -> int:
    return print_findings(StackRequest(arguments.mpicc), arguments.launcher)


def _choose_probes(stack: Stack, asked_for: list[str]) -> list[Instrument]:
    """The usual one, those that were asked for, and the one for the PML that the stack uses."""
    probes = interface.list_probes()
    chosen = [interface.find_probe_with_every_engine(), *(probes[name] for name in asked_for)]
    if stack.family.has_pml:
        with suppress(UnsupportedError):
            chosen.append(interface.require_probe(pml.observe_without_launcher(stack, [])))
    return list(dict.fromkeys(chosen))


def build(arguments: Namespace) -> int:
    if arguments.openmpi_version and not arguments.full:
        raise InputError("--version needs --full")
    mpicc, sources = arguments.mpicc, dict(arguments.sources)
    if arguments.full:  # the private Open MPI keeps what its probe needs
        mpicc = build_private_mpi(mpicc, arguments.source, arguments.openmpi_version)
        print(f"mpicc: {mpicc}")
    elif arguments.source:
        sources[interface.find_probe_with_every_engine().name] = arguments.source
    stack = resolve_stack(StackRequest(mpicc))
    print(f"programs: {building.build_everything(stack).folder / 'bin'}", flush=True)
    interface.find_call_tracer().build(stack)
    for probe in _choose_probes(stack, [*arguments.probes, *sources]):
        try:
            print(f"{probe.name} probe: {probe.build(stack, sources.get(probe.name))}", flush=True)
        except UnsupportedError as error:
            say(f"no {probe.name} probe, so depth is unavailable there: {error}")
    if arguments.full:
        say(f"to measure this Open MPI, give run, submit or profile --mpicc {mpicc}")
    return 0
