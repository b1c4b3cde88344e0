"""A stack's OpenSHMEM, as a trial launch finds it: its launcher, its threads, and how it ends."""

import contextlib
import itertools
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from matchbench.errors import InputError
from matchbench.files import read_text
from matchbench.shell import ask, quote_output
from matchbench.stacks import cache
from matchbench.stacks.identity import choose_compiler
from matchbench.stacks.processes import MARK, run_launch
from matchbench.stacks.stack import Stack

TRIAL_SECONDS = 60
# Some builds crash in shmem_finalize while Open MPI's memory hooks are in use.
REMEDY = {"memory": "^patcher"}
REMEDY_TEXT = "--mca memory ^patcher"
SETS_MEMORY = re.compile(r"\bOMPI_MCA_memory\b|mca[\s=]+memory\b|^\s*memory\s*=", re.MULTILINE)
PARAMETER_FILE_FLAGS = ("tune", "am")
PROGRAM = r"""
#include <shmem.h>
#include <stdio.h>

int main(void)
{
    int level = SHMEM_THREAD_SINGLE;
    if (shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) != 0)
        return 1;
    printf("granted SHMEM_THREAD_%s\n", level == SHMEM_THREAD_MULTIPLE     ? "MULTIPLE"
                                        : level == SHMEM_THREAD_SERIALIZED ? "SERIALIZED"
                                        : level == SHMEM_THREAD_FUNNELED   ? "FUNNELED"
                                                                           : "SINGLE");
    fflush(stdout);
    shmem_finalize();
    return 0;
}
"""


@dataclass(frozen=True)
class OpenShmem:
    launcher: str
    present: bool = True
    problem: str = ""  # why the trial could not be built or started
    thread_level: str = ""
    crashes: bool = False  # at exit, under the user's own settings
    user_chose: bool = False  # the parameter that the remedy would set
    mca: dict[str, str] = field(default_factory=dict)  # the remedy, where it is needed and works

    def describe_exit(self) -> str:
        if not self.crashes:
            return "shuts down cleanly"
        if self.mca:
            return f"crashes in shmem_finalize without {REMEDY_TEXT}, which the driver adds"
        if self.user_chose:
            why = f"your own setting of 'memory' is kept, so the driver does not add {REMEDY_TEXT}"
        else:
            why = f"{REMEDY_TEXT} does not help"
        return f"crashes in shmem_finalize, and {why}; results are kept"


def _find_launcher(stack: Stack) -> str:
    """The oshrun beside mpirun, unless it belongs to another Open MPI. mpirun does as well."""
    oshrun = Path(stack.mpirun).parent / "oshrun"
    if not stack.mpirun or not oshrun.exists():
        return stack.mpirun
    number = stack.version.split()[-1]
    same = oshrun.samefile(stack.mpirun) or number in ask([str(oshrun), "-V"], stack.env).split()
    return str(oshrun) if same else stack.mpirun


def has_own_setting(stack: Stack, launcher_args: Sequence[str]) -> bool:
    """In a variable, among the launcher's arguments, or in a file of parameters."""
    texts = [" ".join(launcher_args)]
    for flag, names in itertools.pairwise(launcher_args):
        for name in names.split(",") if flag.lstrip("-") in PARAMETER_FILE_FLAGS else []:
            with contextlib.suppress(OSError):
                texts.append(read_text(Path(name)))
    if "OMPI_MCA_memory" in stack.env or any(map(SETS_MEMORY.search, texts)):
        return True
    tool = stack.find_tool("ompi_info")
    info = ask([tool, "--parsable", "--level", "9", "--param", "memory", "all"], stack.env)
    return ":param:memory:source:file" in info


def _make_scratch(stack: Stack) -> tempfile.TemporaryDirectory[str]:
    """In the cache if possible, because inside an allocation the rank may start on another host."""
    try:
        builds = cache.choose_writable("builds")
        builds.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=".trial-", dir=builds, ignore_cleanup_errors=True)
    except (OSError, InputError):
        return tempfile.TemporaryDirectory(prefix="matchbench-")


def _run(words: list[str], env: dict[str, str], folder: Path) -> tuple[bool, str]:
    log = folder / "log"
    outcome = run_launch(words, env | {MARK: folder.name}, str(folder), log, TRIAL_SECONDS)
    late = f"no end after {TRIAL_SECONDS} s\n" if outcome.status is None else ""
    return outcome.status == 0, late + read_text(log)


def try_openshmem(stack: Stack, launcher_args: Sequence[str] = ()) -> OpenShmem:
    """Starts and ends one rank, and again with the remedy if that crashed. Never cached, because
    the answer changes with UCX and with the user's settings."""
    if not stack.family.has_pml:
        return OpenShmem(stack.mpirun, present=False, problem=f"{stack.version} has none")
    launcher = _find_launcher(stack)
    # No wait for a rank that is already dead.
    env = {"OMPI_MCA_odls_base_sigkill_timeout": "0"} | choose_compiler(stack.env)
    with _make_scratch(stack) as name:
        folder = Path(name)
        (folder / "trial.c").write_text(PROGRAM)
        built, output = _run([stack.mpicc, "trial.c", "-o", "trial", "-loshmem"], env, folder)
        if not built:
            problem = f"{stack.mpicc} cannot build an OpenSHMEM program ({quote_output(output)})"
            return OpenShmem(launcher, present=False, problem=problem)
        start = [launcher, "-np", "1", "--bind-to", "none"] if launcher else []
        program = str(folder / "trial")
        clean, output = _run([*start, program], env, folder)
        granted = re.search(r"granted (\w+)", output)
        if granted is None:
            return OpenShmem(launcher, problem=f"one rank did not start ({quote_output(output)})")
        found = OpenShmem(launcher, thread_level=granted[1], crashes=not clean)
        if clean:
            return found
        if has_own_setting(stack, launcher_args):
            return replace(found, user_chose=True)
        remedy = {f"OMPI_MCA_{name}": value for name, value in REMEDY.items()}
        helped, _ = _run([*start, program], env | remedy, folder)
        return replace(found, mca=REMEDY) if helped else found
