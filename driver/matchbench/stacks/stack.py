"""An MPI installation, and the environment that it runs in."""

import filecmp
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from matchbench.errors import InputError, UnsupportedError
from matchbench.shell import ask, environment_after
from matchbench.stacks.families import Family, recognise
from matchbench.stacks.identity import Library, list_library_folders, observe_library
from matchbench.stacks.variables import base_environment

USUAL_WRAPPER = "mpicc"
# A batch script has no module function unless it reads one of these. A package that was removed
# may have left its file behind, which then fails.
FIND_MODULES = """for file in /etc/profile.d/*{lmod,modules}.sh; do
type module >/dev/null 2>&1 || . "$file" 2>/dev/null; done; true"""


@dataclass(frozen=True)
class StackRequest:
    mpicc: str = ""  # empty for the usual one
    mpirun: str = ""
    modules: list[str] = field(default_factory=list)
    setup: str = ""
    env: dict[str, str] = field(default_factory=dict)
    label: str = ""  # for messages, such as "variant 'a'"


@dataclass(frozen=True)
class Stack:
    mpicc: str
    mpirun: str  # empty where it has none
    family: Family
    version: str  # with the family's name
    library: Library
    flags: str  # as the wrapper shows them
    env: dict[str, str]
    shell: dict[str, str]  # the environment before this stack was set up

    def find_tool(self, name: str) -> str:
        """The installation's own program of that name, if it has one."""
        beside = Path(self.mpicc).with_name(name)
        return str(beside) if beside.exists() else name


def list_libraries(program: str | Path, env: Mapping[str, str]) -> dict[str, str]:
    """The file that the loader finds for each shared library."""
    found = re.findall(r"(\S+) => (/.*) \(0x", ask(["ldd", program], env))
    return {name: os.path.realpath(file) for name, file in found}


def find_core_library(stack: Stack) -> str:
    """The file that does the MPI's work. From Open MPI 6 on, libmpi holds only the entry points."""
    loaded = list_libraries(stack.library.identifier, stack.env)
    cores = (file for name, file in loaded.items() if name.startswith("libopen_mpi.so"))
    return next(cores, stack.library.file)


def find_foreign_mpi(program: str | Path, stack: Stack) -> str:
    """The MPI library that a program is linked to, if it is not this stack's."""
    own = stack.library.file
    for name, file in list_libraries(program, stack.env).items() if own else []:
        if re.match(r"libmpi(ch)?\.so", name) and file != own:
            return file
        # An MPI that also offers the standard ABI keeps that library beside its usual one.
        if name.startswith("libmpi_abi.so") and Path(file).parent != Path(own).parent:
            return file
    return ""


def describe_wrong_library(stack: Stack) -> str:
    """Nothing, unless the loader finds another MPI than the one that the wrapper links against."""
    loaded, linked = Path(stack.library.file), Path(stack.library.linked_file)
    if not stack.library.linked_file or loaded == linked:
        return ""
    # Python's packages of an MPI have copies where other installations have links.
    own_folders = {linked.parent, *(Path(f).resolve() for f in list_library_folders(stack.flags))}
    if loaded.parent in own_folders and filecmp.cmp(loaded, linked, shallow=False):
        return ""
    return (
        f"programs from {stack.mpicc} are linked against {linked}, but would load {loaded}; put "
        f"{linked.parent} first in LD_LIBRARY_PATH, or take the other MPI out of it and LD_PRELOAD"
    )


def _set_up(request: StackRequest, shell: dict[str, str]) -> dict[str, str]:
    steps = [FIND_MODULES] if request.modules else []
    steps += [f"module load {shlex.quote(module)}" for module in request.modules]
    if request.setup:
        steps.append(f". {shlex.quote(request.setup)}")
    env = environment_after(steps, shell, f"setting up {request.label}") if steps else shell
    return env | request.env


def _find_wrapper(name: str, env: Mapping[str, str]) -> str:
    # In Cray's environment the plain compiler is the wrapper, and any mpicc is a sideline.
    usual = "cc" if "CRAYPE_VERSION" in env else USUAL_WRAPPER
    path = shutil.which(name or usual, path=env.get("PATH"))
    if path is not None:
        return str(Path(path).absolute())
    if name in ("", USUAL_WRAPPER):
        raise UnsupportedError(
            f"cannot find {name or usual}; load an MPI's module, or name its wrapper with --mpicc"
        )
    raise InputError(f"cannot find {name}; name an MPI's compiler wrapper, such as its bin/mpicc")


def _identify(
    request: StackRequest, env: dict[str, str], shell: dict[str, str], afresh: bool
) -> Stack:
    mpicc = _find_wrapper(request.mpicc, env)
    flags = ask([mpicc, "-show"], env)
    library = observe_library(mpicc, flags, env, afresh)
    family, version = recognise(library.description)
    if request.mpirun:
        mpirun = shutil.which(request.mpirun, path=env.get("PATH"))
        if mpirun is None:
            raise InputError(f"cannot find {request.mpirun}")
    else:
        mpirun = family.find_launcher(Path(mpicc), env.get("PATH"))
    return Stack(mpicc, mpirun, family, version, library, flags, env, shell)


def resolve_stack(request: StackRequest, afresh: bool = False) -> Stack:
    """With `afresh`, proves that the wrapper still compiles, even if it has before."""
    shell = base_environment()
    env = _set_up(request, shell)
    try:
        return _identify(request, env, shell, afresh)
    except (InputError, UnsupportedError) as error:
        raise type(error)(f"{request.label}: {error}" if request.label else str(error)) from None
