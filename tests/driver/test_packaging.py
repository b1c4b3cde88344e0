"""Every way to install the driver gives one that works away from the checkout."""

import shutil
import site
import sys
from pathlib import Path

import pytest

from driving import read_launches
from support import BUILD, ROOT, run

pytestmark = [pytest.mark.xdist_group("packages"), pytest.mark.slow]


def succeed(command, **options):
    result = run(command, limit=600, **options)
    assert result.code == 0, result.out + result.err
    return result


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A git repository of the work tree as it stands, and the archives built from that."""
    home = tmp_path_factory.mktemp("package")
    repository = home / "repository"
    generated = shutil.ignore_patterns("build", ".git", ".*_cache", ".hypothesis", "__pycache__")
    shutil.copytree(ROOT, repository, ignore=generated)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], ["commit", "-m", "test"]):
        succeed([*git, *words])
    succeed([sys.executable, "-m", "build", "--no-isolation", "--outdir", home, repository])
    (sdist,), (wheel,) = home.glob("*.tar.gz"), home.glob("*.whl")
    return {"sdist": sdist, "wheel": wheel, "git": f"git+file://{repository}"}


def install(source, home, *options):
    """Returns the command, and the contents of the package's files."""
    succeed([sys.executable, "-m", "venv", "--without-pip", home])
    # The dependencies are borrowed from this environment, and pip checks that they suffice.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    succeed([home / "bin/python", "-m", "pip", "install", "--no-compile", *options, source])
    files = [path for path in (packages / "matchbench").rglob("*") if path.is_file()]
    return home / "bin/matchbench", {
        path.relative_to(packages): (path.stat().st_mode, path.read_bytes()) for path in files
    }


@pytest.fixture(scope="module")
def from_wheel(sources, tmp_path_factory):
    return install(sources["wheel"], tmp_path_factory.mktemp("venv"))


def assert_runs_the_halo_study(driver, folder, env, only="halo_lowcost", points=7):
    words = [driver, "run", "halo", "--quick", "--launches", 1, "--out", "results", "--only", only]
    succeed(words, env=env | {"PYTHONPATH": ""}, cwd=folder)
    cases = [case for _, case, _ in read_launches(folder / "results")]
    assert len(cases) == points and all("items_searched" in case["metrics"] for case in cases)


def test_an_installed_driver_builds_the_suite_and_runs_the_halo_study(from_wheel, tmp_path):
    # The cache is empty, so this fetches and builds everything. The other tests run the probe
    # optimised, which takes longer to compile.
    env = {"MATCHBENCH_CACHE": str(tmp_path / "cache"), "MATCHBENCH_PROBE_CFLAGS": "-O0"}
    assert_runs_the_halo_study(from_wheel[0], tmp_path, env)


# One form lets pip fetch the build back end, as it does for users.
@pytest.mark.parametrize(("kind", "options"), [("sdist", ["--no-build-isolation"]), ("git", [])])
def test_the_other_forms_install_the_same_driver(sources, from_wheel, tmp_path, kind, options):
    driver, files = install(sources[kind], tmp_path / "venv", *options)
    wheel_files = from_wheel[1]
    assert files.keys() == wheel_files.keys() and Path("matchbench/suite/CMakeLists.txt") in files
    assert [name for name in files if files[name] != wheel_files[name]] == []
    env = {"MATCHBENCH_CACHE": str(tmp_path / "cache"), "MATCHBENCH_BUILD": str(BUILD / "ci")}
    assert_runs_the_halo_study(driver, tmp_path, env, "threads=1x1x1", 1)
