"""Puts the probe, or else the PMPI library, under a user's own command."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from matchbench.errors import InputError, UnsupportedError
from matchbench.running import building
from matchbench.running.stack import Stack, ask, resolve_stack
from matchbench.running.study import Variant

LAUNCHER = re.compile(r"(mpirun|mpiexec|orterun|oshrun)(\.\w+)?")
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
        if at is not None and self.stack.family == "openmpi":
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
    return resolve_stack(Variant(name="profile", mpicc=mpicc or "mpicc"))


def _find_chosen_pml(words: Sequence[str], stack: Stack) -> str:
    chosen = [value for key, value in pairwise(words) if key == "pml"]
    chosen += [word.partition("=")[2] for word in words if word.startswith("OMPI_MCA_pml=")]
    return chosen[-1] if chosen else stack.env.get("OMPI_MCA_pml", "ob1")


def _list_parameters(stack: Stack, env: dict[str, str]) -> str:
    words = [str(Path(stack.mpicc).with_name("ompi_info")), "--param", "pml", "ob1", "--parsable"]
    return ask(words, env) if stack.family == "openmpi" else ""


def check_engine(instrument: Instrument, engine: str) -> None:
    listing = _list_parameters(instrument.stack, instrument.env)
    engines = re.findall(r"match_engine:enumerator:value:\d+:(\w+)", listing)
    if engine not in engines:
        raise InputError(f"--engine: '{engine}' is not an engine; they are {', '.join(engines)}")


def _load_probe(words: Sequence[str], stack: Stack) -> dict[str, str]:
    pml = _find_chosen_pml(words, stack)
    if stack.family == "openmpi" and pml.startswith("^") == ("ob1" in pml):
        raise UnsupportedError(
            f"the profiler's probe is in pml ob1, and the command asks for {pml}"
        )
    # One that the user has sourced needs no download, but may be older than the profiler.
    sourced = stack.env | os.environ
    if "MATCHBENCH_PROBE_BUILT_FOR" in sourced and "match_profile" in _list_parameters(
        stack, sourced
    ):
        return sourced
    return building.load_probe(stack, "ob1")


def _list_mpi_libraries(path: str | Path, stack: Stack) -> set[str]:
    return set(re.findall(r"\blibmpi(?:ch)?\.so\.\d+", ask(["ldd", str(path)], stack.env)))


def _preload(words: Sequence[str], stack: Stack) -> dict[str, str]:
    library = building.build_suite(stack).parent / "lib/libmatchbench_pmpi.so"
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
    return stack.env | {"LD_PRELOAD": f"{earlier}:{library}" if earlier else str(library)}


def choose_instrument(words: Sequence[str], stack: Stack, pmpi: bool | None = None) -> Instrument:
    """With `pmpi` None, falls back on the PMPI library where the probe cannot be had."""
    why_no_probe = "--pmpi was given"
    if not pmpi:
        try:
            return Instrument(stack, _load_probe(words, stack), "")
        except UnsupportedError as error:
            if pmpi is not None:
                raise
            why_no_probe = str(error)
    return Instrument(stack, _preload(words, stack), why_no_probe)
