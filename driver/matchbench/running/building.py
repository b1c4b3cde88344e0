"""Builds the suite and the probes for one stack, once, into a cache."""

import functools
import hashlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from matchbench.errors import DriverError, UnsupportedError, say
from matchbench.files import find_suite, locked
from matchbench.running.stack import Stack, ask, environment_after

BUILD_PATIENCE = 3600
PROBE_SCRIPTS = {"ob1": "plugin/env.sh", "ucx": "ucx/env.sh"}
SOURCES = ["CMakeLists.txt", "cmake", "include", "src", "patches", "scripts/lib"]


@functools.cache
def _hash_sources() -> str:
    suite = find_suite()
    tops = {suite / name for name in SOURCES}
    tops |= {path.parent for path in suite.glob("*/CMakeLists.txt")} - {suite / "tests"}
    digest = hashlib.sha256()
    for path in sorted(path for top in tops for path in [top, *top.rglob("*")] if path.is_file()):
        digest.update(str(path.relative_to(suite)).encode() + path.read_bytes())
    return digest.hexdigest()


def find_home(stack: Stack) -> Path:
    """Another library, compiler or version of the suite gets another folder."""
    env = os.environ
    default = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "matchbench"
    compiler = [stack.env.get(name, "") for name in ("CC", "CFLAGS", "LDFLAGS")]
    key = hashlib.sha256(repr([_hash_sources(), stack.identity, compiler]).encode()).hexdigest()
    name = f"{stack.version.lower().replace(' ', '-')}-{key[:12]}"
    return Path(env.get("MATCHBENCH_CACHE") or default).absolute() / "builds" / name


def _run_logged(words: Sequence[str | Path], stack: Stack, log: Path) -> bool:
    with log.open("w") as file:
        done = subprocess.run(
            words, env=stack.env, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.STDOUT
        )
    return done.returncode == 0


def build_suite(stack: Stack) -> Path:
    """Returns the folder of the executables."""
    home = find_home(stack)
    tree, finished, log = home / "suite", home / "suite/finished", home / "suite.log"
    with locked(home, BUILD_PATIENCE):
        if not finished.exists():
            if shutil.which("cmake", path=stack.env.get("PATH")) is None:
                raise UnsupportedError("building the suite needs cmake; see matchbench doctor")
            say(f"building the suite for {stack.version}")
            shutil.rmtree(tree, ignore_errors=True)
            configure = ["cmake", "-S", str(find_suite()), "-B", str(tree)]
            build = ["cmake", "--build", str(tree), "--parallel", str(len(os.sched_getaffinity(0)))]
            if not _run_logged([*configure, f"-DMPI_C_COMPILER={stack.mpicc}"], stack, log):
                raise UnsupportedError(
                    f"cannot configure the suite; see {log} and matchbench doctor"
                )
            if not _run_logged(build, stack, log):
                raise DriverError(f"the suite did not compile; see {log}")
            finished.touch()
    return tree / "bin"


def build_probe(stack: Stack, kind: str) -> Path:
    """Returns the script that loads it. Raises UnsupportedError with the reason where none fits."""
    if stack.family != "openmpi":
        raise UnsupportedError(f"the probes need Open MPI, and this is {stack.version}")
    home = find_home(stack)
    # UCX can change beneath an MPI that has not.
    ucx = ask(["ucx_info", "-v"], stack.env) if kind == "ucx" else ""
    prefix = home / f"{kind}-{hashlib.sha256(ucx.encode()).hexdigest()[:8]}"
    script, log = prefix / PROBE_SCRIPTS[kind], home / f"{kind}.log"
    with locked(home, BUILD_PATIENCE):
        if not script.exists():
            say(f"building the {kind} probe for {stack.version}")
            words = ["bash", str(find_suite() / "scripts/build-probe"), "--prefix", str(prefix)]
            words += ["--ucx"] if kind == "ucx" else ["--mpicc", stack.mpicc]
            if not _run_logged(words, stack, log):
                lines = log.read_text(errors="replace").splitlines()
                raise UnsupportedError(lines[-1] if lines else f"see {log}")
    return script


def load_probe(stack: Stack, kind: str) -> dict[str, str]:
    """The stack's environment with that probe in it."""
    script = build_probe(stack, kind)
    # The script asks the ompi_info on PATH whether the probe is stale.
    env = stack.env | {"PATH": f"{Path(stack.mpicc).parent}:{stack.env.get('PATH', '')}"}
    loaded = environment_after([f". {shlex.quote(str(script))}"], env, f"loading the {kind} probe")
    return loaded | {"PATH": stack.env.get("PATH", "")}
