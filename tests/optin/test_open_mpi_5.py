"""The probe on Open MPI 5.0 or 6.0.

scripts/build-probe --full --version 5.0.7 --prefix DIR
MATCHBENCH_TEST_FULL=DIR build/venv/bin/pytest tests/optin/test_open_mpi_5.py
"""

import os
from pathlib import Path

import pytest

from builds import locked
from outside_suites import assert_mpi4py_passes
from support import BUILD, ENGINES, OPEN_MPI_FLAGS, ROOT, Stack, run, samples

PREFIX = os.environ.get("MATCHBENCH_TEST_FULL")
ENV_SCRIPT = Path(PREFIX or "") / "env.sh"
pytestmark = pytest.mark.skipif(not PREFIX, reason="set MATCHBENCH_TEST_FULL to a --full prefix")


def find_version():
    return run(["sh", "-c", '. "$0" && printf %s "$MATCHBENCH_PROBE_BUILT_FOR"', ENV_SCRIPT]).out


@pytest.fixture(scope="module")
def stack():
    build = BUILD / f"full-{find_version()}"
    script = '. "$0" && cmake -S "$1" -B "$2" -DMATCHBENCH_TESTS=ON && cmake --build "$2" -j2'
    with locked(BUILD / "full.lock"):
        result = run(["sh", "-c", script, ENV_SCRIPT, ROOT, build], limit=600)
    assert result.code == 0, result.err
    return Stack(build, ("mpirun", *OPEN_MPI_FLAGS), ENV_SCRIPT, {"OMPI_MCA_btl": "self,sm"})


def test_ideal_and_reverse_depths_are_exact(stack):
    arguments = (
        "--stencil 7,27 --threads 4x4x4 --order ideal,reverse --engine stock,list --trials 2"
    )
    result = stack.measure("halo_lowcost", arguments)
    assert result.records[0]["environment"]["mpi_library"].startswith(f"Open MPI v{find_version()}")
    for case in result.cases:
        m = case["facts"]["messages"]
        items = m if case["params"]["order"] == "ideal" else m * (m + 1) // 2
        assert samples(case, "items_searched") == [items] * 2


def test_the_record_says_whether_overtaking_took_effect(stack):
    (case,) = stack.measure("halo_lowcost", "--overtaking --trials 1").cases
    assert case["observed"]["overtaking"] != any("overtaking" in text for text in case["warnings"])


def test_a_sessions_hints_reach_its_communicators(stack):
    lines = stack.on_engine("hash").launch(3, stack.build / "tests/hints").out.splitlines()
    for name in ("set_info", "dup_with_info", "session"):
        assert f"{name} {ENGINES.index('hash')} RRRRRRRTTTTTTT 3" in lines


@pytest.mark.parametrize(
    ("program", "case"), [("tagmatch_order", "--order burst --messages 99"), ("halo_lowcost", "")]
)
def test_a_benchmark_gets_the_hash_engine_through_a_session(stack, program, case):
    arguments = f"{case} --engine hash --session-hints=off,on --trials 2"
    without, through_session = stack.measure(program, arguments).cases
    assert (without["params"]["engine"], through_session["params"]["engine"]) == ("list", "hash")
    assert through_session["observed"]["session_hints_inherited"]


@pytest.mark.parametrize("engine", ENGINES)
def test_matches_agree_with_a_naive_model(stack, engine):
    for script in ("1 1 wild", "3 1 toggled", "4 3 hinted"):
        result = stack.on_engine(engine).launch(3, stack.build / "tests/ordering", *script.split())
        assert result.code == 0, result.err


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.exclusive
def test_mpi4py(stack, engine):
    assert_mpi4py_passes(stack, engine, with_numpy=engine == "auto")


def test_partitioned_finds_the_native_calls(stack):
    arguments = "--mode finepoints,native --size 1M --compute-ms 1 --trials 2"
    for case in stack.measure("partitioned", arguments).cases:
        assert case["status"] == "ok" and min(samples(case, "completion_time_us")) > 0
    checked = stack.bench("partitioned", "--conformance --library finepoints", ranks=3)
    assert (checked.code, checked.out.count(" pass")) == (0, 6), checked.out
