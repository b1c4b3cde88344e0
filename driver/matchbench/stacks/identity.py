"""Learns what an MPI is by compiling src/identify_mpi with it and running the result."""

import os
import re
import shlex
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

from matchbench.errors import InputError, UnsupportedError
from matchbench.files import find_suite, read_text, require_room, write_atomically
from matchbench.shell import quote_output, run_briefly
from matchbench.stacks import cache
from matchbench.stacks.families import FAMILIES

PROGRAM = "identify_mpi"
MARK = f"{PROGRAM}\t"
SOURCES = find_suite() / "src" / PROGRAM
LINKED = "linked-libraries"  # beside the program
ROOM_TO_COMPILE = 1 << 20


@dataclass(frozen=True)
class Library:
    identifier: Path  # identify_mpi, compiled with it
    file: str  # empty where it is linked statically
    description: str  # from MPI_Get_library_version
    linked_file: str  # of the same name, against which the wrapper links; empty if unknown


@dataclass(frozen=True)
class Rank:
    pml: str
    host: str
    cores: int
    host_cpus: int
    host_cores: int
    cpus: str


def choose_compiler(env: Mapping[str, str]) -> dict[str, str]:
    """Makes a wrapper call the compiler that builds the suite. Its own may not be installed."""
    variables = (family.compiler_variable for family in FAMILIES if family.compiler_variable)
    compiler = env.get("CC") or "cc"
    if Path(compiler).name.startswith("mpi"):
        return dict(env)  # a wrapper that called itself would never end
    return dict.fromkeys(variables, compiler) | dict(env)


def _find_error(output: str) -> str:
    errors = [line for line in output.splitlines() if "error" in line.lower()]
    return quote_output("\n".join(errors) or output, 1).replace(f"{SOURCES}/", "")


def list_library_folders(flags: str) -> list[str]:
    return [word[2:] for word in shlex.split(flags) if word.startswith("-L/")]


def _compile(wrapper: str, flags: str, env: Mapping[str, str], program: Path) -> None:
    # As CMake does for the suite. Some wrappers leave the library to LD_LIBRARY_PATH.
    folders = list_library_folders(flags)
    program.parent.mkdir(parents=True, exist_ok=True)
    partial = program.with_name(f".{PROGRAM}.{os.getpid()}")
    words = [
        wrapper,
        str(SOURCES / f"{PROGRAM}.c"),
        "-o",
        str(partial),
        "-ldl",
        "-Wl,--export-dynamic",  # for its own fi_fabric
    ]
    words.append("-Wl,--trace")  # the linker names each file that it takes
    done = run_briefly([*words, *(f"-Wl,-rpath,{name}" for name in folders)], choose_compiler(env))
    if done.returncode != 0 or not partial.exists():
        require_room(program.parent, ROOM_TO_COMPILE)
        raise UnsupportedError(
            f"{wrapper} cannot compile an MPI program ({_find_error(done.stderr + done.stdout)}); "
            "load that MPI's module or install its development package, or name another with "
            "--mpicc"
        )
    linked = re.findall(r"/[^()\n]*\.so[.\d]*", done.stdout)
    write_atomically(program.with_name(LINKED), "\n".join(linked))
    partial.replace(program)


def _ask(wrapper: str, program: Path, env: Mapping[str, str]) -> Library:
    done = run_briefly([program], env)
    _, found, answer = done.stdout.partition(MARK)
    if done.returncode != 0 or not found:
        raise UnsupportedError(
            f"a program from {wrapper} does not run ({quote_output(done.stderr)}); load that "
            "MPI's module, or put its libraries on LD_LIBRARY_PATH"
        )
    file, _, description = answer.partition("\n")
    stem = f"{Path(file).name.partition('.so')[0]}.so"
    linked = read_text(program.with_name(LINKED)).splitlines()
    namesake = next((path for path in linked if Path(path).name.startswith(stem)), "")
    real, real_namesake = (os.path.realpath(path) if path else "" for path in (file, namesake))
    return Library(program, real, description.strip(), real_namesake)


def _choose_home(folder: str) -> Path:
    try:
        return cache.choose_writable(folder)
    except InputError:  # a finished cache serves even a user who has no folder to write
        return Path(tempfile.mkdtemp(prefix="matchbench-"))


def observe_library(wrapper: str, flags: str, env: Mapping[str, str], afresh: bool) -> Library:
    """The program is kept, since compute nodes often have no compiler, but it is always run."""
    sources = [path.read_bytes() for path in sorted(SOURCES.iterdir())]
    real = Path(wrapper).resolve()
    # A wrapper that does not show its flags, such as Cray's, takes them from the modules.
    settings = flags or [env.get("LOADEDMODULES"), env.get("PE_ENV")]
    folder = f"identifiers/{cache.make_key(sources, str(real), real.stat().st_mtime, settings)}"
    kept = cache.find_finished(folder, [PROGRAM, LINKED])
    if kept and not afresh:
        try:
            return _ask(wrapper, kept / PROGRAM, env)
        except UnsupportedError:
            pass  # its library may have gone in an upgrade
    program = _choose_home(folder) / PROGRAM
    _compile(wrapper, flags, env, program)
    return _ask(wrapper, program, env)


def name_start(threaded: bool) -> str:
    """The argument on which the program starts MPI, and prints its ranks."""
    return "start-threaded" if threaded else "start"


def read_ranks(output: str) -> list[Rank]:
    """Those of the first job in the output. Ranks that never met each print a job of one."""
    rows = [line.partition(MARK)[2].split("\t") for line in output.splitlines() if MARK in line]
    sizes = [int(row[0]) for row in rows if len(row) == 1 and row[0].isdecimal()]
    ranks = [
        Rank(row[0], row[1], int(row[2]), int(row[3]), int(row[4]), row[5])
        for row in rows
        if len(row) == len(fields(Rank)) and all(map(str.isdecimal, row[2:5]))
    ]
    return ranks[: sizes[0]] if sizes else []
