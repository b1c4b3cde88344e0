"""The mini-apps on real libraries: one answer from every back end, and checks that can fail."""

from functools import cache

import pytest

from support import MPICH, PROBED, SANITIZED, STOCK, alone, assert_refused, samples

ONCE = "--trials 1 --warmup 0"
# No side is a multiple of the ranks along it, and no slab of the threads.
SMALL = {
    "mini_cg": "--grid 7x5x7",
    "mini_fe": "--grid 5x5x5",
    "mini_moc": "--grid 5x3x5 --groups 2 --angles 4",
    "mini_cholesky": "--matrix 100 --tile 12",
    "mini_particles": "--grid 5x6x7 --particles 4 --steps 2 --batch 8 --queues threads",
}
EXCHANGING = list(SMALL)[:3]
OPEN_MPI = STOCK.using(OMPI_MCA_memory="^patcher")
BACK_ENDS = "single,multi,finepoints,rma,shmem"


def run_small(stack, app, arguments="", **options):
    return stack.measure(app, f"{ONCE} {SMALL[app]} {arguments}", **options).cases


@cache
def find_serial_answer(app):
    (case,) = run_small(SANITIZED, app, ranks=1)
    return case["observed"]["answer"]


def assert_same_answer(app, cases):
    tolerance = 0 if app == "mini_particles" else 1e-9  # the records hold 10 digits
    for case in cases:
        assert case["observed"]["answer"] == pytest.approx(find_serial_answer(app), rel=tolerance)
        (run,), (communication,) = (
            samples(case, m) for m in ("run_time_s", "communication_time_s")
        )
        assert run > 0 and communication >= 0


@pytest.mark.parametrize("ranks", [1, 2, 4, 8])
@pytest.mark.parametrize("app", SMALL)
@pytest.mark.slow
def test_every_back_end_gives_the_same_answer(app, ranks):
    exchanges = f"--exchange {BACK_ENDS} --noise 5" if app in EXCHANGING else ""
    cases = run_small(OPEN_MPI, app, f"--threads 3 {exchanges}", ranks=ranks)
    assert len(cases) == (5 if exchanges else 1)
    assert {case["params"]["ranks"] for case in cases} == {ranks}
    assert_same_answer(app, cases)


@pytest.mark.parametrize("app", SMALL)
def test_three_ranks_pass_the_sanitizers_with_hints(app):
    exchanges = "--exchange single,multi,finepoints,rma" if app in EXCHANGING else ""
    cases = run_small(SANITIZED, app, f"--threads 2 --hints --engine hash {exchanges}", ranks=3)
    assert_same_answer(app, cases)
    assert {case["params"]["engine"] for case in cases} == {"hash"}
    assert samples(cases[0], "items_searched")[0] > 0


@pytest.mark.parametrize("app", EXCHANGING)
def test_native_partitioned_calls_give_the_same_answer(app):
    assert_same_answer(app, run_small(MPICH, app, "--threads 2 --exchange native"))


@pytest.mark.parametrize(
    ("app", "exchange"),
    [("mini_cg", name) for name in (*BACK_ENDS.split(","), "native")]
    + [("mini_moc", "single"), ("mini_moc", "native"), ("mini_fe", "multi")]
    + [("mini_cholesky", None), ("mini_particles", None)],
)
@pytest.mark.sampled
def test_a_lost_message_fails_the_check(app, exchange):
    arguments = f"{ONCE} {SMALL[app]} --json -" + (f" --exchange {exchange}" if exchange else "")
    # Left to choose, finepoints picks its transport by the load on the machine.
    stack = MPICH if exchange == "native" else OPEN_MPI.using(FINEPOINTS_TRANSPORT="sends")
    result = stack.bench(app, arguments, fault="lose_message")
    assert_refused(result, app, 1, "wrong answer")
    assert result.cases[0]["metrics"] == {}


@pytest.mark.parametrize(
    ("app", "fault", "phrase"),
    [
        ("mini_moc", "extra_births", "miss the births"),
        ("mini_particles", "long_flights", "attenuation"),
    ],
)
def test_wrong_physics_fails_the_check(app, fault, phrase):
    arguments = f"{ONCE} --grid 8x8x8"
    assert_refused(STOCK.bench(app, arguments, fault=fault), app, 1, phrase)


@pytest.mark.exclusive
def test_a_message_that_never_comes_ends_in_a_timeout():
    arguments = f"{ONCE} {SMALL['mini_particles']} --timeout 1"
    assert_refused(STOCK.bench("mini_particles", arguments, fault="drop"), "mini_particles", 124)


@pytest.mark.parametrize(
    ("app", "limit"), [("mini_fe", "--max-iterations 3"), ("mini_moc", "--max-sweeps 3")]
)
def test_a_solve_that_does_not_converge_has_no_timing(app, limit):
    result = STOCK.bench(app, f"{SMALL[app]} {limit} --json -")
    assert_refused(result, app, 1, "did not converge")
    assert result.cases[0]["metrics"] == {}


@pytest.mark.parametrize("app", ["mini_cg", "mini_fe"])
def test_a_fixed_number_of_iterations_stops_short_of_the_solution_or_runs_past_it(app):
    arguments = "--iterations 3,60 --threads 2 --exchange multi --send-after-join=off,on"
    cases = run_small(SANITIZED, app, arguments)
    assert [case["observed"]["iterations"] for case in cases] == [3, 3, 60, 60]
    assert cases[0]["observed"]["residual"] == pytest.approx(cases[1]["observed"]["residual"])
    assert cases[0]["observed"]["residual"] > 1e-3
    assert_same_answer(app, cases[2:])


@pytest.mark.parametrize(
    ("arguments", "fault", "phrase"),
    [
        ("--iterations 5", "lose_message", "wrong answer"),
        ("--iterations 5 --grid 4x4x4 --threads 2 --exchange multi", "swap_parts", "wrong answer"),
        ("--iterations 5000", None, "nothing was left to solve"),
    ],
)
def test_a_fixed_number_of_iterations_is_checked_too(arguments, fault, phrase):
    result = STOCK.bench("mini_cg", f"{ONCE} {SMALL['mini_cg']} {arguments}", fault=fault)
    assert_refused(result, "mini_cg", 1, phrase)


@pytest.mark.parametrize(("stack", "ranks"), [(SANITIZED, 1), (SANITIZED, 4), (MPICH, 2)])
def test_quicksilvers_queues_give_the_same_answer(stack, ranks):
    cases = run_small(stack, "mini_particles", "--queues quicksilver --threads 2", ranks=ranks)
    assert_same_answer("mini_particles", cases)


@pytest.mark.slow
def test_quicksilvers_queues_are_deeper_for_each_message():
    arguments = "--grid 6x6x6 --engine list --queues threads,quicksilver"
    cases = run_small(PROBED, "mini_particles", arguments, ranks=27)
    deepest = [case["histograms"]["posted_hit_depth"] for case in cases]
    bins = [zip(each["lower_edges"], each["counts"], strict=True) for each in deepest]
    edges = [max(edge for edge, count in each if count) for each in bins]
    assert edges[0] <= 6 and 16 <= edges[1] <= 26


@pytest.mark.parametrize(("fault", "code"), [("lose_message", 1), ("drop", 124)])
@pytest.mark.slow
def test_quicksilvers_queues_notice_lost_particles(fault, code):
    arguments = f"{ONCE} {SMALL['mini_particles']} --queues quicksilver"
    arguments += " --timeout 2" if fault == "drop" else ""
    assert_refused(STOCK.bench("mini_particles", arguments, fault=fault), "mini_particles", code)


def test_weak_scaling_grows_the_grid_with_the_ranks():
    (weak,) = STOCK.measure("mini_cg", f"{ONCE} --grid 4x5x6 --weak").cases
    (whole,) = STOCK.measure("mini_cg", f"{ONCE} --grid 8x5x6", ranks=1).cases
    assert weak["observed"]["answer"] == pytest.approx(whole["observed"]["answer"], rel=1e-9)


def test_cholesky_searches_deep_queues_that_a_hash_avoids():
    arguments = f"{ONCE} --matrix 256 --tile 8 --engine list,auto"
    in_list, in_hash = PROBED.measure("mini_cholesky", arguments).cases
    assert samples(in_list, "items_searched")[0] > 5 * samples(in_hash, "items_searched")[0]


@pytest.mark.parametrize(
    ("app", "arguments", "phrase"),
    [
        ("mini_cg", "--grid 2x2x2", "cannot be cut into 3 blocks"),
        ("mini_cholesky", "--matrix 64 --tile 32", "a tile for each of 3 rows"),
    ],
)
def test_a_problem_too_small_for_the_ranks_is_refused(app, arguments, phrase):
    assert_refused(STOCK.bench(app, arguments, ranks=3), app, 2, phrase)


@pytest.mark.parametrize(
    ("app", "arguments", "code", "phrase"),
    [
        ("mini_fe", "--grid 8x8", 2, "three sides"),
        ("mini_cholesky", "--matrix 1M --tile 2", 2, "raise --tile"),
        ("mini_cholesky", "--matrix 8 --tile 9", 2, "too large"),
        ("mini_moc", "--exchange native", 77, "no MPI_Psend_init"),
    ],
)
def test_bad_input_is_refused(app, arguments, code, phrase):
    assert_refused(alone(app, arguments), app, code, phrase)


def test_what_the_stack_lacks_exits_77():
    assert_refused(MPICH.bench("mini_cg", "--exchange shmem"), "mini_cg", 77, "no OpenSHMEM")
    assert_refused(STOCK.bench("mini_moc", "--grid 1000x1000x1000"), "mini_moc", 77, "memory")
