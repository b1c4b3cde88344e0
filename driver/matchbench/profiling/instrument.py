"""Puts the probe, or else the PMPI library, under a user's own command."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from matchbench.errors import InputError, UnsupportedError
from matchbench.stacks import building, pml, probes
from matchbench.stacks.shell import ask
from matchbench.stacks.stack import Stack, StackRequest, resolve_stack

LAUNCHER = re.compile(r"(mpirun|mpiexec|orterun|oshrun)(\.\w+)?")
PROFILED_PML = "ob1"  # only its probe writes profiles
PARAMETER = "OMPI_MCA_pml_ob1_match_"
ENGINE_VARIABLE = f"{PARAMETER}engine"
PMPI_FOLDER_VARIABLE = "MATCHBENCH_PROFILE"


@dataclass(frozen=True)
class Instrument:
    stack: Stack
    env: dict[str, str]
    why_no_probe: str  # empty with the probe

    def prepare(
        self,
        words: Sequence[str],
        folder: Path,
        engine: str,
        trace_bytes: int = 0,
        counts: bool = True,
    ) -> tuple[list[str], dict[str, str]]:
        """The command and its environment. Without `counts`, only the run time is recorded."""
        if not self.why_no_probe:
            settings = {"profile": folder, "engine": engine, "trace_bytes": trace_bytes}
            settings["profile_counts"] = int(counts)
            return list(words), self.env | {PARAMETER + k: str(v) for k, v in settings.items()}
        at = _find_launcher(words)
        if at is not None and self.stack.family.has_pml:
            # Its launcher passes only OMPI_ variables to other hosts.
            forwarded = ["-x", "LD_PRELOAD", "-x", PMPI_FOLDER_VARIABLE]
            words = [*words[: at + 1], *forwarded, *words[at + 1 :]]
        return list(words), self.env | {PMPI_FOLDER_VARIABLE: str(folder)}


def _find_launcher(words: Sequence[str]) -> int | None:
    return next((at for at, word in enumerate(words) if LAUNCHER.fullmatch(Path(word).name)), None)


def find_stack(words: Sequence[str], mpicc: str | None) -> Stack:
    """The MPI that the command's launcher belongs to, unless the user names one."""
    at = _find_launcher(words)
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


def use_probe(words: Sequence[str], stack: Stack) -> Instrument:
    """Raises UnsupportedError where it cannot be had."""
    probes.require_open_mpi(stack)
    request = pml.find_request(words, stack.env)
    if pml.excludes(request, PROFILED_PML):
        raise UnsupportedError(
            f"the profiler's probe is in pml {PROFILED_PML}, and the command asks for {request}"
        )
    # One that the user has sourced needs no download, but may be older than the profiler.
    sourced = stack.env | os.environ
    is_sourced = "MATCHBENCH_PROBE_BUILT_FOR" in sourced
    if is_sourced and "match_profile" in _list_parameters(stack, sourced):
        return Instrument(stack, sourced, "")
    return Instrument(stack, probes.load_probe(stack, probes.find_kind_for(PROFILED_PML)), "")


def _list_mpi_libraries(path: str | Path, stack: Stack) -> set[str]:
    return set(re.findall(r"\blibmpi(?:ch)?\.so\.\d+", ask(["ldd", str(path)], stack.env)))


def use_pmpi(words: Sequence[str], stack: Stack, why_no_probe: str) -> Instrument:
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
    earlier = stack.env.get("LD_PRELOAD")
    preload = f"{earlier}:{library}" if earlier else str(library)
    return Instrument(stack, stack.env | {"LD_PRELOAD": preload}, why_no_probe)


def use_probe_or_pmpi(words: Sequence[str], stack: Stack) -> Instrument:
    try:
        return use_probe(words, stack)
    except UnsupportedError as error:
        return use_pmpi(words, stack, str(error))
