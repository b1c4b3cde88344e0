"""The ReFrame example, run by the command in its docstring on ReFrame's stock configuration."""

import ast
import os
import shlex
import sys
from pathlib import Path

import pytest

from builds import require
from driving import DRIVER, DRIVER_ENV, write_script
from support import BUILD, ROOT, run

EXAMPLE = "examples/reframe_matchbench.py"
pytestmark = pytest.mark.slow


def run_example(tmp_path, only, *options, new="mpicc.openmpi"):
    require("ci")
    lines = ast.get_docstring(ast.parse((ROOT / EXAMPLE).read_text())).splitlines()
    (command,) = (line for line in lines if line.startswith("reframe "))
    command = command.replace("/opt/old/bin/mpicc", "mpicc.openmpi")
    command = command.replace("/opt/new/bin/mpicc", new)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    write_script(tmp_path / "bin/matchbench", f'exec {shlex.join(DRIVER)} "$@"')
    folders = [tmp_path / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    env = DRIVER_ENV | {"PATH": ":".join(map(str, folders)), "HOME": str(tmp_path)}
    env["MATCHBENCH_BUILD"] = str(BUILD / "ci")
    env["MPLCONFIGDIR"] = str(BUILD / "cache/matplotlib")  # or it would look for fonts each time
    narrowing = ["-S", f"only={only}", "-S", f"options={','.join(['--quick', *options])}"]
    return run([*command.split(), *narrowing], env, limit=300, cwd=tmp_path)


def test_an_mpi_passes_against_itself(tmp_path):
    result = run_example(tmp_path, "ordering_check", "--launches=2")
    assert result.code == 0 and "Ran 1/1 test case(s)" in result.out, result.out + result.err
    assert len(list(tmp_path.glob("output/**/upgrade/report.html"))) == 1


def test_a_new_mpi_that_takes_more_memory_fails(tmp_path):
    fault = f"export LD_PRELOAD={BUILD}/ci/tests/libfaults_gate.so FAULT=memory FAULT_MIB=64"
    setup = f"--set=new_setup={write_script(tmp_path / 'new.sh', fault)}"
    result = run_example(tmp_path, "mpi_startup", setup, "--launches=9")
    assert result.code == 1 and "the verdict is 'regression'" in result.out, result.out + result.err


def test_a_study_that_is_refused_fails_with_the_cause(tmp_path):
    result = run_example(tmp_path, "ordering_check", new="/absent/mpicc")
    assert result.code == 1 and "there is no verdict" in result.out, result.out + result.err
    assert "cannot find /absent/mpicc" in result.out
