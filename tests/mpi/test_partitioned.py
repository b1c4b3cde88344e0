"""The partitioned benchmark and its conformance mode."""

import pytest

from support import MPICH, PROBED, SANITIZED, STOCK, assert_refused, samples

NAME = "partitioned"
BRIEF = "--compute-ms 1 --trials 2 --warmup 1"
CHECKS = 6


def by_mode(result):
    return {case["params"]["mode"]: case for case in result.cases}


@pytest.mark.exclusive
def test_early_bytes_are_all_but_the_stragglers():
    arguments = "--mode single,multi,finepoints,ipsend --size 1M --noise 500 --compute-ms 20"
    cases = by_mode(SANITIZED.measure(NAME, f"{arguments} --trials 3 --warmup 1"))
    early = {mode: max(samples(case, "early_bird_fraction")) for mode, case in cases.items()}
    assert early == {"single": 0, "multi": 7 / 8, "finepoints": 7 / 8, "ipsend": 0}
    assert cases["finepoints"]["observed"]["transport"] == "rma"
    for case in cases.values():
        time, bandwidth = (
            samples(case, m)[0] for m in ("completion_time_us", "perceived_bandwidth_mb_s")
        )
        assert bandwidth == pytest.approx(2**20 / time)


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


@pytest.mark.exclusive
def test_aggregation_makes_fewer_transfers():
    arguments = (
        f"--mode finepoints --threads 1 --partitions 256 --size 1M --aggregate 0,256K {BRIEF}"
    )
    none, gathered = STOCK.measure(NAME, arguments).cases
    assert (max(samples(none, "transfers")), max(samples(gathered, "transfers"))) == (256, 4)


def test_crowded_threads_sleep_and_say_so():
    alone, crowded = STOCK.measure(NAME, f"--mode single --threads 1,512 --size 4K {BRIEF}").cases
    assert (alone["params"]["compute"], alone["warnings"]) == ("spin", [])
    assert alone["observed"]["placement"] == "none"
    assert crowded["params"]["compute"] == "sleep" and "sleep" in crowded["warnings"][0]


def test_mpich_runs_native_and_records_the_fallback():
    cases = by_mode(MPICH.measure(NAME, f"--mode finepoints,native --size 1M {BRIEF}"))
    assert cases["finepoints"]["observed"]["transport"] == "sends"
    assert any("aggregated sends" in text for text in cases["finepoints"]["warnings"])
    assert samples(cases["native"], "completion_time_us")[0] > 0


@pytest.mark.parametrize(
    "mode", ["single", "multi", "ipsend", "finepoints --transport sends", "finepoints"]
)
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
    result = SANITIZED.bench(NAME, "--conformance --transport rma,sends", ranks=3)
    assert (result.code, results_of(result.out, "finepoints")) == (0, ["pass"] * 2 * CHECKS)
    assert "native is not checked" in result.out


@pytest.mark.exclusive
def test_mpichs_own_calls_get_a_row_for_each_check():
    result = MPICH.bench(NAME, "--conformance --limit 3")
    assert results_of(result.out, "finepoints") == ["pass"] * CHECKS
    assert len(results_of(result.out, "native")) == CHECKS


@pytest.mark.parametrize(
    ("fault", "cause"), [("corrupt", "wrong data"), ("drop", "within the limit")]
)
@pytest.mark.exclusive
def test_a_check_that_fails_or_hangs_costs_only_itself(fault, cause):
    arguments = "--conformance --transport sends --check several-peers,early-ready --limit 2"
    result = STOCK.bench(NAME, arguments, fault=fault)
    first, second = results_of(result.out, "finepoints")
    assert (result.code, second) == (1, "pass") and cause in first
