"""--take-turns: one job that measures what its standard input asks for."""

import json

import pytest

from support import MPICH, PROBED, SANITIZED, STOCK, assert_refused, samples

ORDER = "tagmatch_order"


def ask(arguments, turns):
    return json.dumps([*arguments.split(), "--json=-"]) + "\n" * (1 + turns)


def serve(stack, program, typed, ranks=2):
    return stack.launch(ranks, stack.build / "bin" / program, "--take-turns", typed=typed, limit=60)


@pytest.mark.parametrize("stack", [SANITIZED, MPICH], ids=["sanitized", "mpich"])
def test_one_job_serves_several_cases_in_turns(stack):
    typed = "\n" + ask("--drain recv --messages 5 --trials 2", 2)
    typed += ask("--drain iprobe --messages 1 --trials 40 --warmup 0", 32)
    result = serve(stack, "tagmatch_flood", typed)
    assert result.code == 0, result.err
    left = [record["left"] for record in result.records if record["record"] == "turn"]
    assert left == [0, 2, 1, 0, *range(32, -1, -1)]
    kinds = [record["record"] for record in result.records if record["record"] != "turn"]
    assert kinds == ["run", "case", "end"] * 2
    assert [len(samples(case, "time_per_message_us")) for case in result.cases] == [2, 40]


def test_turns_count_as_one_run_does_and_draw_new_orders():
    typed = ask("--order reverse --messages 9 --trials 3", 3) + ask("--messages 200 --trials 3", 3)
    backwards, shuffled = serve(PROBED, ORDER, typed).cases
    assert samples(backwards, "items_searched") == [5] * 3
    assert sum(backwards["histograms"]["posted_hit_depth"]["counts"]) == 27
    assert len(set(samples(shuffled, "items_searched"))) == 3


def test_a_barrier_is_one_case_whatever_the_sizes():
    result = serve(STOCK, "collective_latency", ask("--op barrier -i 5 -x 1", 1))
    assert (result.code, len(result.cases)) == (0, 1), result.err


@pytest.mark.parametrize("stack", [SANITIZED, MPICH], ids=["sanitized", "mpich"])
@pytest.mark.parametrize(
    ("program", "arguments", "metric"),
    [
        ("ordering_check", "", "messages_checked"),
        ("collective_latency", "--op neighbor_alltoall --size 8 -i 2 -x 0", "latency_us"),
        ("datatype_latency", "--layout indexed --size 1K -i 2 -x 0", "latency_us"),
    ],
)
@pytest.mark.sampled
def test_types_topologies_and_scripts_are_made_anew_in_each_turn(stack, program, arguments, metric):
    result = serve(stack, program, ask(f"{arguments} --trials 3", 3))
    assert result.code == 0, result.err
    (case,) = result.cases
    assert case["verified"] and len(samples(case, metric)) == 3


@pytest.mark.parametrize(
    ("typed", "code", "cause"),
    [
        ("--messages 4\n", 2, "a JSON array of arguments"),
        (ask("--messages 4,8", 0), 2, "one case"),
        (ask("--messages 4", 1) + ask("--messages 8", 0), 2, "still has turns left"),
        (ask("--messages 4", 1), 1, "ended in the middle"),
    ],
    ids=["words", "sweep", "early", "cut-off"],
)
@pytest.mark.sampled
def test_a_wrong_line_is_refused(typed, code, cause):
    assert_refused(serve(STOCK, ORDER, typed), ORDER, code, cause)
