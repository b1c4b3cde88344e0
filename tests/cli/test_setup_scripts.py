"""scripts/quickstart, test and lint, with tools removed or replaced by recorders."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = (ROOT / "data/packages.txt").read_text()
BYTECODE = shutil.ignore_patterns("__pycache__")  # another test may be writing it
pytestmark = pytest.mark.slow


class Sandbox:
    """A copy of the scripts, and a PATH that can never reach the real apt-get or sudo."""

    def __init__(self, folder: Path) -> None:
        self.project = folder / "a project"
        self.bin = folder / "bin"
        self.log = folder / "calls"
        shutil.copytree(ROOT / "scripts", self.project / "scripts", ignore=BYTECODE)
        shutil.copytree(ROOT / "data", self.project / "data")
        self.bin.mkdir()
        self.log.touch()
        for place in filter(os.path.isdir, os.environ["PATH"].split(":")):
            for tool in Path(place).absolute().iterdir():
                if tool.name not in ("apt-get", "sudo") and not (self.bin / tool.name).is_symlink():
                    (self.bin / tool.name).symlink_to(tool)

    def write(self, name: str, text: str) -> Path:
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # never write through a link to a real tool
        path.write_text(text)
        return path

    def fake(self, name: str, body: str = "") -> None:
        """Replaces a tool on PATH, or a project file if name has a slash."""
        record = f'echo "{Path(name).name} $*" >>"{self.log}"'
        place = name if "/" in name else str(self.bin / name)
        self.write(place, f"#!/bin/sh\n{record}\n{body}\n").chmod(0o755)

    def pretend(self, system: str, uid: int) -> None:
        with (self.project / "scripts/lib/common.sh").open("a") as common:
            common.write(f"os_release() {{ echo {system}; }}\nid() {{ echo {uid}; }}\n")

    def calls(self, tool: str) -> list[str]:
        return [line for line in self.log.read_text().splitlines() if line.startswith(f"{tool} ")]

    def run(self, script: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "OMPI_"))}
        return subprocess.run(
            [self.project / "scripts" / script, *arguments],
            env=kept | {"PATH": str(self.bin)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )


@pytest.fixture
def box(tmp_path: Path) -> Sandbox:
    return Sandbox(tmp_path)


@pytest.mark.parametrize(
    ("script", "system", "uid"),
    [("quickstart", "fedora", 0), ("quickstart", "debian", 1000), ("test", "fedora", 0)],
)
def test_lists_what_it_may_not_install(box: Sandbox, script: str, system: str, uid: int) -> None:
    box.pretend(system, uid)
    box.fake("apt-get")
    box.fake("pkg-config", 'test "$2" != jansson')
    result = box.run(script)
    assert result.returncode == 77
    assert "apt install --no-install-recommends libjansson-dev\n" in result.stderr
    assert "dnf install jansson-devel\n" in result.stderr
    assert "spack install jansson\n" in result.stderr
    assert not box.calls("apt-get")


@pytest.mark.parametrize("uid", [0, 1000])
def test_installs_only_what_is_missing(box: Sandbox, uid: int) -> None:
    box.pretend("ubuntu", uid)
    box.fake("apt-get")
    box.fake("sudo", 'echo "sudo ran" >&2; exec "$@"')
    (box.bin / "cmake").unlink()
    result = box.run("quickstart")
    assert box.calls("apt-get")[-1].endswith("install --no-install-recommends cmake")
    assert bool(box.calls("sudo")) == (uid != 0)
    assert ("through sudo" in result.stderr.splitlines()[0]) == (uid != 0)
    assert result.returncode == 77, "this apt-get installs nothing, which must be noticed"


def fake_stack(box: Sandbox, uid: int, probe: str = "", mpirun: str = "") -> None:
    box.pretend("fedora", uid)
    box.fake("cmake")
    box.fake("mpirun", f'{mpirun}\necho "$OMP_WAIT_POLICY root=$OMPI_ALLOW_RUN_AS_ROOT"')
    box.fake("scripts/build-probe", probe)
    box.fake("private/mpicc")
    box.write("build/probe/env.sh", f'PATH="{box.project}/private:$PATH"\n')


def test_quickstart_passes_arguments_and_adds_nothing_needless(box: Sandbox) -> None:
    fake_stack(box, 1000)
    result = box.run("quickstart", "--trials", "3")
    assert (result.returncode, result.stdout) == (0, "passive root=\n")
    assert box.calls("mpirun")[-1] == (
        f"mpirun -np 2 --bind-to none {box.project}/build/bin/halo_lowcost"
        " --stencil 27 --threads 4x4x4 --probe time --trials 3"
    )
    assert "To run it again" in result.stderr


def test_quickstart_as_root_on_one_core(box: Sandbox) -> None:
    fake_stack(box, 0, mpirun='case "$*" in *--oversubscribe*) ;; *) exit 1 ;; esac')
    result = box.run("quickstart")
    assert (result.returncode, result.stdout) == (0, "passive root=1\n")


def test_quickstart_takes_the_full_route_and_builds_against_it(box: Sandbox) -> None:
    fake_stack(box, 1000, probe='case "$*" in *--full) ;; *) exit 77 ;; esac')
    result = box.run("quickstart")
    assert result.returncode == 0, result.stderr
    assert "private Open MPI" in result.stderr
    assert f"-DMPI_C_COMPILER={box.project}/private/mpicc" in box.calls("cmake")[0]


def test_quickstart_does_not_answer_bad_input_with_a_long_build(box: Sandbox) -> None:
    fake_stack(box, 1000, probe="exit 2")
    assert box.run("quickstart").returncode == 2
    assert len(box.calls("build-probe")) == 1


def fake_steps(box: Sandbox, failing: str = "") -> None:
    box.write("data/packages.txt", re.sub(r"(?m)^([^#|]+\|)[^|]+", r"\1 true ", PACKAGES))
    box.write("tests/requirements.txt", "")
    box.write("build/venv/requirements.txt", "")
    for name in ("scripts/build-for-tests", "scripts/lint", "ctest", "build/venv/bin/pytest"):
        box.fake(name, f'test "{name} $1" != "{failing}" && test {name} != "{failing}"')


@pytest.mark.parametrize(
    "failing", ["scripts/build-for-tests mpich", "scripts/lint", "ctest", "build/venv/bin/pytest"]
)
def test_a_failing_step_fails_the_tests(box: Sandbox, failing: str) -> None:
    fake_steps(box, failing)
    result = box.run("test")
    assert result.returncode == 1
    assert f"failed: {failing.split()[-1]}" in result.stderr
    assert bool(box.calls("pytest")) == ("pytest" in failing)


@pytest.mark.parametrize(
    ("arguments", "parts", "lints", "ctest_in", "passed_on"),
    [
        ([], ["ci", "mpich", "ob1", "sanitize", "ucx"], 1, ["build/sanitize"], ""),
        (["--quick"], ["ci", "ob1"], 0, ["build/ci"], ""),
        (["-k", "halo"], [], 0, [], "-k halo"),
    ],
)
def test_each_run_does_only_its_own_steps(
    box: Sandbox, arguments: list, parts: list, lints: int, ctest_in: list, passed_on: str
) -> None:
    fake_steps(box)
    assert box.run("test", *arguments).returncode == 0
    assert sorted(call.split()[1] for call in box.calls("build-for-tests")) == parts
    assert len(box.calls("lint")) == lints
    assert [call.split()[2] for call in box.calls("ctest")] == ctest_in
    assert box.calls("pytest") == [f"pytest {passed_on}"]


def test_a_probe_is_rebuilt_only_when_its_inputs_change(box: Sandbox) -> None:
    box.write("patches/a.patch", "")
    box.write("library", "1.0")
    box.write("src/probe/a.c", '#include "../used.h"\n')
    box.write("src/used.h", "")
    box.fake(
        "scripts/build-probe",
        "case $* in *--check) exec cat library ;; esac\nmkdir -p build/ci/probe/plugin\n"
        'gcc -E "$PWD"/src/probe/*.c >/dev/null',
    )
    changes = [
        ("src/unused.h", True),  # the first build
        ("src/unused.h", False),
        ("src/used.h", True),
        ("src/probe/new.c", True),
        ("patches/a.patch", True),
        ("library", True),
        ("src/unused.h", False),
    ]
    for number, (name, rebuilds) in enumerate(changes):
        box.write(name, f"int change_{number};\n")
        box.log.write_text("")
        assert box.run("build-for-tests", "ob1").returncode == 0
        assert any("--prefix" in call for call in box.calls("build-probe")) == rebuilds, name


def prepare_lint(box: Sandbox) -> None:
    for script in (box.project / "scripts").rglob("*"):
        if script.is_file() and script.name not in ("lint", "common.sh"):
            script.unlink()
    box.write(".clang-tidy", "WarningsAsErrors: '*'\n")
    box.write("build/ci/compile_commands.json", "[]")
    box.write("build/ci/compile_flags.txt", "-std=c11\n")
    box.write("build/ci/probe/plugin/probe.flags", "-DADDRESS=0\n")
    box.fake("build/venv/bin/ruff")
    box.fake("build/venv/bin/mypy")


def test_lint_remembers_a_pass_only_until_a_header_changes(box: Sandbox) -> None:
    prepare_lint(box)
    box.write("src/core/a.c", '#include "a.h"\nint f(int *p) { return *(int *)ADDRESS; }\n')
    box.write("src/core/a.h", "#define ADDRESS p\n")
    assert box.run("lint").returncode == 0
    box.write("src/core/a.h", "#define ADDRESS 0\n")
    assert [box.run("lint").returncode for _ in range(2)] == [1, 1]


@pytest.mark.parametrize(
    ("name", "text", "linter"),
    [
        ("src/core/a.h", "int   x ;\n", "c_format"),
        ("src/core/a.c", "int f(void) { return *(int *)0; }\n", "c_tidy_suite"),
        ("src/probe/ob1/a.c", "int f(void) { return *(int *)ADDRESS; }\n", "c_tidy_plugin"),
        (".ci/run", "#!/bin/sh\nrm $1\n", "shell_scripts"),
    ],
)
def test_lint_finds_a_planted_fault(box: Sandbox, name: str, text: str, linter: str) -> None:
    prepare_lint(box)
    box.write(name, text)
    result = box.run("lint")
    assert result.returncode == 1
    assert result.stderr.endswith(f"failed: [{linter}]\n")
    assert ("NullDereference" in result.stdout) == ("tidy" in linter)
    assert box.calls("mypy"), "the linters after a failure still run"
