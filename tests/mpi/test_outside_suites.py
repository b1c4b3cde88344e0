"""Programs that we did not write pass their own checks on every engine."""

import re

import pytest

from outside_suites import assert_mpi4py_passes, write_hpcc_input
from support import ENGINES, PROBED, UCX_INDEXED


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.exclusive
def test_mpi4py(engine):
    assert_mpi4py_passes(PROBED, engine, with_numpy=engine == "auto")


@pytest.mark.exclusive
def test_mpi4py_inside_ucx():
    assert_mpi4py_passes(UCX_INDEXED, "auto")


@pytest.mark.parametrize(
    "stack", [*map(PROBED.on_engine, ENGINES), UCX_INDEXED], ids=[*ENGINES, "ucx"]
)
@pytest.mark.slow
@pytest.mark.exclusive
def test_hpcc(stack, tmp_path):
    write_hpcc_input(tmp_path)
    result = stack.launch(2, "hpcc", cwd=tmp_path, limit=300)
    assert result.code == 0, result.err
    report = (tmp_path / "hpccoutf.txt").read_text()
    assert "HPL_N=400" in report and "Success=1" in report
    assert "PASSED" in report and "FAILED" not in report
    assert set(re.findall(r"^\w*RandomAccess\w*_Errors=(\d+)", report, re.MULTILINE)) == {"0"}
