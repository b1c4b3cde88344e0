"""What decides how an MPI matches. What was learnt under other conditions does not hold."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from matchbench.errors import InputError, UnsupportedError
from matchbench.files import read_text
from matchbench.instruments.interface import ENGINE_VARIABLE, PARAMETER_PREFIX
from matchbench.profiling.profile import Profile
from matchbench.stacks import pml
from matchbench.stacks.stack import Stack, StackRequest, resolve_stack
from matchbench.tuning import is_never_recorded

SEARCH_PATH = "LD_LIBRARY_PATH"
# The variables that can select another transport, and with it another way of matching. Those that
# place ranks are left out, because they would not fit a job of two.
TRANSPORT_VARIABLES = (
    *(f"OMPI_MCA_{name}" for name in ("pml", "btl", "mtl", "opal_common", "mca_base_component")),
    *("UCX_", "MPIR_CVAR_", "MPICH_", "MV2_", "MVP_", "FI_"),
    *("I_MPI_FABRICS", "I_MPI_SHM", "I_MPI_OFI"),
)


def select_transport(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in env.items()
        if name.startswith(TRANSPORT_VARIABLES)
        and not is_never_recorded(name)
        and (name == ENGINE_VARIABLE or not name.startswith(PARAMETER_PREFIX))
    }


@dataclass(frozen=True)
class Conditions:
    """What is empty was not recorded."""

    transport: dict[str, str]  # with Open MPI's choice of PML, however that came about
    processor: str = ""
    card: str = ""  # one that matches unasked
    builds: dict[str, str] = field(default_factory=dict)  # by the name of each of MPI's files

    def find_other_build(self, other: "Conditions") -> str:
        """Each loads only the parts that it needs, so only the files of both are compared."""
        common = sorted(self.builds.keys() & other.builds.keys())
        if self.builds and not any(name.startswith("libmpi") for name in common):
            return "another MPI library" if other.builds else "a build that it does not name"
        differing = (name for name in common if self.builds[name] != other.builds[name])
        return next((f"another build of {name}" for name in differing), "")

    def find_other_setting(self, other: "Conditions") -> str:
        names = sorted(self.transport.keys() | other.transport.keys())
        differing = (n for n in names if self.transport.get(n) != other.transport.get(n))
        return next((f"another setting of {name}" for name in differing), "")

    def find_other_processor(self, other: "Conditions") -> str:
        is_other = self.processor and self.processor != other.processor
        return f"another processor, {other.processor or 'unknown'}" if is_other else ""


def parse_conditions(
    stack: str, variables: Mapping[str, str], chosen_pml: str, where: Path | None
) -> Conditions:
    """`stack` is as src/sampling/libraries.h describes it."""
    facts, builds = {}, {}
    for kind, _, rest in (line.partition(" ") for line in stack.splitlines()):
        facts[kind] = rest
        if kind == "library":
            build, _, path = rest.partition(" ")
            if not re.fullmatch("[0-9a-f]{16}", build):
                raise InputError(f"{where} is damaged: '{build}' is not the build of a library")
            builds[Path(path).name.partition(".so")[0]] = build
    transport = select_transport(variables) | ({pml.VARIABLE: chosen_pml} if chosen_pml else {})
    return Conditions(transport, facts.get("processor", ""), facts.get("card", ""), builds)


def _find_job_file(profile: Profile, folder: Path, suffix: str) -> Path | None:
    """The first rank 0 wrote it, beside its times or its call trace."""
    firsts = (process.timing or process.calls for process in profile.processes if not process.rank)
    paths = ((folder / first.path).with_suffix(suffix) for first in firsts if first)
    return next((path for path in paths if path.exists()), None)


def _read_job_variables(profile: Profile, folder: Path) -> dict[str, str]:
    path = _find_job_file(profile, folder, ".settings")
    entries = filter(None, path.read_bytes().split(b"\0")) if path else []
    return {name: value for name, _, value in (os.fsdecode(e).partition("=") for e in entries)}


def read_job_conditions(profile: Profile, folder: Path) -> Conditions:
    path = _find_job_file(profile, folder, ".stack")
    variables = _read_job_variables(profile, folder)
    return parse_conditions(read_text(path) if path else "", variables, profile.pml, path)


def recreate_stack(profile: Profile, folder: Path) -> Stack:
    """The profile's MPI, with its job's transport and libraries in place of this shell's."""
    # Path.exists would raise where the MPI lies in another user's closed folder.
    is_here = os.path.exists(profile.mpicc)  # noqa: PTH110
    stack = resolve_stack(StackRequest(profile.mpicc)) if is_here else None
    if stack is None or stack.version != profile.library:
        raise UnsupportedError(f"{profile.library} is not at {profile.mpicc} on this machine")
    if not _find_job_file(profile, folder, ".settings"):
        return stack
    ours = select_transport(stack.env)
    env = {name: value for name, value in stack.env.items() if name not in ours}
    # A probe's libraries work only with the rest of its environment.
    search_path = (
        "" if profile.was_probed else _read_job_variables(profile, folder).get(SEARCH_PATH)
    )
    env |= {SEARCH_PATH: search_path} if search_path else {}
    return replace(stack, env=env | read_job_conditions(profile, folder).transport)
