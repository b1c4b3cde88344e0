"""MPI's ordering rule and the hints, on every engine inside a real Open MPI."""

import pytest

from support import ENGINES, MPICH, PROBED, SANITIZED, STOCK, assert_refused, samples

LIST, HASH = ENGINES.index("list"), ENGINES.index("hash")
ACCEPTED, REFUSED = "." * 14, "R" * 7 + "T" * 7


def run_script(stack, arguments):
    return stack.launch(3, stack.build / "tests/ordering", *arguments.split())


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("script", ["1 1 wild", "2 1 hinted", "3 1 toggled", "4 3 hinted"])
@pytest.mark.sampled
def test_matches_agree_with_a_naive_model(engine, script):
    result = run_script(PROBED.on_engine(engine).using(OMPI_MCA_pml_ob1_match_bins="3"), script)
    assert result.code == 0, result.err
    assert "agreed" in result.out


def test_the_model_catches_a_planted_ordering_bug():
    result = run_script(PROBED.on_engine("hash"), "2 1 hinted planted")
    assert result.code == 1
    assert "wrong message" in result.err


def test_hash_follows_the_hints_and_refuses_wildcards_that_break_them():
    # The linear barrier receives from any source.
    stack = PROBED.on_engine("hash").using(
        OMPI_MCA_coll_tuned_use_dynamic_rules="1", OMPI_MCA_coll_tuned_barrier_algorithm="1"
    )
    assert stack.launch(3, stack.build / "tests/hints").out.splitlines() == [
        f"none {LIST} {ACCEPTED} 3",
        f"set_info {HASH} {REFUSED} 3",
        f"only_tag {LIST} .......TTTTTTT 3",
        f"dup_with_info {HASH} {REFUSED} 3",
    ]


def test_the_record_says_when_hash_fell_back_to_the_list():
    arguments = "--messages 500 --order reverse --engine hash --hints=off,on --trials 1"
    unhinted, hinted = PROBED.measure("tagmatch_order", arguments).cases
    assert (unhinted["params"]["engine"], hinted["params"]["engine"]) == ("list", "hash")
    assert "needs --hints" in unhinted["warnings"][0]
    assert samples(unhinted, "items_searched") == [250.5]
    assert samples(hinted, "items_searched")[0] < 2


def test_sends_that_race_with_their_receives_are_counted_in_both_queues():
    arguments = "--messages 500 --order burst,reverse --together --window 0 --engine list"
    burst, reverse = PROBED.measure("tagmatch_order", f"{arguments} --trials 2").cases
    assert reverse["facts"]["queue"] == "posted or unexpected"
    assert min(samples(burst, "items_searched")) >= 1
    assert min(samples(reverse, "items_searched")) >= 250.5
    result = PROBED.bench("tagmatch_order", "--together --unexpected")
    assert result.code == 2 and "cannot go with --together" in result.err


def test_one_bin_is_the_worst_case():
    arguments = "--messages 500 --order reverse --engine bins --bins 1,64 --trials 1"
    one, many = PROBED.measure("tagmatch_order", arguments).cases
    assert samples(one, "items_searched") == [250.5]
    assert 3 < samples(many, "items_searched")[0] < 8


def test_the_halo_exchange_verifies_on_every_engine():
    arguments = f"--threads 4x4x4 --engine {','.join(ENGINES)} --hints --trials 3"
    for case in PROBED.measure("halo_lowcost", arguments).cases:
        is_list = case["params"]["engine"] in ("stock", "list")
        assert is_list or case["metrics"]["items_over_ideal"]["median"] < 3


@pytest.mark.parametrize("engine", ["stock", "list"])
def test_order_depths_are_exact_on_both_queues(engine):
    arguments = f"--messages 1,300 --order burst,reverse --unexpected=off,on --engine {engine}"
    cases = SANITIZED.measure("tagmatch_order", f"{arguments} --trials 2").cases
    assert len(cases) == 8
    for case in cases:
        params = case["params"]
        depth = 1 if params["order"] == "burst" else (params["messages"] + 1) / 2
        assert samples(case, "items_searched") == [depth] * 2


@pytest.mark.exclusive
def test_half_a_million_shuffled_messages():
    arguments = "--messages 500000 --unexpected=off,on --engine auto --trials 1 --warmup 0"
    for case in PROBED.measure("tagmatch_order", arguments).cases:
        assert samples(case, "items_searched")[0] < 3


@pytest.mark.parametrize("stack", [STOCK, MPICH], ids=["openmpi", "mpich"])
def test_order_gives_times_without_the_probe(stack):
    arguments = "--messages 200 --unexpected=off,on --window 0,64 --hints --trials 2"
    for case in stack.measure("tagmatch_order", arguments).cases:
        assert list(case["metrics"]) == ["time_per_message_us"]


@pytest.mark.parametrize(
    ("fault", "cause"), [("corrupt", "wrong data"), ("swap_tags", "wrong data")]
)
def test_order_catches_planted_faults(fault, cause):
    result = PROBED.bench("tagmatch_order", "--messages 50", fault=fault)
    assert_refused(result, "tagmatch_order", 1, cause)


@pytest.mark.parametrize(
    ("fault", "cause"), [("extra_item", "must search"), ("extra_search", "were matched in the")]
)
def test_order_catches_a_probe_that_miscounts(fault, cause):
    result = PROBED.bench("tagmatch_order", "--messages 50", fault=fault)
    assert_refused(result, "tagmatch_order", 1, cause)
