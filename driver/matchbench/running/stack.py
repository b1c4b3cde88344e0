"""An MPI installation, and the environment that a variant runs in."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from matchbench.errors import InputError, UnsupportedError
from matchbench.running.study import Variant

ASKING_SECONDS = 120
# A batch script has no module function unless it reads these.
FIND_MODULES = """type module >/dev/null 2>&1 || for file in /etc/profile.d/*{lmod,modules}.sh; do
[ ! -r "$file" ] || . "$file"; done"""


@dataclass(frozen=True)
class Stack:
    mpicc: str
    mpirun: str
    family: str  # "openmpi" or "mpich"
    version: str
    identity: str  # changes when the library does
    env: dict[str, str]


def ask(words: Sequence[str], env: Mapping[str, str]) -> str:
    """The command's output, or nothing where it cannot run or fails."""
    try:
        done = subprocess.run(
            words,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=ASKING_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout if done.returncode == 0 else ""


def environment_after(steps: Sequence[str], env: Mapping[str, str], what: str) -> dict[str, str]:
    """Runs lines of bash, each of which must succeed, and returns what they exported."""
    script = "".join(f"{{ {step}\n}} >&2 || exit\n" for step in steps) + "env -0"
    try:
        done = subprocess.run(
            ["bash", "-c", script],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=ASKING_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{what} did not finish in {ASKING_SECONDS} s") from None
    if done.returncode != 0 or not done.stdout:
        raise InputError(f"{what} failed: {done.stderr.decode(errors='replace').strip()}")
    entries = (os.fsdecode(entry).partition("=") for entry in done.stdout.split(b"\0") if entry)
    return {name: value for name, _, value in entries}


def base_environment() -> dict[str, str]:
    """The user's, without a probe that they have sourced: the study says which to use."""
    env = dict(os.environ)
    if env.pop("MATCHBENCH_PROBE_BUILT_FOR", None):
        for name in ("OMPI_MCA_mca_base_component_path", "OMPI_MCA_pml"):
            env.pop(name, None)
    if os.geteuid() == 0:
        env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return env


def _find_launcher(variant: Variant, mpicc: Path, search_path: str | None) -> str | None:
    if variant.mpirun:
        return shutil.which(variant.mpirun, path=search_path)
    # Debian tells its MPIs apart by a suffix, as in mpicc.mpich.
    beside = (mpicc.with_name(name + mpicc.suffix) for name in ("mpirun", "mpiexec"))
    return next((str(path) for path in beside if path.exists()), None)


def resolve_stack(variant: Variant) -> Stack:
    label = f"variant '{variant.name}'"
    steps = [FIND_MODULES] if variant.modules else []
    steps += [f"module load {shlex.quote(module)}" for module in variant.modules]
    steps += [f". {shlex.quote(variant.setup)}"] if variant.setup else []
    env = base_environment()
    env = (environment_after(steps, env, f"setting up {label}") if steps else env) | variant.env

    mpicc = shutil.which(variant.mpicc, path=env.get("PATH"))
    if mpicc is None:
        error = UnsupportedError if variant.mpicc == "mpicc" else InputError
        raise error(
            f"{label}: cannot find {variant.mpicc}; matchbench doctor says how to get an MPI"
        )
    mpicc = str(Path(mpicc).absolute())
    mpirun = _find_launcher(variant, Path(mpicc), env.get("PATH"))
    if mpirun is None:
        raise InputError(f"{label}: cannot find {variant.mpirun or 'an mpirun beside ' + mpicc}")

    banner = ask([mpirun, "--version"], env)
    is_open_mpi = "Open MPI" in banner or "OpenRTE" in banner
    if not is_open_mpi and "HYDRA" not in banner and "Intel(R) MPI" not in banner:
        raise UnsupportedError(f"{label}: {mpirun} is neither Open MPI's launcher nor MPICH's")
    number = next((word for word in banner.split() if word[0].isdigit()), "")
    return Stack(
        mpicc=mpicc,
        mpirun=mpirun,
        family="openmpi" if is_open_mpi else "mpich",
        version=f"{'Open MPI' if is_open_mpi else 'MPICH'} {number}",
        identity="\n".join([mpicc, number, ask([mpicc, "-show"], env)]),
        env=env,
    )
