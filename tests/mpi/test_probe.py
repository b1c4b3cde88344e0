"""The plugin as other tools see it: MCA parameters and MPI_T variables."""

import pytest

from support import PROBED, samples


def read_variables(engine, level):
    stack = PROBED.using(OMPI_MCA_pml_ob1_match_engine=engine, OMPI_MCA_pml_ob1_match_probe=level)
    result = stack.launch(1, stack.build / "tests/probe_counts")
    assert result.code == 0, result.err
    lines = (line.split() for line in result.out.splitlines())
    return {name: [int(value) for value in values] for name, *values in lines}


@pytest.mark.parametrize("engine", ["stock", "list"])
def test_hits_and_misses_of_both_queues_are_counted_apart(engine):
    values = read_variables(engine, "time")
    expected = {
        "posted_hit": (1, 2, 2),
        "posted_miss": (5, 10, 2),
        "unexpected_hit": (2, 8, 5),
        "unexpected_miss": (3, 3, 3),
    }
    for outcome, counts in expected.items():
        fields = ("searches", "items", "max_depth")
        assert tuple(values[f"match_{outcome}_{field}"][0] for field in fields) == counts
        assert sum(values[f"match_{outcome}_time_histogram"]) == counts[0]
        assert values[f"match_{outcome}_time_ns"][0] > 0
    assert values["match_unexpected_hit_depth_histogram"][:5] == [0, 0, 1, 1, 0]
    assert (values["posted_recvq_length"], values["unexpected_msgq_length"]) == ([1], [3])


def test_lower_levels_count_less():
    assert read_variables("list", "depth")["match_posted_hit_time_ns"] == [0]
    assert read_variables("list", "off")["match_posted_hit_searches"] == [0]


def test_ompi_info_lists_the_engine_parameter():
    text = PROBED.launch(1, "ompi_info", "--param", "pml", "ob1").out
    assert "pml_ob1_match_engine" in text and '"list"' in text


def test_an_unknown_engine_stops_any_program():
    stack = PROBED.using(OMPI_MCA_pml_ob1_match_engine="lsit")
    result = stack.launch(2, stack.build / "tests/probe_counts")
    assert result.code == 2
    assert result.err.count("pml_ob1_match_engine must be one of: stock list") == 1


def test_the_engine_variable_steers_the_benchmarks_unless_a_flag_does():
    stack = PROBED.using(OMPI_MCA_pml_ob1_match_engine="stock")
    for flag, engine in [("", "stock"), ("--engine list", "list")]:
        (case,) = stack.measure("halo_lowcost", f"--trials 1 {flag}").cases
        assert case["params"]["engine"] == engine


@pytest.mark.exclusive
def test_out_of_sequence_arrivals_are_counted():
    """With few send buffers, a send that had to wait for one is overtaken by later ones."""
    stack = PROBED.using(
        OMPI_MCA_btl_vader_free_list_max="8",
        OMPI_MCA_btl_vader_free_list_num="8",
        OMPI_MCA_btl_vader_free_list_inc="4",
    )
    arguments = "--threads 4x4x4 --size 2K --overtaking=off,on --placement none --trials 160"
    for _ in range(5):  # whether any send has to wait is up to the scheduler
        ordered, overtaking = stack.measure("halo_lowcost", arguments).cases
        assert sum(samples(overtaking, "out_of_sequence")) == 0
        if sum(samples(ordered, "out_of_sequence")) > 0:
            return
    pytest.fail("no arrival was counted as out of sequence")
