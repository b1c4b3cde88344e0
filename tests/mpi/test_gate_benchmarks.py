"""The flood, the threaded message rate and the collectives: their figures, checks and refusals."""

import pytest

from support import MPICH, PROBED, SANITIZED, STOCK, assert_refused, samples

FLOOD, RATE, COLLECTIVES = "tagmatch_flood", "tagmatch_rate_mt", "collective_latency"
ONCE = "--trials 1 --warmup 0"
SWEEPS = [
    (FLOOD, 3, f"--messages 1,40 --size 1,70K --any-source=off,on {ONCE}", 24),
    (RATE, 2, f"--threads 1,3 --size 1,9K --window 3 --iterations 2 {ONCE}", 8),
    (COLLECTIVES, 3, "--size 1,6,8,70K -i 2 -x 1 --validation=off,on", 26),
]


@pytest.mark.parametrize("stack", [SANITIZED, MPICH], ids=["sanitized", "mpich"])
@pytest.mark.parametrize(("program", "ranks", "arguments", "cases"), SWEEPS)
@pytest.mark.slow
def test_every_variation_verifies(stack, program, ranks, arguments, cases):
    assert len(stack.measure(program, arguments, ranks=ranks).cases) == cases


def test_a_drain_by_iprobe_searches_twice():
    cases = PROBED.measure(FLOOD, f"--messages 50 --engine stock {ONCE}", ranks=3).cases
    items = {case["params"]["drain"]: samples(case, "items_searched") for case in cases}
    assert items == {"recv": [1], "iprobe": [2], "improbe": [1]}
    assert all(samples(c, "drain_time_us") < samples(c, "time_per_message_us") for c in cases)


def test_the_ranks_decide_between_threads_and_processes():
    for ranks, run_as, team in [(2, "threads", 2), (4, "processes", 1)]:
        arguments = f"--threads 2 --comm shared --size 100 --iterations 2 {ONCE}"
        (case,) = STOCK.measure(RATE, arguments, ranks=ranks).cases
        assert (case["params"]["run_as"], case["facts"]["threads_per_rank"]) == (run_as, team)
        (rate,), (bandwidth,) = samples(case, "message_rate"), samples(case, "bandwidth_mb_s")
        assert bandwidth == pytest.approx(rate * 100 / 1e6)


def test_collectives_have_osus_rows_and_a_barrier_has_no_size():
    text = STOCK.bench(COLLECTIVES, "--op barrier,alltoall -m 4:8 -i 3 -x 1 -c").out
    barrier, *rows = (line for line in text.splitlines() if line and not line.startswith("#"))
    assert barrier == f"{float(barrier.split()[0]):18.2f}{'Pass':>18s}"
    for size, row in zip([4, 8], rows, strict=True):
        assert row == f"{size:<10d}{float(row.split()[1]):18.2f}{'Pass':>18s}"


@pytest.mark.parametrize(
    ("program", "arguments", "fault", "cause"),
    [
        (FLOOD, "--drain improbe --any-source", "corrupt", "message 2 of rank 1 had wrong data"),
        (FLOOD, "--drain recv", "repeat", "out of order"),
        (FLOOD, "--drain iprobe", "shorten", "7 of its 8 bytes"),
        (RATE, "--comm shared --threads 1 --iterations 2", "corrupt", "wrong data in message 2"),
        (COLLECTIVES, "--op barrier -i 500 -x 0 -c", "no_barrier", "left the barrier before"),
    ],
)
@pytest.mark.sampled
def test_a_planted_fault_is_caught(program, arguments, fault, cause):
    assert_refused(STOCK.bench(program, arguments, fault=fault), program, 1, cause)


def test_each_collective_catches_a_wrong_result():
    arguments = "--op bcast,allreduce,alltoall --size 3,8 -i 2 -x 0 --json -"
    result = STOCK.bench(COLLECTIVES, arguments, fault="spoil_collective")
    assert result.code == 1 and ["wrong data" in c["reason"] for c in result.cases] == [True] * 6


@pytest.mark.parametrize(
    ("program", "ranks", "arguments", "code", "cause"),
    [
        (FLOOD, 1, "", 2, "at least 2 ranks"),
        (FLOOD, 2, "--any-source --hints", 2, "--hints"),
        (FLOOD, 2, "--messages 16M --size 1G", 77, "memory"),
        (RATE, 3, "", 2, "even number"),
        (RATE, 4, "--threads 3", 2, "cannot be divided among 2"),
        (RATE, 2, "--size 1G --window 1M --iterations 1G", 77, "memory"),
        (COLLECTIVES, 1, "", 2, "at least 2 ranks"),
    ],
)
@pytest.mark.sampled
def test_bad_input_is_refused(program, ranks, arguments, code, cause):
    assert_refused(STOCK.bench(program, arguments, ranks, limit=30), program, code, cause)


def test_a_flood_that_is_drained_out_of_order_passes_its_earlier_half():
    arguments = "--drain recv --any-source --out-of-order=off,on --messages 101 --trials 1"
    cases = PROBED.measure(FLOOD, f"{arguments} --engine list", ranks=2).cases
    assert [samples(case, "max_depth") for case in cases] == [[1], [51]]
