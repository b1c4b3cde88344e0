"""Under the driver, the last line of scripts/build-probe names only the driver's commands."""

import re
import shutil

import pytest

from support import ROOT, run

SCRIPTS_WORDS = re.compile(r"build-probe|--prefix|(?<!matchbench build )--full|with --source")


def advise(tmp_path, *arguments):
    env = {
        "MATCHBENCH_CALLER": "driver",
        "MATCHBENCH_CACHE": str(tmp_path / "cache"),
        "MATCHBENCH_SOURCE_URL": tmp_path.as_uri(),
    }
    words = [ROOT / "scripts/build-probe", "--mpicc", "mpicc.openmpi", "--prefix", tmp_path / "p"]
    result = run([*words, *arguments], env, cwd=tmp_path)
    assert result.code in (2, 77), result.err
    reason = result.err.splitlines()[-1].removeprefix("build-probe: ")
    assert not SCRIPTS_WORDS.search(reason), reason
    return reason


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("", "matchbench build --source PATH"),
        ("--source .", "matchbench build --source PATH"),
        ("--ucx", "--ucx-source PATH"),
        ("--ucx --source .", "--ucx-source PATH"),
        ("--full --version 6.0.0rc2", "matchbench build --full --source PATH"),
        ("--full --prefix a=b", "set MATCHBENCH_CACHE"),
        ("--prefix a:b", "set MATCHBENCH_CACHE"),
        ("--mpicc mpicc.mpich", "matchbench build --full"),
    ],
)
def test_the_next_step_is_one_of_the_drivers(tmp_path, arguments, advice):
    reason = advise(tmp_path, *arguments.split())
    assert advice in reason and "under pml ucx" not in reason


def test_an_open_mpi_without_headers_is_told_that_pml_ucx_gets_depth(tmp_path):
    (tmp_path / "ompi_info").symlink_to(shutil.which("ompi_info"))
    mpicc = tmp_path / "mpicc"
    mpicc.write_text('#!/bin/sh\n[ "$1" = --showme:incdirs ] && echo /none || mpicc.openmpi "$@"\n')
    mpicc.chmod(0o755)
    reason = advise(tmp_path, "--mpicc", mpicc, "--check")
    assert "matchbench build --full" in reason and "under pml ucx gets depth" in reason
