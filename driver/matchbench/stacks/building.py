"""The suite for one stack: an existing build, or one in the cache that grows as it is needed."""

import functools
import hashlib
import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from matchbench.errors import DriverError, InputError, UnsupportedError, say
from matchbench.files import find_suite, locked, read_text
from matchbench.stacks import cache
from matchbench.stacks.identity import choose_compiler
from matchbench.stacks.progress import run_step
from matchbench.stacks.stack import Stack

BUILD_PATIENCE = 3600
EXISTING_VARIABLE = "MATCHBENCH_BUILD"
MANIFEST = "share/matchbench/build.json"
SOURCES = ["CMakeLists.txt", "cmake", "data", "include", "src", "patches", "scripts/lib"]
COMPILER_VARIABLES = ["CC", "CFLAGS", "LDFLAGS", "CMAKE_BUILD_TYPE", "PE_ENV"]
CALL_REPLAYER, CODE_MAPPER = "replay_calls", "map_code"
CONFIGURED = "finished/configuration"


class Manifest(BaseModel):
    """cmake/Manifest.cmake writes it."""

    mpicc: str | None
    compiler: str
    flags: str
    programs: list[str]
    left_out: dict[str, str]  # each program that this stack cannot have, with the library it needs
    fingerprinter: str  # the program that finds out how an MPI matches
    replayer: str  # the program that replays traces


@dataclass(frozen=True)
class Suite:
    folder: Path
    manifest: Manifest
    is_cached: bool

    def find_program(self, name: str) -> Path:
        return self.folder / "bin" / name


@functools.cache
def hash_sources() -> str:
    suite = find_suite()
    tops = {suite / name for name in SOURCES}
    tops |= {path.parent for path in suite.glob("*/CMakeLists.txt")} - {suite / "tests"}
    digest = hashlib.sha256()
    for path in sorted(path for top in tops for path in [top, *top.rglob("*")] if path.is_file()):
        digest.update(str(path.relative_to(suite)).encode() + path.read_bytes())
    return digest.hexdigest()


def name_home(stack: Stack) -> str:
    """Inside a cache. Another library, compiler or version of the suite gets another folder."""
    compiler = [stack.env.get(name, "") for name in COMPILER_VARIABLES]
    library = [stack.flags, stack.library.file, stack.library.description]
    key = cache.make_key(hash_sources(), library, compiler)
    return f"builds/{re.sub(r'[^a-z0-9.]+', '-', stack.version.lower())}-{key}"


def _open(folder: Path, is_cached: bool) -> Suite:
    try:
        return Suite(folder, Manifest.model_validate_json(read_text(folder / MANIFEST)), is_cached)
    except (OSError, ValidationError):
        raise InputError(
            f"{folder} is not a build or an installation of this matchbench: it has no readable "
            f"{MANIFEST}"
        ) from None


def find_existing(stack: Stack) -> Suite | None:
    """The one for this stack, among the builds and installations that the user has named."""
    for name in filter(None, os.environ.get(EXISTING_VARIABLE, "").split(":")):
        suite = _open(Path(name).absolute(), is_cached=False)
        wrapper = suite.manifest.mpicc
        if wrapper and Path(wrapper).resolve() == Path(stack.mpicc).resolve():
            return suite
    return None


def _configure(stack: Stack, tree: Path, log: Path) -> None:
    if shutil.which("cmake", path=stack.env.get("PATH")) is None:
        raise UnsupportedError("building the suite needs cmake; see matchbench doctor")
    say(f"configuring the suite for {stack.version}")
    for leftover in (tree / "CMakeCache.txt", tree / MANIFEST):
        leftover.unlink(missing_ok=True)
    words = ["cmake", "-S", str(find_suite()), "-B", str(tree), f"-DMPI_C_COMPILER={stack.mpicc}"]
    if stack.family.wrapper_is_compiler:
        words.append(f"-DCMAKE_C_COMPILER={stack.mpicc}")
    if run_step(words, choose_compiler(stack.env), log) != 0:
        raise UnsupportedError(f"cannot configure the suite; see {log} and matchbench doctor")


def _compile(stack: Stack, tree: Path, targets: list[str], log: Path) -> None:
    what = ", ".join(targets) if len(targets) <= 4 else f"{len(targets)} programs"
    say(f"building {what} for {stack.version}")
    words = ["cmake", "--build", str(tree), "--parallel", str(len(os.sched_getaffinity(0)))]
    if run_step([*words, "--target", *targets], choose_compiler(stack.env), log) != 0:
        raise DriverError(f"the suite did not compile; see {log}")


def _mark(target: str) -> str:
    return f"finished/{target}"


def _build_in_cache(stack: Stack, targets: list[str]) -> Suite:
    folder = f"{name_home(stack)}/suite"
    if finished := cache.find_finished(folder, [CONFIGURED, *map(_mark, targets)]):
        return _open(finished, is_cached=True)
    tree = cache.choose_writable(folder)
    log = tree / "build.log"
    with locked(tree, BUILD_PATIENCE):
        (tree / CONFIGURED).parent.mkdir(exist_ok=True)
        if not (tree / CONFIGURED).exists():
            _configure(stack, tree, log)
            (tree / CONFIGURED).touch()
        if missing := [target for target in targets if not (tree / _mark(target)).exists()]:
            _compile(stack, tree, missing, log)
            for target in missing:
                (tree / _mark(target)).touch()
    return _open(tree, is_cached=True)


def build_suite(stack: Stack, targets: Iterable[str] = ()) -> Suite:
    """With those programs at least. Without any it only learns which programs there can be."""
    return find_existing(stack) or _build_in_cache(stack, sorted(set(targets)))


def build_program(stack: Stack, name: str) -> Path:
    return build_suite(stack, [name]).find_program(name)


def build_helper(stack: Stack, name: str) -> Path:
    return build_suite(stack, [name]).folder / "libexec/matchbench" / name


def build_everything(stack: Stack) -> Suite:
    return build_suite(stack, [*build_suite(stack).manifest.programs, CALL_REPLAYER, CODE_MAPPER])


def find_built(stack: Stack) -> Path | None:
    """Where anything has been built for this stack."""
    existing = find_existing(stack)
    if existing:
        return existing.folder
    return cache.find_finished(f"{name_home(stack)}/suite", [CONFIGURED])
