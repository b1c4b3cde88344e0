"""Each plant of faults_gate.c does what it says, and shows in the benchmark that is to see it."""

import json
import re
import signal

import pytest

from support import MPICH, STOCK, assert_refused, run, samples

pytestmark = pytest.mark.parametrize("stack", [STOCK, MPICH], ids=["openmpi", "mpich"])

STARTUP = "mpi_startup"


def plant(stack, fault, program, *arguments):
    library = stack.build / "tests/libfaults_gate.so"
    path = stack.build / "bin" / program
    return ["env", f"LD_PRELOAD={library}", f"FAULT={fault}", path, *arguments]


def launch(stack, fault, program, arguments="", ranks=2):
    return stack.launch(
        ranks, *plant(stack, fault, program, *arguments.split(), "--json=-"), limit=60
    )


def find_least(result, metric):
    assert result.code == 0, result.err
    (case,) = result.cases
    return min(samples(case, metric))


@pytest.mark.parametrize("ranks", [1, 3])
def test_start_up_gives_one_sample_of_each_metric_with_its_floor(stack, ranks):
    (case,) = stack.measure(STARTUP, ranks=ranks, limit=60).cases
    assert case["params"]["ranks"] == ranks
    for name, floor in [("startup_s", 0.25), ("resident_mib", 32)]:
        metric = case["metrics"][name]
        assert (metric["floor"], metric["gated"], metric["better"]) == (floor, True, "lower")
        assert len(metric["samples"]) == 1 and metric["median"] > 0


@pytest.mark.slow
def test_start_up_is_that_of_the_worst_rank(stack):
    sound = [stack.build / "bin" / STARTUP, "--json=-"]
    faulty = plant(stack, "slow-init,memory", STARTUP, "--json=-")
    result = stack.using(FAULT_MIB="200").launch(1, *sound, ":", "-np", 1, *faulty, limit=60)
    assert find_least(result, "startup_s") >= 1
    assert 200 < find_least(result, "resident_mib") < 400


@pytest.mark.slow
def test_waiting_for_a_turn_is_no_start_up_time(stack, tmp_path):
    """The figure must fit into the time until the job's first answer, which a pause follows."""
    program = stack.build / "bin" / STARTUP
    script = """
        mkfifo "$0/in" "$0/out"; began=$(date +%s.%N)
        "$@" <"$0/in" >"$0/out" &
        exec 3>"$0/in" 4<"$0/out"
        echo >&3; read -r _ <&4
        echo "{\\"record\\":\\"clock\\",\\"began\\":$began,\\"ready\\":$(date +%s.%N)}"
        sleep 1; printf '%s\\n\\n' "$LINE" >&3; exec 3>&-
        cat <&4; wait $!
    """
    words = ["sh", "-c", script, tmp_path, *stack.launcher, "-np", 2, program, "--take-turns"]
    result = run(words, {"LINE": json.dumps(["--json=-"])}, limit=60)
    clock = result.records[0]
    assert 0 < find_least(result, "startup_s") < clock["ready"] - clock["began"]


@pytest.mark.parametrize("ranks", [2, 3])
def test_the_ordering_check_names_a_message_that_overtook(stack, ranks):
    result = launch(stack, "reorder", "ordering_check", ranks=ranks)
    (case,) = result.cases
    assert (result.code, case["status"], case["verified"]) == (1, "failed", False)
    message = r"message (\d+) \(rank \d, tag \d, \d+ bytes\)"
    found = re.search(f"expected {message}, but got {message}", case["reason"])
    assert found and found[1] != found[2]


def test_a_crash_in_finalize_comes_after_the_results(stack):
    result = launch(stack, "finalize-crash", STARTUP)
    assert result.code % 128 == signal.SIGSEGV
    assert [case["status"] for case in result.cases] == ["ok"]


@pytest.mark.slow
def test_every_fourth_start_fails(stack, tmp_path):
    counted = stack.using(FAULT_STARTS=str(tmp_path / "starts"))
    failed = [launch(counted, "flaky-init", STARTUP).code != 0 for _ in range(5)]
    assert failed == [False, False, False, True, False]


def test_the_fourth_launch_is_slow(stack, tmp_path):
    (starts := tmp_path / "starts").write_text("...")
    counted = stack.using(FAULT_STARTS=str(starts))
    result = launch(counted, "bimodal", "tagmatch_latency", "--size 8 -i 20 -x 0")
    assert find_least(result, "latency_us") >= 5 / 2


@pytest.mark.exclusive
def test_a_stall_falls_into_every_10000_sends(stack):
    result = launch(stack, "stall", "tagmatch_latency", "--size 8 -i 10000 -x 0 --trials 2")
    assert find_least(result, "latency_us") >= 50_000 / (2 * 10_000)


@pytest.mark.parametrize(
    ("fault", "program", "arguments"),
    [
        ("slow-allreduce", "collective_latency", "--op allreduce --size 1M"),
        ("slow-datatype", "datatype_latency", "--layout vector --size 256K"),
    ],
)
@pytest.mark.exclusive
def test_a_slow_call_shows_in_its_benchmark(stack, fault, program, arguments):
    """The fastest of many short trials, because other processes only ever add time."""
    arguments += " -i 1 -x 1 --trials 40"
    sound, slow = (
        min(find_least(launch(stack, planted, program, arguments), "latency_us") for _ in range(2))
        for planted in ("", fault)
    )
    assert slow > 1.3 * sound


def test_threads_are_refused_without_thread_multiple(stack):
    result = launch(stack, "no-thread-multiple", "tagmatch_rate_mt")
    assert_refused(result, "tagmatch_rate_mt", 77, "MPI_THREAD_MULTIPLE")
