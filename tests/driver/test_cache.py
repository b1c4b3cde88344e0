"""Builds in the cache: only what is needed, no silent wait, and a site's read-only copy."""

import os
import subprocess

import pytest

from driving import DRIVER, DRIVER_ENV, matchbench, write_study
from matchbench.files import locked
from support import BUILD, clean_environment, run

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cache")]
PROFILED = ["mpirun.mpich", "-np", "1", BUILD / "mpich/tests/profiled", "1", "finalize"]


def use_cache(cache):
    return {"MATCHBENCH_BUILD": "", "MATCHBENCH_CACHE": str(cache), "CMAKE_BUILD_TYPE": "Debug"}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """After a first profile on MPICH."""
    home = tmp_path_factory.mktemp("site")
    result = matchbench("profile", "--out", home / "out", "--", *PROFILED, env=use_cache(home))
    assert result.code == 0 and "building matchbench_pmpi for MPICH" in result.err
    return home


def test_a_profile_builds_only_its_library(cache):
    (tree,) = cache.glob("builds/*/suite")
    assert list(tree.glob("lib/*pmpi.so")) and not list(tree.glob("bin/*"))


def test_a_waiting_build_says_at_once_who_it_waits_for(cache, tmp_path):
    (tree,) = cache.glob("builds/*/suite")
    study = write_study(tmp_path, '[[benchmark]]\nname = "match_sim"\n')
    words = [*DRIVER, "run", study, "--out", tmp_path / "out", "--mpicc", "mpicc.mpich"]
    env = clean_environment() | DRIVER_ENV | use_cache(cache)
    with locked(tree, 0), subprocess.Popen(words, env=env, stderr=subprocess.PIPE) as waiting:
        said = waiting.stderr.readline().decode()
        waiting.kill()
    assert f"waiting for process {os.getpid()} of" in said and str(tree) in said


def test_a_finished_cache_serves_a_user_who_cannot_write_it(cache, tmp_path):
    if run(["unshare", "-rm", "true"]).code != 0:
        pytest.skip("cannot make a folder read-only")
    script = 'mount --bind -o ro "$0" "$0" && ! touch "$0/planted" && exec "$@"'
    words = [*DRIVER, "profile", "--out", tmp_path / "out", "--", *PROFILED]
    env = DRIVER_ENV | use_cache(cache) | {"XDG_CACHE_HOME": str(tmp_path / "own")}
    result = run(["unshare", "-rm", "sh", "-c", script, cache, *words], env)
    assert result.code == 0 and "through PMPI" in result.err, result.err
    assert "building" not in result.err and not list(tmp_path.glob("own/*/builds/*/suite"))
    # A survey that a busy host has spoilt is not kept for others.
    has_survey = any(cache.glob("builds/*/surveys/*/*.code-map.json"))
    assert (tmp_path / "own").exists() != has_survey
