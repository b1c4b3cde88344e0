"""The programs that mirror OSU tests: their rows, their queues and their refusals."""

import re

import pytest

from builds import require
from support import (
    MPICH,
    PROBED,
    SANITIZED,
    STOCK,
    UCX,
    UCX_OVER_TCP,
    alone,
    assert_refused,
    samples,
)

LATENCY = "tagmatch_latency"
PROGRAMS = [(LATENCY, 2), ("tagmatch_bw", 2), ("tagmatch_mbw_mr", 4), ("tagmatch_latency_mt", 2)]
ONE_THREAD = [
    (LATENCY, "", 2),
    ("tagmatch_bw", "", 2),
    ("tagmatch_mbw_mr", "", 4),
    ("tagmatch_latency_mt", "-t 1", 2),
]
BRIEF = "-i 6 -x 2"


def rows_of(text):
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def test_reframes_check_is_satisfied():
    text = PROBED.bench(LATENCY, "-m 8 -x 10 -i 1000 -c").out
    assert re.search(r"^8.*Pass", text, re.MULTILINE)
    assert float(re.search(r"^8\s+(\S+)", text, re.MULTILINE)[1]) > 0
    for size, row in zip([1, 2, 4, 8], rows_of(text), strict=True):
        assert row == f"{size:<10d}{float(row.split()[1]):18.2f}{'Pass':>18s}"


@pytest.mark.parametrize(("program", "ranks"), PROGRAMS)
@pytest.mark.sampled
def test_rows_have_osus_columns(program, ranks):
    columns = 3 if program == "tagmatch_mbw_mr" else 2
    for flags, extra in [("H H", 0), ("-z", 3)]:
        rows = rows_of(STOCK.bench(program, f"-m 4:16 {BRIEF} {flags}", ranks).out)
        assert [row.split()[0] for row in rows] == ["4", "8", "16"]
        assert {len(row) for row in rows} == {10 + 18 * (columns + extra - 1)}


@pytest.mark.parametrize(
    ("program", "small", "large"),
    [(LATENCY, (10000, 100), (1000, 10)), ("tagmatch_bw", (100, 10), (20, 2))],
)
def test_defaults_are_osus(program, small, large):
    cases = alone(program, "--plan --json -").cases
    assert [case["params"]["size"] for case in cases] == [2**power for power in range(23)]
    for case in cases:
        expected = large if case["params"]["size"] > 8192 else small
        assert (case["facts"]["iterations"], case["facts"]["skipped"]) == expected
        assert case["params"].get("window", 64) == 64


def test_bandwidth_and_rate_agree_in_megabytes_of_a_million():
    (case,) = STOCK.measure("tagmatch_mbw_mr", f"-m 1K:1K {BRIEF}", ranks=4).cases
    (bandwidth,), (rate,) = samples(case, "bandwidth_mb_s"), samples(case, "message_rate")
    assert bandwidth == pytest.approx(rate * 1024 / 1e6)
    assert case["params"]["pairs"] == 2


@pytest.mark.parametrize(("program", "flags", "ranks"), ONE_THREAD)
@pytest.mark.sampled
def test_ob1_searches_the_whole_queue(program, flags, ranks):
    arguments = f"{flags} --size 8,64K {BRIEF} --prepost --depth 0,1,700 --engine stock,list"
    cases = PROBED.measure(program, arguments, ranks=ranks).cases
    assert len(cases) == 12
    for case in cases:
        assert samples(case, "items_searched") == [case["params"]["depth"] + 1]


@pytest.mark.parametrize("stack", [UCX, UCX_OVER_TCP], ids=["shared-memory", "tcp"])
@pytest.mark.parametrize("program", [LATENCY, "tagmatch_bw"])
def test_ucx_searches_only_the_colliders_unless_it_has_one_bucket(stack, program):
    arguments = f"--size 8,64K {BRIEF} --prepost --depth 1000 --collisions 0,1,10,100"
    for case in stack.measure(program, arguments).cases:
        assert case["facts"]["colliders"] == 10 * case["params"]["collisions"]
        assert samples(case, "items_searched") == [1 + case["facts"]["colliders"]]
    for case in stack.using(MATCHBENCH_UCX_ONE_BUCKET="1").measure(program, arguments).cases:
        assert case["params"]["engine"] == "one-bucket"
        assert samples(case, "items_searched") == [1001]


def test_colliders_repeat_their_tags_past_the_bound():
    arguments = f"-m 8:8 {BRIEF} --prepost --depth 40000 --collisions 100 --probe time"
    (case,) = UCX.measure(LATENCY, arguments).cases
    assert samples(case, "items_searched") == [40001]
    assert samples(case, "search_time_us")[0] > 0


def test_the_ucx_probe_counts_both_queues_and_only_the_measured_communicator():
    stack = UCX.using(MATCHBENCH_UCX_ONE_BUCKET="1")
    arguments = "--messages 300 --order reverse --unexpected=off,on --trials 2"
    for case in stack.measure("tagmatch_order", arguments).cases:
        assert samples(case, "items_searched") == [150.5] * 2
    for case in UCX.measure("halo_lowcost", "--comm shared,per-thread --trials 2").cases:
        assert samples(case, "posted_hits") == [152] * 2
        assert "out_of_sequence" in case["unavailable"]


@pytest.mark.parametrize("stack", [PROBED, UCX], ids=["ob1", "ucx"])
def test_only_a_permanent_wildcard_stays_in_the_queue(stack):
    arguments = f"-m 8:8 {BRIEF} --prepost --depth 10 --collisions 100"
    arguments += " --wildcard transient,permanent --wildcard-kind tag,source"
    depths = [
        samples(case, "items_searched")[0] for case in stack.measure(LATENCY, arguments).cases
    ]
    # ob1 keeps the receive from this rank in another list than the timed source's.
    assert depths == [11, 11, 11 if stack is PROBED else 12, 12]


@pytest.mark.parametrize("stack", [STOCK, MPICH], ids=["ob1", "mpich"])
def test_no_collision_rate_is_claimed_for_an_unknown_layout(stack):
    arguments = f"-m 8:8 {BRIEF} --depth 50 --collisions 10 --wildcard permanent"
    result = stack.measure(LATENCY, arguments)
    (case,) = result.cases
    assert (case["facts"]["tag_layout"], case["facts"]["colliders"]) == ("unknown", None)
    assert "no collision rate is claimed" in case["warnings"][0]
    # A receive that is left posted makes MPICH's UCX complain at exit.
    assert result.err == "" and len(result.out.splitlines()) == 3


@pytest.mark.parametrize(("program", "ranks"), PROGRAMS)
@pytest.mark.sampled
def test_the_variations_combine_under_the_sanitizers(program, ranks):
    own = {"tagmatch_latency_mt": "-t 2,3:2,2:5", LATENCY: ""}.get(
        program, "-W 3 -b single,multiple"
    )
    arguments = f"{own} --size 0,9K -i 5 -x 1 --depth 9 --filler-size 0 --wildcard permanent"
    arguments += " --prepost=off,on --validation=off,on --tail-lat=off,on"
    assert len(SANITIZED.measure(program, arguments, ranks=ranks).cases) >= 16


@pytest.mark.parametrize(("depth", "stride"), [(0, 1), (9, 1021)])
def test_several_senders_give_each_iteration_its_own_tag_in_one_bucket(depth, stride):
    arguments = f"-t 2:3 -m 8:8 -i 12 -x 0 --depth {depth}"
    result = STOCK.measure("tagmatch_latency_mt", arguments, fault="log_tags")
    tags = sorted(int(tag) for tag in re.findall(r"tag (\d+)", result.err))
    assert tags[::2] == tags[1::2] == [tags[0] + stride * step for step in range(12)]
    assert tags[0] % 1021 == 1


def test_a_cold_cache_is_sized_from_the_topology():
    stack = STOCK.using(HWLOC_SYNTHETIC="l3:1(size=1048576) l2:2(size=65536) core:1 pu:1")
    (case,) = stack.measure(LATENCY, "-m 8:8 --cold-cache --prepost").cases
    assert case["observed"]["eviction_bytes"] == 2 * (1048576 + 65536)


def test_bare_loops_run_beside_the_benchmark():
    for program, metric in [(LATENCY, "bare_latency_us"), ("tagmatch_bw", "bare_bandwidth_mb_s")]:
        (case,) = PROBED.measure(program, f"-m 8:8 {BRIEF} --bare --trials 2").cases
        assert len(samples(case, metric)) == 2


@pytest.mark.parametrize(("program", "ranks"), PROGRAMS)
@pytest.mark.sampled
def test_validation_catches_a_planted_corruption(program, ranks):
    result = STOCK.bench(program, f"-m 4:16 {BRIEF} -c", ranks, fault="corrupt", fault_size=8)
    assert_refused(result, program, 1, "size=8", "wrong data")
    assert [row.split()[-1] for row in rows_of(result.out)] == ["Pass", "Fail", "Pass"]
    assert rows_of(result.out)[1].split()[1] == "nan"


@pytest.mark.parametrize(
    ("fault", "flags", "cause"),
    [
        ("extra_item", "", "must search 6 items"),
        ("extra_search", "", "were timed, but the probe saw"),
        ("stray_message", "--probe off", "took a message"),
    ],
)
def test_a_queue_that_is_not_as_claimed_is_a_failure(fault, flags, cause):
    result = PROBED.bench(LATENCY, f"-m 8:8 {BRIEF} --prepost --depth 5 {flags}", fault=fault)
    assert_refused(result, LATENCY, 1, cause)


@pytest.mark.parametrize(
    ("program", "ranks", "arguments", "code", "cause"),
    [
        (LATENCY, 3, "", 2, "exactly 2 ranks"),
        ("tagmatch_mbw_mr", 3, "", 2, "even number"),
        (LATENCY, 2, "-m 16:8", 2, "minimum"),
        (LATENCY, 2, "--collisions 101", 2, "from 0 to 100"),
        (LATENCY, 2, "--collisions -1", 2, "negative"),
        (LATENCY, 2, "-x -1", 2, "negative"),
        (LATENCY, 2, "--wildcard permanent --hints", 2, "--hints"),
        (LATENCY, 2, "--depth 1T", 77, "memory"),
        ("tagmatch_bw", 2, "-m 1G:1G -W 1000 -b multiple", 77, "memory"),
        ("tagmatch_latency_mt", 2, "-t 2:", 2, "SENDERS:RECEIVERS"),
        (LATENCY, 2, "-d cuda D D", 77, "-d, --accelerator"),
        (LATENCY, 2, "H D", 77, "'D' asks for device buffers"),
    ],
)
@pytest.mark.sampled
def test_bad_input_is_refused(program, ranks, arguments, code, cause):
    result = STOCK.bench(program, arguments, ranks, limit=30)
    assert_refused(result, program, code, cause)
    assert not rows_of(result.out)


def test_what_a_pml_cannot_do_is_refused():
    one_bucket = PROBED.using(MATCHBENCH_UCX_ONE_BUCKET="1")
    assert_refused(one_bucket.bench(LATENCY), LATENCY, 77, "needs pml ucx")
    assert_refused(UCX.bench(LATENCY, "--engine list"), LATENCY, 77, "pml ucx has only auto")


def test_one_env_script_serves_both_probes():
    require("ucx")
    stack = PROBED.using(**UCX.env)
    environment = stack.measure(LATENCY, f"-m 1 {BRIEF}").records[0]["environment"]
    assert (environment["pml"], environment["probe_kind"]) == ("ucx", "ucx")
