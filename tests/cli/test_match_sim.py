import re

import pytest

from support import alone, assert_refused, samples


def simulate(arguments):
    result = alone("match_sim", f"{arguments} --trials 2 --warmup 0 --json -")
    assert result.code == 0, result.err
    return result.cases


def test_every_engine_verifies_on_every_pattern():
    cases = simulate("--pattern four-path,burst,shuffle,reverse,halo --messages 700")
    assert len(cases) == 30 and all(case["verified"] for case in cases)
    for case in cases:
        if case["params"]["engine"] == "uthash":
            assert "items_searched" in case["unavailable"]
        else:
            assert case["metrics"]["items_searched"]["source"] == "simulated"


def test_list_depths_follow_the_order():
    burst, reverse = simulate("--pattern burst,reverse --messages 99 --engine list")
    assert (samples(burst, "items_searched"), samples(reverse, "items_searched")) == (
        [1, 1],
        [50, 50],
    )
    (halo,) = simulate("--pattern halo --engine list")
    assert halo["facts"]["messages"] == 728
    assert 140 < halo["metrics"]["items_searched"]["median"] < 225


def test_auto_is_the_list_on_a_burst():
    (case,) = simulate("--pattern burst --messages 5000 --engine auto")
    assert samples(case, "items_searched") == [1, 1]


def test_the_table_compares_hash_with_four_on_each_path():
    text = alone("match_sim", "--engine hash,four --messages 2000").out
    assert re.search(r"hash saves over four:( -?\d+%){4} .*0% 29% 65% 0%", text)
    assert "(simulated)" in text


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("--pattern burst --messages 1M --stride 1M", 2, "largest tag"),
        ("--messages 0", 2, "--messages"),
        ("--engine stock", 2, "uthash"),
        ("--pattern halo --stencil 5", 2, "3D"),
        ("--pattern halo --threads 65536x65536x65536", 77, "memory"),
    ],
)
def test_bad_input_is_refused(arguments, code, cause):
    assert_refused(alone("match_sim", arguments), "match_sim", code, cause)
