"""Puts a probe, the PMPI library or both under a user's own command."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from matchbench.errors import DriverError, InputError, UnsupportedError, say
from matchbench.profiling.forwarding import Launch, find_launcher, forward, preload
from matchbench.profiling.raw import CALLS
from matchbench.shell import ask
from matchbench.stacks import building, pml, probes
from matchbench.stacks.engines import ENGINE_VARIABLE, UCX_ENGINES
from matchbench.stacks.stack import Stack, StackRequest, resolve_stack

OB1, UCX = "ob1", "ucx"  # the kinds of probe, each named as the PML that it sees
PARAMETER = "OMPI_MCA_pml_ob1_match_"
REQUIRE_ENGINE_VARIABLE = "MATCHBENCH_UCX_REQUIRE_ENGINE"
ONE_BUCKET_VARIABLE = "MATCHBENCH_UCX_ONE_BUCKET"
PMPI_FOLDER_VARIABLE = "MATCHBENCH_PROFILE"
UCX_FOLDER_VARIABLE = "MATCHBENCH_UCX_PROFILE"
UCX_MPI_VARIABLE = "MATCHBENCH_PROBE_UCX_FOR"  # from the env.sh of a UCX probe that can profile


def _list_settings(variable: str, folder: Path, trace_bytes: int) -> dict[str, str]:
    """The PMPI library and the UCX probe take the same two, each under its own name."""
    return {variable: str(folder), f"{variable}_TRACE_BYTES": str(trace_bytes)}


@dataclass(frozen=True)
class Instrument:
    stack: Stack
    env: dict[str, str]
    why_no_probe: str  # empty with a probe
    probe_kind: str = ""  # empty without one
    pmpi_library: Path | None = None  # beside a probe, it is preloaded only for a trace
    imposes_engine: bool = True  # otherwise the command may choose its own

    def find_pmpi_folder(self, folder: Path, trace_bytes: int) -> Path | None:
        if not self.probe_kind:
            return folder
        return folder.with_name(CALLS) if self.pmpi_library and trace_bytes else None

    def prepare(
        self,
        words: Sequence[str],
        folder: Path,
        engine: str,
        trace_bytes: int = 0,
        counts: bool = True,
    ) -> Launch:
        """The command and its environment. Without `counts`, a probe keeps only the run time."""
        env = dict(self.env)
        ours: dict[str, str] = {}  # those that a launcher may have to be told of
        if self.probe_kind == OB1:
            settings = {"profile": folder, "trace_bytes": trace_bytes}
            settings["profile_counts"] = int(counts)
            env |= {PARAMETER + name: str(value) for name, value in settings.items()}
        elif self.probe_kind == UCX:
            ours |= _list_settings(UCX_FOLDER_VARIABLE, folder, trace_bytes)
            ours[f"{UCX_FOLDER_VARIABLE}_COUNTS"] = str(int(counts))
            if not counts:  # no row would show that the engine gave way
                ours[REQUIRE_ENGINE_VARIABLE] = "1"
                ours[ONE_BUCKET_VARIABLE] = str(int(engine == "one-bucket"))
            engine = engine if engine in UCX_ENGINES else "stock"
        if self.probe_kind and self.imposes_engine:
            env[ENGINE_VARIABLE] = engine
        pmpi_folder = self.find_pmpi_folder(folder, trace_bytes)
        if self.pmpi_library and pmpi_folder:
            ours |= _list_settings(PMPI_FOLDER_VARIABLE, pmpi_folder, trace_bytes)
            words, preloaded = preload(words, env, self.pmpi_library)
            ours |= preloaded
        if self.stack.family.has_pml:
            return forward(list(words), env | ours, list(ours), self.stack.version)
        return list(words), env | ours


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


def _list_parameters(stack: Stack, env: dict[str, str]) -> str:
    words = [stack.find_tool("ompi_info"), "--param", "pml", "ob1", "--parsable"]
    return ask(words, env) if stack.family.has_pml else ""


def check_engine(instrument: Instrument, engine: str) -> None:
    listing = _list_parameters(instrument.stack, instrument.env)
    engines = re.findall(r"match_engine:enumerator:value:\d+:(\w+)", listing)
    if engine not in engines:
        raise InputError(f"--engine: '{engine}' is not an engine; they are {', '.join(engines)}")


def _load_ob1_probe(stack: Stack) -> dict[str, str]:
    # One that the user has sourced needs no download, but may be older than the profiler.
    sourced = stack.env | os.environ
    is_sourced = "MATCHBENCH_PROBE_BUILT_FOR" in sourced
    if is_sourced and "match_profile" in _list_parameters(stack, sourced):
        return sourced
    return probes.load_probe(stack, probes.find_kind_for(OB1))


def _load_ucx_probe(stack: Stack, source: Path | None) -> dict[str, str]:
    sourced_for = os.environ.get(UCX_MPI_VARIABLE)
    if source is None and sourced_for and os.path.realpath(sourced_for) == stack.library.file:
        return stack.env | os.environ
    env = probes.load_probe(stack, probes.find_kind_for(UCX), source)
    if UCX_MPI_VARIABLE not in env:
        raise UnsupportedError("the installed UCX probe is older than the profiler; build it again")
    return env


def _find_typed_environment(stack: Stack) -> dict[str, str]:
    """The stack's, but with the PML of the user's shell, even if a sourced probe has chosen it."""
    chosen = os.environ.get(pml.VARIABLE)
    return stack.env | ({pml.VARIABLE: chosen} if chosen else {})


def use_probe(words: Sequence[str], stack: Stack) -> Instrument:
    """The probe with all the engines. It selects pml ob1, or raises UnsupportedError."""
    probes.require_open_mpi(stack)
    request = pml.find_request(words, stack.env)
    if pml.excludes(request, OB1):
        raise UnsupportedError(f"that engine is in pml {OB1}, and the command asks for {request}")
    return Instrument(stack, _load_ob1_probe(stack) | {pml.VARIABLE: OB1}, "", OB1)


def predict_pml(words: Sequence[str], stack: Stack) -> str:
    probes.require_open_mpi(stack)
    return pml.predict(words, replace(stack, env=_find_typed_environment(stack)))


def use_ucx_probe(stack: Stack, ucx_source: Path | None = None) -> Instrument:
    """It selects pml ucx, or raises UnsupportedError."""
    return Instrument(stack, _load_ucx_probe(stack, ucx_source) | {pml.VARIABLE: UCX}, "", UCX)


def use_fitting_probe(
    words: Sequence[str], stack: Stack, ucx_source: Path | None = None
) -> Instrument:
    """The probe for the PML that the command uses. Raises UnsupportedError where there is none."""
    kind = probes.find_kind_for(predict_pml(words, stack)).name
    typed = _find_typed_environment(stack)
    env = _load_ucx_probe(stack, ucx_source) if kind == UCX else _load_ob1_probe(stack)
    # Loading selects the probe's PML. Undo that, so that a wrong prediction changes no transport.
    env.pop(pml.VARIABLE, None)
    if pml.VARIABLE in typed:
        env[pml.VARIABLE] = typed[pml.VARIABLE]
    return Instrument(stack, env, "", kind)


def _list_mpi_libraries(path: str | Path, stack: Stack) -> set[str]:
    return set(re.findall(r"\blibmpi(?:ch)?\.so\.\d+", ask(["ldd", str(path)], stack.env)))


def _build_pmpi_library(words: Sequence[str], stack: Stack) -> Path:
    library = building.build_suite(stack, [building.PMPI_TARGET]).find_pmpi_library()
    ours = _list_mpi_libraries(library, stack)
    for program in filter(None, map(shutil.which, words)):
        if theirs := _list_mpi_libraries(program, stack) - ours:
            raise InputError(
                f"{program} uses {theirs.pop()}, which is not {stack.version}; name its MPI with "
                "--mpicc"
            )
    if re.search(r"[\s:]", str(library)):
        raise InputError(
            f"LD_PRELOAD cannot hold '{library}'; set MATCHBENCH_CACHE to a plain path"
        )
    return library


def use_pmpi(words: Sequence[str], stack: Stack, why_no_probe: str) -> Instrument:
    library = _build_pmpi_library(words, stack)
    return Instrument(stack, _find_typed_environment(stack), why_no_probe, pmpi_library=library)


def use_probe_or_pmpi(
    words: Sequence[str], stack: Stack, ucx_source: Path | None = None
) -> Instrument:
    """Leaves the command's transport as it is."""
    try:
        return use_fitting_probe(words, stack, ucx_source)
    except UnsupportedError as error:
        return use_pmpi(words, stack, str(error))


def trace_calls_too(instrument: Instrument, words: Sequence[str]) -> Instrument:
    """Adds the PMPI library to a probe, where it can be used."""
    if instrument.pmpi_library:
        return instrument
    try:
        return replace(instrument, pmpi_library=_build_pmpi_library(words, instrument.stack))
    except DriverError as error:
        say(f"the probe goes on without a trace of the program's calls: {error}")
        return instrument
