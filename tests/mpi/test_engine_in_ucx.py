"""The auto engine inside a real UCX, and the variables that choose an engine under either probe."""

import pytest

from support import PROBED, UCX, UCX_INDEXED, assert_refused, samples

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
