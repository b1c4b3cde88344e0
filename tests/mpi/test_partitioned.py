"""The partitioned benchmark and its conformance mode."""

import pytest

from support import MPICH, PROBED, SANITIZED, STOCK, assert_refused, samples

NAME = "partitioned"
BRIEF = "--compute-ms 1 --trials 2 --warmup 1"
CHECKS = 6
TWO_CHECKS = "--conformance --transport sends --check several-peers,early-ready"
NO_HURRY = "--limit 100"


def by_mode(result):
    return {case["params"]["mode"]: case for case in result.cases}


def wait_for_outcome(measure, expected):
    """For an outcome that needs a process to get a CPU in time, which no test can guarantee.

    `measure` gets a factor by which to stretch its waits. A busy machine only delays the outcome,
    while a fault in the program gives a wrong one however long the waits are.
    """
    for patience in (1, 4, 16, 64):
        found = measure(patience)
        if found == expected:
            break
    assert found == expected


def test_early_bytes_are_all_but_the_stragglers():
    def measure(patience):
        arguments = "--mode single,multi,finepoints,ipsend --transport rma --size 1M --noise 500"
        arguments += f" --compute sleep --compute-ms {10 * patience} --trials 2 --warmup 1"
        cases = by_mode(SANITIZED.measure(NAME, arguments))
        assert cases["finepoints"]["observed"]["transport"] == "rma"
        for case in cases.values():
            time = samples(case, "completion_time_us")[0]
            assert samples(case, "perceived_bandwidth_mb_s")[0] == pytest.approx(2**20 / time)
        return {mode: max(samples(case, "early_bird_fraction")) for mode, case in cases.items()}

    wait_for_outcome(measure, {"single": 0, "multi": 7 / 8, "finepoints": 7 / 8, "ipsend": 0})


def test_one_host_uses_sends_and_every_early_mode_has_its_gains():
    modes = "--mode finepoints,multi,persistent --arrivals uniform,normal"
    for case in STOCK.measure(NAME, f"{modes} --size 1M --compute sleep {BRIEF}").cases:
        mode, metrics = case["params"]["mode"], case["metrics"]
        assert case["observed"].get("transport") == ("sends" if mode == "finepoints" else None)
        assert ("gain_over_single" in metrics) == (mode != "persistent")
        if mode != "persistent":
            assert metrics["predicted_gain"]["source"] == "simulated"
            assert all(1 < gain <= 8 for gain in samples(case, "predicted_gain"))


def test_the_pipeline_model_has_its_limits():
    def predict(arguments):
        cases = STOCK.measure(NAME, f"--mode multi --size 64K {arguments} --trials 1").cases
        return [samples(case, "predicted_gain")[0] for case in cases]

    def measure(patience):
        return [round(gain, 3) for gain in predict(f"--compute-ms {patience} --noise 0,1000")]

    wait_for_outcome(measure, [1, 8])


def test_a_receiver_gains_by_working_on_partitions_as_they_arrive():
    def measure(patience):
        """Whole, it works 16 units after the last thread. Piecemeal, only 2 are left by then."""
        arguments = f"--mode finepoints --size 64K --compute-ms {2 * patience} --noise 1000"
        arguments += f" --consume-ms {16 * patience} --consume whole,partitions --compute sleep"
        cases = STOCK.measure(NAME, f"{arguments} --trials 1 --warmup 1").cases
        return [samples(case, "completion_time_us")[0] > 16_000 * patience for case in cases]

    wait_for_outcome(measure, [True, False])


def test_matches_grow_with_the_partitions_only_for_multi():
    arguments = (
        f"--mode multi,finepoints --partitions 8,512 --transport rma,sends --size 1M {BRIEF}"
    )
    for case in PROBED.measure(NAME, arguments).cases:
        params = case["params"]
        ours = 1 if params["transport"] == "rma" else 8
        expected = params["partitions"] if params["mode"] == "multi" else ours
        assert samples(case, "matches") == [expected] * 2
        assert min(samples(case, "items_searched")) >= expected


def test_aggregation_makes_fewer_transfers():
    def measure(patience):
        arguments = "--mode finepoints --transport rma --threads 1 --partitions 256 --size 1M"
        arguments += f" --aggregate 0,256K --compute-ms {5 * patience} --trials 2 --warmup 1"
        none, gathered = STOCK.measure(NAME, arguments).cases
        # Partitions that are ready before the receiver is go together, which only lowers a count.
        assert max(samples(gathered, "transfers")) <= 4
        return max(samples(none, "transfers")), max(samples(gathered, "transfers"))

    wait_for_outcome(measure, (256, 4))


def test_crowded_threads_sleep_and_say_so():
    alone, crowded = STOCK.measure(NAME, f"--mode single --threads 1,512 --size 4K {BRIEF}").cases
    assert (alone["params"]["compute"], alone["warnings"]) == ("spin", [])
    assert alone["observed"]["placement"] == "none"
    assert crowded["params"]["compute"] == "sleep" and "sleep" in crowded["warnings"][0]


def test_mpich_runs_native_and_records_the_transport():
    cases = by_mode(MPICH.measure(NAME, f"--mode finepoints,native --size 1M {BRIEF}"))
    assert cases["finepoints"]["observed"]["transport"] == "sends"
    assert samples(cases["native"], "completion_time_us")[0] > 0


@pytest.mark.parametrize(
    "mode", ["single", "multi", "ipsend", "finepoints --transport rma", "finepoints"]
)
@pytest.mark.sampled
def test_a_planted_corruption_is_caught(mode):
    only_data = STOCK.using(FAULT_SIZE="16384")
    result = only_data.bench(NAME, f"--mode {mode} --threads 1 --size 16K {BRIEF}", fault="corrupt")
    assert_refused(result, NAME, 1, "wrong data")


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("--size 1000 --partitions 16", 2, "must divide"),
        ("--threads 8 --partitions 4", 2, "at least as many"),
        ("--noise -1", 2, "negative"),
        ("--mode native", 77, "MPI_Psend_init"),
        ("--conformance --library native", 77, "MPI_Psend_init"),
    ],
)
def test_bad_input_is_refused(arguments, code, cause):
    assert_refused(STOCK.bench(NAME, arguments), NAME, code, cause)


def results_of(text, library):
    return [line.split(None, 3)[3] for line in text.splitlines() if line.startswith(library)]


def test_finepoints_passes_every_check():
    result = SANITIZED.bench(NAME, f"--conformance --transport rma,sends {NO_HURRY}", ranks=3)
    assert (result.code, results_of(result.out, "finepoints")) == (0, ["pass"] * 2 * CHECKS)
    assert "native is not checked" in result.out


@pytest.mark.slow
def test_finepoints_passes_every_check_on_mpich():
    result = MPICH.bench(NAME, f"--conformance --library finepoints {NO_HURRY}")
    assert (result.code, results_of(result.out, "finepoints")) == (0, ["pass"] * CHECKS)


@pytest.mark.slow
def test_mpichs_own_calls_get_a_row_for_each_check():
    """Some of them hang, so the limit is short, and a row may pass or fail."""
    result = MPICH.bench(NAME, "--conformance --limit 1")
    assert len(results_of(result.out, "finepoints")) == CHECKS
    assert len(results_of(result.out, "native")) == CHECKS


def test_a_check_that_fails_costs_only_itself():
    result = STOCK.bench(NAME, f"{TWO_CHECKS} {NO_HURRY}", fault="corrupt")
    first, second = results_of(result.out, "finepoints")
    assert (result.code, second) == (1, "pass") and "wrong data" in first


@pytest.mark.slow
def test_a_check_that_hangs_costs_only_itself():
    def measure(patience):
        result = STOCK.bench(NAME, f"{TWO_CHECKS} --limit {patience}", fault="drop")
        first, second = results_of(result.out, "finepoints")
        assert result.code == 1 and "within the limit" in first
        return second

    wait_for_outcome(measure, "pass")
