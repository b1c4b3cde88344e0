"""The probes that scripts/build-probe builds, each from its file in scripts/lib/probes."""

import functools
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from matchbench import __version__
from matchbench.errors import DriverError, InputError, UnsupportedError, say
from matchbench.files import find_suite, locked, read_text
from matchbench.instruments.interface import Instrument, Measure, require_open_mpi
from matchbench.shell import ask, environment_after, find_bash, run_briefly
from matchbench.stacks import cache
from matchbench.stacks.building import BUILD_PATIENCE, find_existing, name_home
from matchbench.stacks.identity import choose_compiler
from matchbench.stacks.progress import read_last_line, run_step
from matchbench.stacks.stack import Stack
from matchbench.stacks.variables import base_environment

SCRIPT = "build-probe"
PRIVATE_FOLDER = "private"
# The script, its env.sh and the probes' guards then give their advice in the driver's commands.
AS_DRIVER = {"MATCHBENCH_CALLER": "driver"}
BUILD_VARIABLES = ("MATCHBENCH_PROBE_CFLAGS", "MATCHBENCH_PROBE_LOADING")


@dataclass(frozen=True)
class _Row:
    """What build-probe --list says of one kind."""

    place: int
    pml: str
    script: str  # that loads it, inside its prefix
    variables: list[str]


def _spell(*words: str) -> list[str]:
    return [find_bash(), str(find_suite() / "scripts" / SCRIPT), *words]


@functools.cache
def _read_table() -> dict[str, _Row]:
    lines = ask(_spell("--list"), {"PATH": os.environ.get("PATH", os.defpath)}).splitlines()
    rows = enumerate(line.split("\t") for line in lines)
    return {name: _Row(place, pml, path, names.split()) for place, (name, pml, path, names) in rows}


def _make_environment(env: dict[str, str], prefix: Path | None = None) -> dict[str, str]:
    env = choose_compiler(env) | AS_DRIVER
    if prefix is not None:  # sources are kept in the cache that this user can write
        writable = next(folder for folder in cache.list_caches() if prefix.is_relative_to(folder))
        env[cache.VARIABLE] = str(writable)
    return env


def _explain(status: int, last_line: str) -> DriverError:
    reason = last_line.removeprefix(f"{SCRIPT}: ").rstrip(".")
    return InputError(reason) if status == InputError.status else UnsupportedError(reason)


def _run_build(words: list[str], env: dict[str, str], prefix: Path) -> None:
    log = prefix / "build.log"
    command = _spell(*words, "--prefix", str(prefix / "probe"))
    if status := run_step(command, _make_environment(env, prefix), log):
        last_line = read_last_line(log)
        if status != DriverError.status:
            raise _explain(status, last_line)
        # A study can go on without its probe, but `build --full` has then simply failed.
        if "--full" in words:
            raise DriverError(str(_explain(status, last_line)))
        raise _explain(status, f"{last_line} See {log}")


def _require_this_version(script: Path) -> None:
    if f" of matchbench {__version__}." not in read_text(script).partition("\n")[0]:
        raise InputError(
            f"{script} is not of matchbench {__version__}; build it again with scripts/{SCRIPT}"
        )


class BuiltProbe(Instrument):
    measures = frozenset({Measure.SEARCHES})

    @property
    def preference(self) -> int:
        return _read_table()[self.name].place

    @property
    def pml(self) -> str:
        return _read_table()[self.name].pml

    @property
    def variables(self) -> list[str]:
        return _read_table()[self.name].variables

    def check_fit(self, stack: Stack) -> str:
        require_open_mpi(stack)
        words = _spell("--kind", self.name, "--mpicc", stack.mpicc, "--check")
        done = run_briefly(words, _make_environment(stack.env))
        if done.returncode != 0:
            raise _explain(UnsupportedError.status, done.stderr.strip().rpartition("\n")[2])
        return done.stdout.strip()

    def build(self, stack: Stack, source: Path | None = None) -> Path:
        require_open_mpi(stack)
        script = f"probe/{_read_table()[self.name].script}"
        existing = find_existing(stack)
        if existing and source is None and (existing.folder / script).exists():
            _require_this_version(existing.folder / script)
            return existing.folder / script
        # What the probe is built for, such as UCX, can change beneath an MPI that has not.
        settings = [stack.env.get(name, "") for name in BUILD_VARIABLES]
        key = cache.make_key(self.check_fit(stack), *settings)
        folder = f"{name_home(stack)}/{self.name}-{key}"
        if finished := cache.find_finished(folder, [script]):
            return finished / script
        home = cache.choose_writable(folder)
        with locked(home, BUILD_PATIENCE):
            if not (home / script).exists():
                say(f"building the {self.name} probe for {stack.version}")
                words = ["--kind", self.name, "--mpicc", stack.mpicc]
                if source is not None:
                    words += ["--source", str(source)]
                _run_build(words, stack.env, home)
        return home / script

    def load(self, stack: Stack, source: Path | None = None) -> dict[str, str]:
        step = f". {shlex.quote(str(self.build(stack, source)))}"
        # The script asks the ompi_info on PATH whether the probe is stale.
        path = stack.env.get("PATH", "")
        env = _make_environment(stack.env) | {"PATH": f"{Path(stack.mpicc).parent}:{path}"}
        loaded = environment_after([step], env, f"loading the {self.name} probe")
        only_for_the_script = env.keys() - stack.env.keys() - AS_DRIVER.keys()
        return {k: v for k, v in loaded.items() if k not in only_for_the_script} | {"PATH": path}


def build_private_mpi(mpicc: str, source: Path | None, version: str) -> str:
    """An Open MPI that can take every probe. Returns its compiler wrapper."""
    home, words = cache.choose_writable(PRIVATE_FOLDER), ["--full"]
    for flag, value in [("--mpicc", mpicc), ("--source", source), ("--version", version)]:
        if value:
            words += [flag, str(value)]
    env = base_environment()
    with locked(home, BUILD_PATIENCE):
        say(f"building a private Open MPI in {home}; that takes about 15 minutes on 2 cores")
        _run_build(words, env, home)
    step = f". {shlex.quote(str(home / 'probe/env.sh'))}"
    selected = environment_after([step], env | AS_DRIVER, "selecting the private Open MPI")
    return str(Path(selected["PATH"].partition(":")[0]) / "mpicc")
