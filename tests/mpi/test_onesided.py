"""The OpenSHMEM and RMA benchmarks, and two-sided message rate, on the real libraries."""

import re
from collections import Counter
from dataclasses import replace

import pytest

from builds import require
from support import (
    BUILD,
    MPICH,
    OPEN_MPI_FLAGS,
    PROBED,
    ROOT,
    SANITIZED,
    STOCK,
    alone,
    assert_refused,
    run,
    samples,
)

AS_SHIPPED = replace(STOCK, launcher=("oshrun", *OPEN_MPI_FLAGS))
SHMEM = AS_SHIPPED.using(OMPI_MCA_memory="^patcher")
STACKS = {"shmem": SHMEM, "rma": STOCK}
SYNCS = {"shmem": "quiet,barrier,lock", "rma": "lock-all,fence,lock,pscw"}
ONCE = "--trials 1 --warmup 0 --iterations 2"
RATE = "--messages 5 --cache 4K"
KERNELS = {"latency": "", "bw": "--window 3", "msgrate": RATE}
each_model = pytest.mark.parametrize("model", STACKS)


@each_model
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.sampled
def test_every_combination_verifies_at_the_target(model, kernel):
    arguments = (
        f"{ONCE} {KERNELS[kernel]} --threads 1,2,4,8 --op put,get,add,fetch-add --size 40 "
        f"--sync {SYNCS[model]} --contexts shared,per-thread"
    )
    cases = STACKS[model].measure(f"{model}_{kernel}", arguments).cases
    patterns = 2 if kernel == "msgrate" else 1
    assert len(cases) == 4 * 4 * len(SYNCS[model].split(",")) * 2 * patterns
    assert {case["facts"]["threading"] for case in cases} == {"multiple"}
    for case in cases:
        (main,) = (metric for metric in case["metrics"].values() if metric["main"])
        assert main["source"] == "measured" and main["median"] > 0


@pytest.mark.parametrize(("stack", "model"), [(SHMEM, "shmem"), (SANITIZED, "rma"), (MPICH, "rma")])
def test_halo_reaches_several_peers(stack, model):
    arguments = f"{RATE} --trials 1 --warmup 0 -i 1 -p 2 -t 2 -u put,get --size 3 --pattern halo"
    cases = stack.measure(f"{model}_msgrate", f"{arguments} -r {SYNCS[model]}", ranks=3).cases
    for case in cases:
        (each,), (job,) = samples(case, "message_rate"), samples(case, "job_message_rate")
        assert job == pytest.approx(each * 3 / 2)


def test_nonblocking_calls_verify():
    arguments = f"{ONCE} --nonblocking --op put,get --threads 1,3 --size 1,100001 --window 2"
    cases = SHMEM.measure("shmem_bw", f"{arguments} --contexts shared,per-thread").cases
    assert len(cases) == 16 and all(case["params"]["nonblocking"] for case in cases)


@each_model
@pytest.mark.parametrize(("timing", "threads_seen"), [("", 4), ("--fork-join", 8)])
def test_an_uneven_size_is_shared_out_whole(model, timing, threads_seen):
    arguments = f"{ONCE} --threads 4 --size 1027 {timing}"
    result = STACKS[model].measure(f"{model}_latency", arguments, fault="log_transfers")
    transfers = re.findall(r"transfer (\d+) by (\d+)", result.err)
    assert Counter(size for size, _ in transfers) == {"257": 6, "256": 2}
    assert len({thread for _, thread in transfers}) == threads_seen


@pytest.mark.parametrize(("contexts", "count"), [("shared", 1), ("per-thread", 4)])
def test_contexts_are_what_the_record_says(contexts, count):
    arguments = f"{ONCE} --threads 4 --size 64,128 --contexts {contexts}"
    result = SHMEM.measure("shmem_latency", arguments, fault="log_contexts")
    assert len(set(re.findall(r"context (\S+)", result.err))) == count


@each_model
@pytest.mark.parametrize(
    ("kernel", "fault", "ops", "verb"),
    [
        ("latency", "lose_byte", "put,get", "wrong data"),
        ("bw", "lose_byte", "put,get", "wrong data"),
        ("msgrate", "lose_byte", "put,get", "wrong data"),
        ("latency", "lose_addition", "add", "rank 1 holds wrong data"),
        ("latency", "wrong_fetch", "fetch-add", "rank 0 fetched wrong data"),
    ],
)
@pytest.mark.sampled
def test_a_planted_fault_fails_the_case(model, kernel, fault, ops, verb):
    program = f"{model}_{kernel}"
    arguments = f"{ONCE} {KERNELS[kernel]} --threads 2 --size 32 --op {ops} --json -"
    result = STACKS[model].bench(program, arguments, fault=fault)
    assert_refused(result, program, 1, verb)
    assert result.cases
    assert all(case["status"] == "failed" and not case["metrics"] for case in result.cases)


@pytest.mark.parametrize(
    ("model", "fault", "label"),
    [
        ("shmem", "shmem_serialized", "serialized"),
        ("rma", "serialized", "serialized"),
        ("rma", "funneled", "funneled"),
    ],
)
def test_less_than_full_threading_is_obeyed_and_labelled(model, fault, label):
    result = STACKS[model].measure(f"{model}_latency", f"{ONCE} --threads 4 --size 64", fault=fault)
    (case,) = result.cases
    assert case["facts"]["threading"] == label
    assert label in case["warnings"][0]


@pytest.mark.exclusive
def test_calls_overlap_under_full_threading():
    result = STOCK.bench("rma_latency", "--threads 4 --size 64 --iterations 50", fault="no_overlap")
    assert result.code == 99


@each_model
def test_the_bare_loop_is_timed_in_the_same_trials(model):
    arguments = "--bare --op put,get --size 64 --iterations 5 --trials 3"
    for case in STACKS[model].measure(f"{model}_bw", arguments).cases:
        assert len(samples(case, "bare_bandwidth_mb_s")) == 3


def test_a_small_heap_names_a_setting_that_works():
    arguments = "--size 8,24M --trials 1 --warmup 0 --iterations 1"
    small = SHMEM.using(SHMEM_SYMMETRIC_HEAP_SIZE="32M")
    result = small.bench("shmem_latency", f"{arguments} --json -")
    assert_refused(result, "shmem_latency", 77, "symmetric heap")
    assert [case["status"] for case in result.cases] == ["unsupported"]
    name, value = re.search(r"set (\w+)=(\w+)", result.err).groups()
    small.using(**{name: value}).measure("shmem_latency", arguments)


@pytest.mark.parametrize(("stack", "fault"), [(SHMEM, "crash_at_exit"), (AS_SHIPPED, None)])
def test_a_crash_at_exit_keeps_the_results(stack, fault):
    result = stack.bench("shmem_latency", f"{ONCE} --size 8 --json -", fault=fault)
    assert result.records[-1] == {"record": "end", "status": "ok"}
    assert result.cases[0]["verified"]
    if fault or result.code != 0:
        assert result.code > 128
        (message,) = result.messages("shmem_latency")
        assert "crashed in its own shut-down" in message and "^patcher" in message


@pytest.mark.parametrize(
    ("program", "arguments", "phrase"),
    [
        ("rma_latency", "--op add --size 12", "8-byte words"),
        ("rma_latency", "--sync quiet", "not one of lock-all"),
        ("rma_latency", "--bare --threads 2", "--bare compares only"),
        ("rma_bw", "--window 1M --size 1G --iterations 1G", "overflow"),
        ("rma_msgrate", "-p 1024 -m 1M -s 1G", "overflow"),
        ("rma_msgrate", "-r 7", "'7' is not one of"),
        ("shmem_bw", "--op add --nonblocking", "no _nbi atomics"),
        ("shmem_bw", "--fork-join --contexts per-thread", "cannot keep"),
        ("shmem_msgrate", "-o --sync lock", "has no number"),
        ("msgrate", "-m 0", "--messages"),
    ],
)
def test_bad_input_is_refused(program, arguments, phrase):
    assert_refused(alone(program, arguments), program, 2, phrase)


def test_too_few_ranks_for_the_peers_are_refused():
    assert_refused(STOCK.bench("msgrate", "-p 2 -n 2"), "msgrate", 2, "at least 6 ranks")


def test_a_total_past_32_bits_is_counted_and_refused():
    result = STOCK.bench("msgrate", "-s 1G -m 100000 -i 1")
    assert_refused(result, "msgrate", 77, "TiB of memory")


def test_two_sided_patterns_verify_with_an_odd_rank_count():
    cases = SANITIZED.measure("msgrate", f"{ONCE} {RATE} --size 0,9", ranks=5).cases
    assert len(cases) == 8 and {case["params"]["peers"] for case in cases} == {4}


def test_pre_posting_shows_in_the_depth():
    arguments = f"{ONCE} {RATE} --pattern pre-post --engine list"
    (case,) = PROBED.measure("msgrate", arguments).cases
    assert samples(case, "items_searched") == [1]


def test_two_sided_data_is_checked():
    result = STOCK.bench("msgrate", f"{RATE} -i 1 --pattern all-start", fault="corrupt")
    assert_refused(result, "msgrate", 1, "byte 7 of message 2")


def test_verify_finds_damage_that_a_later_exchange_would_overwrite():
    arguments = f"{RATE} -i 2 --pattern pre-post"
    assert STOCK.bench("msgrate", arguments, fault="corrupt").code == 0
    assert STOCK.bench("msgrate", f"{arguments} -v").code == 0
    result = STOCK.bench("msgrate", f"{arguments} -v", fault="corrupt")
    assert_refused(result, "msgrate", 1, "byte 7 of message 2")


@pytest.mark.parametrize(
    ("stack", "program", "letters", "settings", "rates"),
    [
        (STOCK, "msgrate", "", "2 1 3 4 16 1024 1", 4),
        (STOCK, "rma_msgrate", "-t 2 -r 2 -u 0", "2 1 3 4 16 1024 1 2 2 0", 2),
        (SHMEM, "shmem_msgrate", "-t 2 -r 2 -u 1", "2 1 3 4 16 1024 1 2 2 1", 2),
    ],
)
def test_smb_letters_give_smb_line(stack, program, letters, settings, rates):
    result = stack.bench(program, f"-p 1 -i 3 -m 4 -s 16 -c 1024 -n 1 -o {letters}")
    assert result.code == 0, result.err
    assert re.fullmatch(rf"{settings} (\d+\.\d\d ){{{rates}}}\n", result.out)


@pytest.mark.slow
def test_the_suite_builds_without_openshmem(tmp_path):
    require("mpich")
    assert (BUILD / "mpich/bin/rma_latency").exists()
    assert not (BUILD / "mpich/bin/shmem_latency").exists()
    result = run(["cmake", "-S", ROOT, "-B", tmp_path, "-DMPI_EXECUTABLE_SUFFIX=.mpich"])
    assert result.code == 0 and result.out.count("OpenSHMEM programs are left out") == 1
