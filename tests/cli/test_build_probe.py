"""scripts/build-probe on the installed Open MPI, and on copies with planted faults."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
AWKWARD = 'it\'s a "dir" $(touch planted) `touch planted` & *'
PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    int level, index;
    MPI_Init(&argc, &argv);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_Barrier(MPI_COMM_WORLD);
    puts(MPI_T_cvar_get_index("pml_ob1_match_engine", &index) == MPI_SUCCESS ? "probe" : "stock");
    MPI_T_finalize();
    return MPI_Finalize();
}
"""
# Compiles each C file once, for the tests that build the same probe again. No test edits a header.
CACHING_COMPILER = r"""
for argument; do case $argument in *.c) file=$argument ;; esac; done
case " $* " in *" -c "*) ;; *) exec gcc "$@" ;; esac
object=$(basename "$file" .c).o
kept=${0%/*}/$(sha256sum <"$file" | cut -c 1-32).o
[ ! -e "$kept" ] || exec cp "$kept" "$object"
gcc "$@" && cp "$object" "$kept.$$" && mv "$kept.$$" "$kept"
"""
Result = subprocess.CompletedProcess[str]
pytestmark = [pytest.mark.xdist_group("built-probe"), pytest.mark.slow]


def environment(**extra: str) -> dict[str, str]:
    kept = {k: v for k, v in os.environ.items() if not k.startswith("OMPI_MCA_")}
    if os.geteuid() == 0:
        kept |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return kept | {"OMPI_MCA_btl": "self,vader", "MATCHBENCH_PROBE_CFLAGS": "-O0"} | extra


def run(*command: str | Path, cwd: Path | None = None, **extra: str) -> Result:
    return subprocess.run(
        command,
        cwd=cwd,
        env=environment(**extra),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def write_script(path: Path, body: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def assert_refused(result: Result, code: int, words: str) -> None:
    assert result.returncode == code, result.stderr
    assert words in result.stderr.splitlines()[-1]


@dataclass
class Built:
    prefix: Path
    version: str
    program: Path
    attempts: list[Result]
    compiler: str

    def shell(self, script: str, shell: str = "sh", **extra: str) -> Result:
        """Runs script with env.sh as $1 and the MPI program as $2."""
        arguments = (self.prefix / "env.sh", self.program)
        return run(shell, "-uc", script, shell, *arguments, cwd=self.prefix.parent, **extra)

    def patch_name(self) -> str:
        return f"patches/openmpi-{self.version.rsplit('.', 1)[0]}.patch"


@pytest.fixture(scope="module")
def built(tmp_path_factory: pytest.TempPathFactory) -> Built:
    """One installation, made by two builds that race for an awkwardly named prefix."""
    folder = tmp_path_factory.mktemp("built")
    prefix = folder / AWKWARD
    command = (ROOT / "scripts/build-probe", "--prefix", prefix)
    compiler = str(write_script(folder / "objects/cc", CACHING_COMPILER))
    with ThreadPoolExecutor() as pool:
        attempts = list(pool.map(lambda _: run(*command, cwd=folder, OMPI_CC=compiler), range(2)))
    found = re.search(r"built the probe for Open MPI (\S+)\. ", attempts[0].stderr)
    assert found, attempts[0].stderr
    mpicc = shutil.which("mpicc.openmpi") or shutil.which("mpicc")
    assert mpicc
    (folder / "program.c").write_text(PROGRAM)
    assert run(mpicc, "program.c", "-o", "program", cwd=folder).returncode == 0
    return Built(prefix, found[1], folder / "program", attempts, compiler)


@pytest.fixture
def project(tmp_path: Path) -> Path:
    bytecode = shutil.ignore_patterns("__pycache__")  # another test may be writing it
    for name in ("scripts", "patches", "include", "src"):
        shutil.copytree(ROOT / name, tmp_path / "project" / name, ignore=bytecode)
    return tmp_path / "project"


@pytest.fixture
def source(built: Built, tmp_path: Path) -> Path:
    """The unpatched folders that the plugin needs."""
    tree = tmp_path / f"openmpi-{built.version}"
    shutil.copytree(built.prefix / "plugin/source", tree)
    undone = run("patch", "-d", tree, "-Rp1", "-i", ROOT / built.patch_name())
    assert undone.returncode == 0, undone.stdout
    return tree


def build(project: Path, *arguments: str | Path, **extra: str) -> Result:
    return run(project / "scripts/build-probe", *arguments, cwd=project, **extra)


def fake_ompi(folder: Path, version: str, headers: bool) -> Path:
    """An Open MPI with no separate ob1."""
    if headers:
        (folder / "ompi/mca/pml").mkdir(parents=True)
        (folder / "ompi/mca/pml/pml.h").touch()
        (folder / "ompi_config.h").touch()
    write_script(folder / "ompi_info", f"echo path:pkglibdir:{folder}")
    return write_script(
        folder / "mpicc",
        f'case $1 in *version) echo "mpicc: Open MPI {version}";; *) echo {folder};; esac',
    )


def test_racing_builds_leave_one_installation(built: Built) -> None:
    assert [attempt.returncode for attempt in built.attempts] == [0, 0]
    assert len(list(built.prefix.glob(".plugin.*"))) == 1


def test_plain_mpirun_uses_the_probe_without_noise(built: Built) -> None:
    result = built.shell('. "$1" && mpirun -np 2 --oversubscribe "$2"')
    assert (result.returncode, result.stdout, result.stderr) == (0, "probe\nprobe\n", "")
    assert built.shell('"$2"').stdout == "stock\n"


@pytest.mark.parametrize("shell", [name for name in ("sh", "bash", "zsh") if shutil.which(name)])
def test_env_keeps_paths_as_text_and_can_be_sourced_twice(built: Built, shell: str) -> None:
    result = built.shell('set -e; . "$1"; env; echo AGAIN; . "$1"; env; :', shell)
    assert (result.returncode, result.stderr) == (0, "")
    first, second = result.stdout.split("AGAIN\n")
    assert first == second
    assert f"OMPI_MCA_mca_base_component_path={built.prefix}/plugin/lib:" in first
    assert f"MATCHBENCH_PROBE_BUILT_FOR={built.version}\n" in first
    assert not list(built.prefix.parent.rglob("planted"))


def test_env_outranks_another_mpirun_also_after_a_rebuild(built: Built, tmp_path: Path) -> None:
    write_script(tmp_path / "other/mpirun", "echo another MPI")
    rebuild = '"$BUILD" --prefix "$PREFIX" && . "$PREFIX/env.sh"'
    result = built.shell(
        f'{rebuild} && {rebuild} && mpirun -np 1 "$2"',
        BUILD=str(ROOT / "scripts/build-probe"),
        OMPI_CC=built.compiler,
        PREFIX=str(tmp_path / "prefix"),
        PATH=f"{tmp_path}/other:{os.environ['PATH']}",
    )
    assert result.stdout == "probe\n", result.stderr


def test_env_sourced_after_an_upgrade_says_so(built: Built, tmp_path: Path) -> None:
    write_script(tmp_path / "ompi_info", "echo Open MPI v9.8.7")
    result = built.shell(
        '. "$1"; echo "$? ${OMPI_MCA_mca_base_component_path:-unset}"',
        PATH=f"{tmp_path}:{os.environ['PATH']}",
    )
    assert result.stdout == "77 unset\n"
    assert re.search(f"{built.version}.*9.8.7.*scripts/build-probe", result.stderr)


@pytest.mark.parametrize(
    "launch",
    [
        'LD_LIBRARY_PATH="$UPGRADED" "$2"',
        'LD_LIBRARY_PATH="$UPGRADED" OMPI_MCA_pml=cm "$2"',  # our ob1 is never opened
        'mpirun -np 3 --oversubscribe env LD_LIBRARY_PATH="$UPGRADED" "$2"',
    ],
)
def test_upgrade_under_a_set_environment_says_so_once(
    built: Built, tmp_path: Path, launch: str
) -> None:
    found = re.search(r"(libopen-pal\S+) => (\S+)", run("ldd", built.program).stdout)
    assert found
    other = "9" + built.version[1:]
    library = Path(found[2]).read_bytes()
    planted = library.replace(f"{built.version}\0".encode(), f"{other}\0".encode())
    (tmp_path / found[1]).write_bytes(planted)
    result = built.shell(f'. "$1" && {launch}', UPGRADED=str(tmp_path))
    assert result.returncode == 77, result.stderr
    assert len(re.findall(f"{built.version}.*{other}.*scripts/build-probe", result.stderr)) == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--fast"], "unknown argument"),
        (["--prefix"], "needs a value"),
        (["--kind", "cm"], "the kinds are: ob1 ucx"),
        (["--full", "--check"], "cannot take --full"),
        (["--prefix", "a:b"], "cannot hold ':'"),
        (["--mpicc", "absent/mpicc"], "not a program"),
        (["--source", "absent.tar.gz"], "cannot read"),
        (["--source", "scripts/build-probe"], "not an Open MPI source"),
        (["--source", "scripts"], "not an Open MPI source"),
        (["--version", "5.0.7"], "needs --full"),
        (["--full", "--version", "5.0"], "takes X.Y.Z"),
        (["--full", "--version", "3.1.6"], "no patch for Open MPI 3.1.6"),
        (["--full", "--version", "7.0.0rc1"], "no patch for Open MPI 7.0.0rc1"),
        (["--full", "--prefix", "a b"], "cannot be built in"),
    ],
)
def test_bad_input(project: Path, arguments: list[str], words: str) -> None:
    assert_refused(build(project, *arguments), 2, words)
    assert not (project / "build").exists()


def test_another_mpi_is_refused(project: Path, tmp_path: Path) -> None:
    mpicc = write_script(tmp_path / "mpicc", "echo unrecognized option >&2; exit 1")
    assert_refused(build(project, "--mpicc", mpicc), 77, "not Open MPI")


@pytest.mark.parametrize(
    ("version", "headers", "words"),
    [
        ("3.1.6", True, "no patch for Open MPI 3.1.6"),
        ("5.0.7", False, "without its internal headers"),
        ("5.0.7", True, "linked statically"),
        ("6.0.0rc2", True, "6.0.0rc2 has ob1 linked statically"),
    ],
)
def test_open_mpi_that_cannot_take_the_plugin(
    project: Path, tmp_path: Path, version: str, headers: bool, words: str
) -> None:
    result = build(project, "--mpicc", fake_ompi(tmp_path / "mpi", version, headers))
    assert_refused(result, 77, words)
    assert "--full" in result.stderr
    assert not (project / "build").exists()


def test_source_of_another_version_is_refused(project: Path, source: Path) -> None:
    version = source / "VERSION"
    version.write_text(re.sub(r"(?m)^release=\d+", "release=99", version.read_text()))
    assert_refused(build(project, "--source", source), 2, ".99, but the probe needs")


@pytest.mark.parametrize("route", [[], ["--full"]])
def test_patch_that_does_not_apply(project: Path, source: Path, route: list[str]) -> None:
    (source / "ompi/mca/pml/ob1/pml_ob1_recvfrag.c").write_text("/* rewritten */\n")
    assert_refused(build(project, "--source", source, *route), 77, "does not apply")
    assert not (project / "build").exists()


@pytest.mark.parametrize(
    ("new", "code", "words"),
    [("\t  if(", 2, "no configure script"), ("if(!!", 77, "does not apply")],
    ids=["indented", "changed"],
)
def test_only_indentation_may_differ_beside_a_hook(
    project: Path, source: Path, new: str, code: int, words: str
) -> None:
    file = source / "ompi/mca/pml/ob1/pml_ob1_recvreq.c"
    line = " request->req_recv.req_base.req_peer == OMPI_ANY_SOURCE ) {"
    assert f"if({line}" in file.read_text()
    file.write_text(file.read_text().replace(f"if({line}", new + line))
    assert_refused(build(project, "--source", source, "--full"), code, words)


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("int mb_planted(int unused) { return 0; }", 1, "did not compile"),
        ("void mb_absent(void);\nvoid mb_planted(void) { mb_absent(); }", 77, "mb_absent"),
    ],
)
def test_failed_build_keeps_the_earlier_one(
    built: Built, project: Path, source: Path, fault: str, code: int, words: str
) -> None:
    before = sorted(built.prefix.rglob("*"))
    (project / "src/probe/ob1/a_planted.c").write_text(fault + "\n")
    settings = {"MATCHBENCH_WERROR": "1", "OMPI_CC": built.compiler}
    result = build(project, "--source", source, "--prefix", built.prefix, **settings)
    assert_refused(result, code, words)
    assert sorted(built.prefix.rglob("*")) == before
    assert built.shell('. "$1" && "$2"').stdout == "probe\n"


def test_downloads_are_checked(built: Built, project: Path, source: Path, tmp_path: Path) -> None:
    archive = tmp_path / f"{source.name}.tar.bz2"
    with tarfile.open(archive, "w:bz2") as tar:
        tar.add(source, source.name)
    cache = tmp_path / "cache"
    sums = project / "scripts/lib/checksums.sh"
    # The run stops at the patch, which shows that the archive was accepted and unpacked.
    (project / built.patch_name()).write_text("--- a/absent\n+++ b/absent\n@@ -1 +1 @@\n-a\n+b\n")

    def attempt(checksum: str, *arguments: str | Path) -> Result:
        sums.write_text(f"known_checksum() {{ echo {checksum}; }}\n")
        place = {"MATCHBENCH_CACHE": str(cache), "MATCHBENCH_SOURCE_URL": tmp_path.as_uri()}
        return run(project / "scripts/build-probe", *arguments, cwd=project, **place)

    assert_refused(attempt(""), 77, "no checksum is known")
    assert_refused(attempt("0" * 64), 2, "bad checksum")
    assert_refused(attempt("0" * 64, "--source", archive), 2, "bad checksum")
    assert not list(cache.iterdir())
    good = hashlib.sha256(archive.read_bytes()).hexdigest()
    assert_refused(attempt(good), 77, "does not apply")
    archive.unlink()
    assert_refused(attempt(good), 77, "does not apply")
    (cache / archive.name).write_text("damaged")
    assert_refused(attempt(good), 2, "bad checksum")
    (cache / archive.name).unlink()
    assert_refused(attempt(good), 77, "cannot download")


def test_full_build_resumes_after_an_interrupt(project: Path, source: Path, tmp_path: Path) -> None:
    steps = tmp_path / "steps"
    write_script(source / "configure", f"echo configure >>{steps}")
    # The first make hangs; the second finishes, and then the install fails half way.
    (source / "Makefile").write_text(
        f"all:\n\t@test -e pid || {{ echo $$$$ >pid.new; mv pid.new pid; exec sleep 60; }}\n"
        f"\t@echo compile >>{steps}\n"
        "install:\n\t@mkdir -p $(DESTDIR)/half; false\n"
    )
    prefix = tmp_path / "prefix"
    arguments = ("--full", "--source", source, "--prefix", prefix)
    pid = prefix / f"{source.name}.partial/tree/pid"
    command = (project / "scripts/build-probe", *arguments)
    with subprocess.Popen(command, env=environment(), stderr=subprocess.DEVNULL) as first:
        deadline = time.monotonic() + 30
        while not pid.exists() and first.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        first.send_signal(signal.SIGTERM)
        assert first.wait(30) == 143
    assert not Path(f"/proc/{int(pid.read_text())}/cwd").exists(), "the compiler outlived it"

    assert_refused(build(project, *arguments), 1, "the install step failed")
    assert steps.read_text() == "configure\ncompile\n"
    assert [path.name for path in prefix.glob("[!.]*")] == [f"{source.name}.partial"]
