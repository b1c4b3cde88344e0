"""Floods, threads, collectives, datatypes and ordering: their figures, checks and refusals."""

import pytest

from support import MPICH, PROBED, SANITIZED, STOCK, assert_refused, samples

FLOOD, RATE, COLLECTIVES = "tagmatch_flood", "tagmatch_rate_mt", "collective_latency"
DATATYPES, ORDERING = "datatype_latency", "ordering_check"
MORE_DATA_OPS = "reduce,allgather,iallreduce,ibcast,ialltoall,neighbor_alltoall"
BOTH_MPIS = pytest.mark.parametrize("stack", [STOCK, MPICH], ids=["openmpi", "mpich"])
ONCE = "--trials 1 --warmup 0"
SWEEPS = [
    (FLOOD, 3, f"--messages 1,40 --size 1,70K --any-source=off,on {ONCE}", 24),
    (RATE, 2, f"--threads 1,3 --size 1,9K --window 3 --iterations 2 {ONCE}", 8),
    (RATE, 1, f"--threads 1,3 --size 1,9K --window 3 --iterations 2 {ONCE}", 8),
    (RATE, 2, f"--thread-single --comm shared --iterations 2 {ONCE}", 1),
    (COLLECTIVES, 3, "--size 1,6,8,70K -i 2 -x 1 --validation=off,on", 26),
    (COLLECTIVES, 3, f"--op {MORE_DATA_OPS},ibarrier --size 1,8,70K -i 2 -x 1 -c", 19),
    (COLLECTIVES, 2, f"--op {MORE_DATA_OPS},allreduce --size 1,1M,4M -i 1 -x 0", 21),
    (COLLECTIVES, 2, "--op neighbor_alltoall --size 8 -i 1 -x 0 --hints", 1),
    (DATATYPES, 2, f"--block 1,3,96 --size 96,672,96K -i 2 -x 1 {ONCE}", 27),
    (ORDERING, 2, "--messages 3,96", 2),
    (ORDERING, 4, "--messages 3,200 --trials 3 --seed 7", 2),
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


@BOTH_MPIS
def test_each_collective_catches_a_wrong_result(stack):
    arguments = f"--op bcast,allreduce,alltoall,{MORE_DATA_OPS} --size 3,8 -i 2 -x 0 --json -"
    result = stack.bench(COLLECTIVES, arguments, fault="spoil_collective", limit=60)
    assert result.code == 1 and ["wrong data" in c["reason"] for c in result.cases] == [True] * 18


@BOTH_MPIS
@pytest.mark.parametrize(
    ("arguments", "fault", "cause"),
    [
        ("--op neighbor_alltoall --size 8 -i 1 -x 0", "swap_neighbours", "blocks swapped"),
        ("--op neighbor_alltoall --size 8 -i 1 -x 0", "repeat_neighbour", "wrong data"),
        ("--op ibarrier -i 500 -x 0 -c", "no_ibarrier", "left the barrier before"),
    ],
)
@pytest.mark.sampled
def test_a_ring_of_two_and_an_ibarrier_are_checked(stack, arguments, fault, cause):
    result = stack.bench(COLLECTIVES, arguments, fault=fault, limit=60)
    assert_refused(result, COLLECTIVES, 1, cause)


@BOTH_MPIS
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("wrong_block", "wrong data in block 11 of 12"),
        ("empty_datatype", "got 0 of 768 bytes"),
        ("overrun", "wrote into the gap"),
        ("touch_gap", "wrote into the gap"),
    ],
)
@pytest.mark.sampled
def test_each_layout_catches_a_wrong_transfer(stack, fault, cause):
    arguments = "--size 768 --block 64 -i 2 -x 0 --json -"
    result = stack.bench(DATATYPES, arguments, fault=fault, fault_size=64, limit=60)
    assert result.code == 1 and [cause in case["reason"] for case in result.cases] == [True] * 3


@BOTH_MPIS
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("swap_tags", "but got message"),
        ("repeat", "but got message"),
        ("shorten", "but got message 2"),
        ("extra_message", "expected no more messages"),
        ("corrupt", "but got it with wrong data"),
    ],
)
@pytest.mark.sampled
def test_the_ordering_check_catches_a_wrong_message(stack, fault, cause):
    result = stack.bench(ORDERING, "--json -", fault=fault, limit=60)
    (case,) = result.cases
    assert (result.code, case["status"], case["verified"]) == (1, "failed", False)
    assert cause in case["reason"]


@pytest.mark.parametrize(
    ("program", "ranks", "arguments", "code", "cause"),
    [
        (FLOOD, 1, "", 2, "at least 2 ranks"),
        (FLOOD, 2, "--any-source --hints", 2, "--hints"),
        (FLOOD, 2, "--messages 16M --size 1G", 77, "memory"),
        (RATE, 3, "", 2, "even number"),
        (RATE, 2, "--thread-single --threads 2", 2, "one thread in each rank"),
        (RATE, 2, "--partitioned --comm shared", 77, "no MPI_Psend_init"),
        (RATE, 4, "--threads 3", 2, "cannot be divided among 2"),
        (RATE, 2, "--size 1G --window 1M --iterations 1G", 77, "memory"),
        (DATATYPES, 3, "", 2, "exactly 2 ranks"),
        (DATATYPES, 2, "--size 100", 2, "--size 100 is no multiple of --block 64"),
        (DATATYPES, 2, "--size 1G", 2, "--size"),
        (ORDERING, 1, "", 2, "at least 2 ranks"),
        (ORDERING, 2, "--hints", 2, "--hints"),
        ("mpi_startup", 2, "--trials 2", 2, "--trials must be 1"),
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


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_windows_of_threads_can_be_partitions(ranks):
    arguments = f"--partitioned --comm shared --threads 2 --window 3 --iterations 4 {ONCE}"
    (case,) = MPICH.measure(RATE, arguments, ranks=ranks).cases
    assert case["verified"] and case["params"]["calls"] == "partitioned"
