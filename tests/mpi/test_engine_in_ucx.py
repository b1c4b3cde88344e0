"""The auto engine inside a real UCX, and the variables that choose an engine under either probe."""

import re
import shutil

import pytest

from support import PROBED, UCX, UCX_INDEXED, assert_refused, run, samples

TRANSPORTS = {
    "rendezvous": {"UCX_RNDV_THRESH": "4096"},
    "fragments": {"UCX_RNDV_THRESH": "inf"},
    "tcp": {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"},
}
# With one bucket its walks are long, so the queues move in and out of the index by themselves.
MOVING = UCX.on_engine("auto").using(MATCHBENCH_UCX_ONE_BUCKET="1")


def assert_ordering_holds(stack, script):
    result = stack.launch(3, stack.build / "tests/ordering", *script.split())
    assert result.code == 0 and "agreed" in result.out, result.err
    assert "takes over" not in result.err


@pytest.mark.parametrize(
    ("stack", "script", "transport"),
    [
        (UCX_INDEXED, "1 1 wild", "rendezvous"),
        (UCX_INDEXED, "2 1 wild", "tcp"),
        (MOVING, "3 1 wild", "fragments"),
        (MOVING, "4 3 plain", "rendezvous"),
    ],
)
def test_matches_agree_with_a_naive_model(stack, script, transport):
    assert_ordering_holds(stack.using(**TRANSPORTS[transport]), script)


@pytest.mark.parametrize("fillers", ["--collisions 100", "--any-source"])
def test_deep_queues_become_shallow_and_one_launch_can_sweep_the_engines(fillers):
    arguments = f"--size 8 -i 20 -x 5 --prepost --depth 1000 {fillers} --trials 1"
    cases = UCX.measure("tagmatch_latency", f"{arguments} --engine auto,stock").cases
    depths = {case["params"]["engine"]: samples(case, "items_searched")[0] for case in cases}
    assert depths["stock"] == 1001 and depths["auto"] < 5


def test_a_long_shuffle_is_flat_in_both_queues():
    arguments = "--messages 10000 --unexpected=off,on --engine auto --trials 1 --warmup 0"
    for case in UCX.measure("tagmatch_order", arguments).cases:
        assert samples(case, "items_searched")[0] < 5


def test_the_index_of_a_deep_burst_is_freed_though_an_entry_stays_queued():
    def measure_heap(engine):
        stack = UCX.on_engine(engine)
        result = stack.launch(1, stack.build / "tests/deep_burst", limit=60)
        assert result.code == 0, result.err
        return map(int, result.out.split())

    pairs = zip(measure_heap("auto"), measure_heap("stock"), strict=True)
    assert [with_index - without < 100_000 for with_index, without in pairs] == [True, True]


def test_a_case_in_which_the_engine_gave_way_has_no_figures():
    arguments = "--messages 100 --engine auto --trials 1 --json -"
    result = UCX.bench("tagmatch_order", arguments, fault="engine_gives_way")
    assert_refused(result, "tagmatch_order", 77, "of no one engine")
    assert result.cases[0]["metrics"] == {}


@pytest.mark.parametrize("stack", [PROBED, UCX], ids=["ob1", "ucx"])
def test_our_variable_chooses_the_engine_and_open_mpis_own_wins(stack):
    def find_engine(**variables):
        (case,) = (
            stack.using(**variables).measure("tagmatch_order", "--messages 9 --trials 1").cases
        )
        return case["params"]["engine"]

    assert find_engine(MATCHBENCH_ENGINE="auto") == "auto"
    assert find_engine(MATCHBENCH_ENGINE="auto", OMPI_MCA_pml_ob1_match_engine="stock") == "stock"


@pytest.mark.parametrize(("stack", "name"), [(PROBED, "fastest"), (UCX, "list")])
def test_an_engine_that_the_probe_lacks_stops_any_program(stack, name):
    result = stack.using(MATCHBENCH_ENGINE=name).launch(2, stack.build / "tests/hints")
    assert result.code == 2 and result.err.count("MATCHBENCH_ENGINE must be") == 1


@pytest.fixture
def with_own_ucx(tmp_path):
    """Preloading a copy of the installed libucp outranks the probe's, as an MPI's RPATH does."""
    libraries = run(["ldd", shutil.which("ucx_info")]).out
    return [
        "env",
        f"LD_PRELOAD={shutil.copy(re.search(r'=> (.*libucp[.so0]*)', libraries)[1], tmp_path)}",
    ]


def assert_absent_engine_is_named(stack, wrapper, reason):
    program = [*wrapper, stack.build / "tests/ordering", "1", "1", "plain"]
    for variables, code in [({}, 0), ({"MATCHBENCH_UCX_REQUIRE_ENGINE": "1"}, 77)]:
        result = stack.using(**variables).launch(3, *program, limit=60)
        assert (result.code, result.err.count("engine is not in use")) == (code, 1), result.err
        assert reason in result.err and ("agreed" in result.out) == (code == 0)


def test_an_mpi_that_loads_its_own_ucx_says_that_the_engine_is_off(with_own_ucx):
    assert_absent_engine_is_named(UCX.using(MATCHBENCH_ENGINE="auto"), with_own_ucx, "libucp.so")


def test_an_engine_of_one_pml_is_not_dropped_in_silence_under_the_other():
    assert_absent_engine_is_named(UCX.on_engine("list"), [], "pml ucx has only auto")
    under_ob1 = UCX.using(MATCHBENCH_ENGINE="auto", OMPI_MCA_pml="ob1")
    assert_absent_engine_is_named(under_ob1, [], "pml ob1")


@pytest.mark.parametrize("stack", [PROBED, UCX], ids=["ob1", "ucx"])
def test_an_engine_that_is_on_passes_in_silence(stack):
    stack = stack.using(MATCHBENCH_ENGINE="auto", MATCHBENCH_UCX_REQUIRE_ENGINE="1")
    result = stack.launch(3, stack.build / "tests/ordering", "1", "1", "plain", limit=60)
    assert result.code == 0 and "matchbench" not in result.err, result.err
