"""Every way to install the driver gives one that works away from the checkout."""

import shutil
import site
import sys
from pathlib import Path

import pytest

from driving import QUICK_PROBES, read_launches
from support import BUILD, ROOT, run

pytestmark = pytest.mark.xdist_group("packages")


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
    succeed([sys.executable, "-m", "build", "--outdir", home, repository])
    (sdist,), (wheel,) = home.glob("*.tar.gz"), home.glob("*.whl")
    return {"sdist": sdist, "wheel": wheel, "git": f"git+file://{repository}"}


@pytest.mark.parametrize("kind", ["sdist", "wheel", "git"])
def test_an_installed_driver_builds_the_suite_and_runs_the_halo_study(sources, tmp_path, kind):
    succeed([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"])
    # The dependencies are borrowed from this environment, and pip checks that they suffice.
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    succeed([tmp_path / "venv/bin/python", "-m", "pip", "install", sources[kind]])
    driver = [tmp_path / "venv/bin/matchbench", "run", "halo", "--quick", "--launches", 1]
    env = {"MATCHBENCH_CACHE": str(tmp_path / "cache"), "PYTHONPATH": ""} | QUICK_PROBES
    env["CMAKE_BUILD_TYPE"] = "Debug"  # test_run.py covers the driver's optimised build
    succeed([*driver, "--out", "results"], env=env, cwd=tmp_path)
    cases = [case for _, case, _ in read_launches(tmp_path / "results")]
    assert len(cases) == 7 and all("items_searched" in case["metrics"] for case in cases)


def test_the_reframe_example_passes(tmp_path):
    partition = {"name": "p", "scheduler": "local", "launcher": "mpirun", "environs": ["builtin"]}
    system = {"name": "test", "hostnames": [".*"], "partitions": [partition]}
    (tmp_path / "settings.py").write_text(f"site_configuration = {{'systems': [{system}]}}\n")
    command = [Path(sys.executable).with_name("reframe"), "-C", "settings.py", "-r"]
    command += ["--performance-report"]
    command += ["-c", ROOT / "examples/reframe_matchbench.py", "-S", f"programs={BUILD}/ci/bin"]
    result = succeed(command, cwd=tmp_path, env={"HOME": str(tmp_path)})
    assert "Ran 2/2 test case(s)" in result.out and "latency" in result.out
