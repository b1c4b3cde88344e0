"""Puts a probe, a tracer of calls or both under a user's own command."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from matchbench.errors import DriverError, InputError, UnsupportedError, say
from matchbench.instruments.interface import (
    ENGINE_VARIABLE,
    STOCK_ENGINE,
    Instrument,
    ProfileRequest,
    Sources,
    find_call_tracer,
    find_probe_with_every_engine,
    list_probes,
    require_open_mpi,
    require_probe,
)
from matchbench.profiling.forwarding import Launch, find_launcher, forward, keep_in_exports, preload
from matchbench.profiling.raw import CALLS
from matchbench.stacks import pml
from matchbench.stacks.stack import Stack, StackRequest, resolve_stack


@dataclass(frozen=True)
class Setup:
    """The instruments of a profile, and the environment in which they are loaded."""

    stack: Stack
    env: dict[str, str]
    probe: Instrument | None = None
    why_no_probe: str = ""
    tracer: Instrument | None = None
    imposes_engine: bool = True  # otherwise the command may choose its own

    def list_folders(self, folder: Path) -> dict[Instrument, Path]:
        """Where each instrument that takes part writes."""
        folders = {self.probe: folder} if self.probe else {}
        if self.tracer:
            folders[self.tracer] = folder.with_name(CALLS) if self.probe else folder
        return folders

    def prepare(
        self,
        words: Sequence[str],
        folder: Path,
        engine: str,
        trace_bytes: int = 0,
        counts: bool = True,
    ) -> Launch:
        """The command and its environment. Without `counts`, a probe keeps only the run time."""
        ours: dict[str, str] = {}
        for instrument, its_folder in self.list_folders(folder).items():
            request = ProfileRequest(its_folder, engine, trace_bytes, counts)
            attachment = instrument.attach(self.stack, request)
            ours |= attachment.variables
            if attachment.preload:
                words, preloaded = preload(words, self.env | ours, attachment.preload)
                ours |= preloaded
        if self.probe and self.imposes_engine:
            ours[ENGINE_VARIABLE] = engine if self.probe.offers(engine) else STOCK_ENGINE
        words = keep_in_exports(words, list(ours))
        if not self.stack.family.has_pml:
            return list(words), self.env | ours
        foreign = [name for name in ours if not name.startswith("OMPI_")]  # it forwards its own
        return forward(list(words), self.env | ours, foreign, self.stack.version)


def find_stack(words: Sequence[str], mpicc: str | None) -> Stack:
    """The MPI that the command's launcher belongs to, unless the user names one."""
    at = find_launcher(words)
    launcher = None if at is None else shutil.which(words[at])
    if mpicc is None and launcher is not None:
        path = Path(launcher)
        suffix = ".mpich" if path.suffix == ".hydra" else path.suffix
        plain, named = path.with_name("mpicc"), path.with_name(f"mpicc{suffix}")
        # Under one name where both are the same program, so that one build serves both.
        is_other = named.exists() and named.resolve() != plain.resolve()
        mpicc = str(named) if is_other else str(plain) if plain.exists() else None
    return resolve_stack(StackRequest(mpicc or ""))


def _load(probe: Instrument, stack: Stack, source: Path | None) -> dict[str, str]:
    """One that the user has sourced needs no download."""
    if source is None and probe.is_in_shell(stack):
        return stack.env | os.environ
    return probe.load(stack, source)


def _find_typed_environment(stack: Stack) -> dict[str, str]:
    """The stack's, but with the PML of the user's shell, even if a sourced probe has chosen it."""
    chosen = os.environ.get(pml.VARIABLE)
    return stack.env | ({pml.VARIABLE: chosen} if chosen else {})


def _predict_pml(words: Sequence[str], stack: Stack) -> str:
    require_open_mpi(stack)
    return pml.predict(words, replace(stack, env=_find_typed_environment(stack)))


def use_probe(
    probe: Instrument, words: Sequence[str], stack: Stack, source: Path | None = None
) -> Setup:
    """For the sake of an engine. It selects the probe's PML, or raises UnsupportedError."""
    require_open_mpi(stack)
    request = pml.find_request(words, stack.env)
    if pml.excludes(request, probe.pml):
        raise UnsupportedError(
            f"that engine is in pml {probe.pml}, and the command asks for {request}"
        )
    return Setup(stack, _load(probe, stack, source) | {pml.VARIABLE: probe.pml}, probe)


def use_tracer(stack: Stack, why_no_probe: str) -> Setup:
    tracer = find_call_tracer()
    tracer.build(stack)
    return Setup(stack, _find_typed_environment(stack), None, why_no_probe, tracer)


def use_what_fits(words: Sequence[str], stack: Stack, sources: Sources) -> Setup:
    """The probe of the command's PML, or else the tracer. Its transport stays as it is."""
    try:
        probe = require_probe(_predict_pml(words, stack))
        env = _load(probe, stack, sources.get(probe.name))
    except UnsupportedError as error:
        return use_tracer(stack, str(error))
    # Loading selects the probe's PML. Undo that, so that a wrong prediction changes no transport.
    env = {name: value for name, value in env.items() if name != pml.VARIABLE}
    if chosen := _find_typed_environment(stack).get(pml.VARIABLE):
        env[pml.VARIABLE] = chosen
    return Setup(stack, env, probe)


def use_engine(engine: str, words: Sequence[str], stack: Stack, sources: Sources) -> Setup:
    """Under the command's own PML if that has the engine, and otherwise under the one with all."""
    fullest = find_probe_with_every_engine()
    others = {p.pml: p for p in list_probes().values() if p is not fullest and p.offers(engine)}
    if others and (probe := others.get(_predict_pml(words, stack))):
        try:
            env = _load(probe, stack, sources.get(probe.name))
        except UnsupportedError as error:
            say(
                f"changing to pml {fullest.pml} for this engine, because pml {probe.pml} has no "
                f"probe here: {error}"
            )
        else:
            offered = " and ".join(probe.matcher.engines)
            say(f"keeping pml {probe.pml}; engines other than {offered} run under {fullest.pml}")
            return Setup(stack, env | {pml.VARIABLE: probe.pml}, probe)
    setup = use_probe(fullest, words, stack)
    engines = fullest.list_engines(stack, setup.env)
    if engine not in engines:
        raise InputError(f"--engine: '{engine}' is not an engine; they are {', '.join(engines)}")
    fullest.warn_of_selecting()
    return setup


def add_tracer(setup: Setup) -> Setup:
    """To a probe, where it can be used."""
    if setup.tracer:
        return setup
    try:
        return replace(setup, tracer=use_tracer(setup.stack, "").tracer)
    except DriverError as error:
        say(f"the probe goes on without the times of the program's calls: {error}")
        return setup
