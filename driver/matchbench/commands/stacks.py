"""The doctor and build subcommands."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from matchbench.errors import InputError, UnsupportedError, say
from matchbench.stacks import building, pml, probes
from matchbench.stacks.doctor import print_findings
from matchbench.stacks.stack import Stack, StackRequest, resolve_stack


def doctor(arguments: Namespace) -> int:
    return print_findings(StackRequest(arguments.mpicc), arguments.launcher)


def _choose_kinds(stack: Stack, sources: dict[str, Path | None]) -> dict[str, Path | None]:
    """The usual probe, those that were asked for, and the one for the PML that the stack uses."""
    kinds = {next(iter(probes.list_kinds())): None} | sources
    if stack.family.has_pml:
        with suppress(UnsupportedError):
            kinds.setdefault(probes.find_kind_for(pml.observe_without_launcher(stack, [])).name)
    return kinds


def build(arguments: Namespace) -> int:
    if arguments.openmpi_version and not arguments.full:
        raise InputError("--version needs --full")
    mpicc, source = arguments.mpicc, arguments.source
    if arguments.full:
        mpicc = probes.build_private_mpi(mpicc, source, arguments.openmpi_version)
        source = None  # the private Open MPI keeps what its probe needs
        print(f"mpicc: {mpicc}")
    stack = resolve_stack(StackRequest(mpicc))
    sources = {"ob1": source}
    if arguments.ucx or arguments.ucx_source:
        sources["ucx"] = arguments.ucx_source
    print(f"programs: {building.build_everything(stack).folder / 'bin'}", flush=True)
    for name, its_source in _choose_kinds(stack, sources).items():
        try:
            script = probes.build_probe(stack, probes.list_kinds()[name], its_source)
            print(f"{name} probe: {script}", flush=True)
        except UnsupportedError as error:
            say(f"no {name} probe, so depth is unavailable there: {error}")
    if arguments.full:
        say(f"to measure this Open MPI, give run, submit or profile --mpicc {mpicc}")
    return 0
