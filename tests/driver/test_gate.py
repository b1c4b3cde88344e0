"""Variants that take turns, and runs that stop when they know. All on real launchers."""

import os
import random
import subprocess
import sys
from itertools import pairwise

import pytest

from driving import (
    QUICK_POINT,
    compare,
    find_leftovers,
    matchbench,
    read_launches,
    run_study,
    write_script,
    write_study,
)
from matchbench.running import turns
from matchbench.stacks.load import describe_busy_host
from matchbench.stacks.processes import MARK
from support import BUILD

SIZES = QUICK_POINT.replace("size = 8", "size = [8, 16, 32], trials = 4")
FAULTS = f'env = {{ LD_PRELOAD = "{BUILD}/ci/tests/libfaults.so", FAULT_SIZE = 16 }}\n'
TWO_VARIANTS = '[[variant]]\nname = "a"\n[[variant]]\nname = "b"\n'
# The harness's side of the conversation. It notes each turn's start and end in a shared file.
STAND_IN = """left=0
while read -r line; do
    if [ -n "$line" ]; then left=20
    elif [ $left -gt 0 ]; then echo $1 >>"$2"; left=$((left - 1)); echo $1 >>"$2"; fi
    printf '0: {"record":"turn","left":%d,"slept_s":1.0,"cpu_s":%s}\\n' $left $3
done"""


def wrap_launcher(tmp_path, family, command):
    script = write_script(tmp_path / "mpirun", f'{command} mpirun.{family} "$@"')
    return "".join(
        f'[[variant]]\nname = "{name}"\nmpicc = "mpicc.{family}"\nmpirun = "{script}"\n'
        for name in "ab"
    )


def count_turns(folder):
    return [first["launch"]["turns"] for first, _, _ in read_launches(folder)]


def start_stand_ins(tmp_path, cpu_seconds):
    script = str(write_script(tmp_path / "job", STAND_IN))
    env = {MARK: str(tmp_path)}
    jobs = {name: ([script, name, str(tmp_path / "log"), cpu_seconds], env) for name in "abc"}
    return turns.start_jobs(jobs, 30)


def test_one_job_measures_at_a_time_in_a_random_order(tmp_path):
    with start_stand_ins(tmp_path, "0.0") as jobs:
        assert turns.take_turns(jobs, {name: ["x"] for name in jobs}, random.Random(1), 30) is None
        assert {ending.status for ending in turns.finish(jobs, 30).values()} == {0}
    marks = (tmp_path / "log").read_text().split()
    assert marks[::2] == marks[1::2] and len(marks) == 2 * 3 * 20
    orders = ["".join(marks[::2][at : at + 3]) for at in range(0, 60, 3)]
    assert all(sorted(order) == list("abc") for order in orders) and len(set(orders)) > 3


def test_a_job_that_does_not_sleep_cannot_share_the_machine(tmp_path):
    with pytest.raises(turns.SharingError, match="CPU busy"), start_stand_ins(tmp_path, "0.9"):
        pass


@pytest.mark.parametrize("family", ["openmpi", "mpich"])
@pytest.mark.slow
def test_one_job_of_each_variant_serves_every_point_of_a_round(tmp_path, family):
    variants = wrap_launcher(tmp_path, family, f'echo "$*" >>{tmp_path}/launches; exec')
    result = run_study(tmp_path, "launches = 2\n" + variants + SIZES)
    assert result.code == 0 and count_turns(tmp_path / "out") == [4] * 12, result.err
    assert (tmp_path / "launches").read_text().count("tagmatch_latency") == 2 * 2
    assert [point["launches"] for point in compare(tmp_path / "out")[1]["points"]] == [2] * 3
    assert "load averages" in (tmp_path / "out/report.html").read_text()


@pytest.mark.slow
def test_a_hang_costs_only_its_point_under_its_variant(tmp_path):
    points = SIZES.replace("trials = 4", "trials = 4, timeout = 2")
    result = run_study(
        tmp_path, f'launches = 1\n{FAULTS}{TWO_VARIANTS}env.FAULT = "drop"\n{points}'
    )
    statuses = [case["status"] for _, case, _ in read_launches(tmp_path / "out")]
    assert (result.code, statuses) == (1, ["ok", "ok", "ok", "ok", "timeout", "ok"])
    assert count_turns(tmp_path / "out") == [4, 0, 4] + [4] * 3
    assert "no longer runs latency, 16 B" in result.out
    assert not find_leftovers(tmp_path)


@pytest.mark.slow
def test_a_launcher_that_passes_on_no_input_gets_separate_launches(tmp_path):
    variants = wrap_launcher(tmp_path, "openmpi", "exec </dev/null")
    result = run_study(tmp_path, "launches = 1\n" + variants + QUICK_POINT)
    assert result.code == 0 and "runs in separate launches" in result.err
    assert count_turns(tmp_path / "out") == [0, 0]
    assert "runs in separate launches" in matchbench("compare", tmp_path / "out").out


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["exit 213", "sleep 99"])
def test_a_launcher_that_gives_up_or_hangs_once_is_a_failed_launch(tmp_path, fault):
    once = f'case "$*" in *take-turns*) ! mkdir {tmp_path}/tried || {fault} ;; esac; exec'
    variants = wrap_launcher(tmp_path, "openmpi", once)
    result = run_study(tmp_path, "launches = 2\ntimeout = 10\n" + variants + QUICK_POINT)
    assert result.code == 1 and "3 of 4 launches succeeded" in result.out, result.err
    assert sorted(count_turns(tmp_path / "out")) == [0, 0, 1, 1]


@pytest.mark.slow
def test_a_crash_at_the_start_and_the_points_that_never_ran_are_in_the_verdict(tmp_path):
    crash = 'case "$*" in *take-turns*) [ -z "$CRASH" ] || exit 139 ;; esac; exec'
    variants = wrap_launcher(tmp_path, "openmpi", crash) + 'env.CRASH = "1"\n'
    result = run_study(tmp_path, "launches = 1\n" + variants + SIZES, "--only", "size=8")
    assert result.code == 1 and "'b' (B) no longer runs latency" in result.out
    code, document, _ = compare(tmp_path / "out")
    (gap,) = document["not_run"]
    assert code == 1 and gap.startswith("2 of the 3 points, which had no launch")


@pytest.mark.slow
def test_a_part_of_a_study_passes_only_if_compare_gets_the_same_only(tmp_path):
    text = f'launches = 1\n{TWO_VARIANTS}{QUICK_POINT}[[benchmark]]\nname = "ordering_check"\n'
    assert "This cannot pass without" in run_study(tmp_path, text, "--only", "ordering").out
    for folders in (["out"], ["out/a", "out/b"]):
        paths = [tmp_path / folder for folder in folders]
        assert (compare(*paths)[0], compare(*paths, "--only", "ordering")[0]) == (3, 0)


@pytest.mark.slow
def test_separate_launches_can_be_asked_for_and_are_not_mixed_with_turns(tmp_path):
    text = "launches = 1\n" + TWO_VARIANTS + QUICK_POINT
    assert run_study(tmp_path, text, "--pairing", "apart").code == 0
    assert count_turns(tmp_path / "out") == [0, 0]
    mixed = run_study(tmp_path, text, "--pairing", "turns", "--launches", 2)
    assert mixed.code == 2 and "--pairing was 'apart'" in mixed.err


@pytest.mark.slow
def test_a_solver_of_fixed_iterations_has_its_matrix_in_every_turn(tmp_path):
    point = '[[benchmark]]\nname = "mini_fe"\n'
    point += 'options = { grid = "8x8x8", iterations = 5, trials = 3, warmup = 0 }\n'
    result = run_study(tmp_path, "launches = 1\n" + TWO_VARIANTS + point)
    assert result.code == 0, result.err
    assert count_turns(tmp_path / "out") == [3, 3]


@pytest.mark.exclusive
def test_decided_points_drop_out_and_a_planted_slowdown_is_named(tmp_path):
    # Both sides run the fault's code, which takes time even where it adds none.
    variants = "".join(
        f'[[variant]]\nname = "{name}"\nenv = {{ FAULT = "slow", FAULT_PERCENT = {percent} }}\n'
        for name, percent in (("a", 0), ("b", 30))
    )
    points = QUICK_POINT.replace("8, iterations = 50", "[8, 16], iterations = 300, trials = 24")
    result = run_study(tmp_path, f'budget = "5m"\n{FAULTS}{variants}{points}')
    assert "budget of 5 min" in result.err and "budget is spent" not in result.err
    code, document, _ = compare(tmp_path / "out")
    slow, same = (point for point in document["points"] if point["metric"] == "latency_us")
    assert (code, slow["verdict"], slow["params"]["size"]) == (1, "regression", 16)
    assert same["verdict"] in ("no-worse", "equivalent") and same["stops_early"]
    assert "'b' is worse than 'a': latency, 16 B rose by" in result.out


@pytest.mark.slow
def test_a_spent_budget_is_inconclusive_and_the_same_command_goes_on(tmp_path):
    counts = [0]
    for _ in range(2):
        result = run_study(tmp_path, TWO_VARIANTS + SIZES, "--budget", "0.1s")
        assert result.code == 0 and "The budget is spent" in result.err
        assert "have had no launch" in result.err or counts != [0]
        counts.append(len(read_launches(tmp_path / "out")))
    assert all(before < after for before, after in pairwise(counts))
    assert compare(tmp_path / "out")[0] == 3


@pytest.mark.slow
def test_a_dry_run_times_its_points_and_says_how_long_the_run_takes(tmp_path):
    text = "launches = 2000\n" + TWO_VARIANTS + SIZES
    result = run_study(tmp_path, text, "--dry-run", times_points=True)
    assert "# This takes about" in result.out and "of 3 points once" in result.out
    assert not (tmp_path / "out").exists()


def test_submit_takes_its_time_limit_from_the_budget(tmp_path):
    words = ["submit", write_study(tmp_path, TWO_VARIANTS + QUICK_POINT), "--out", tmp_path / "out"]
    result = matchbench(*words, "--dry-run", "--budget", "1h30m")
    assert "--time=1:40:00" in result.out and "--budget=5400" in result.out
    short = matchbench(*words, "--dry-run", "--budget", "1h30m", "--time", 20)
    assert "may be too short; give --time 1:40:00" in short.err
    for text in ("soon", "15", "0s", "-1m"):
        refused = matchbench(*words, f"--budget={text}")
        assert refused.code == 2 and "such as 90s, 15m" in refused.err


def test_upgrade_covers_both_distances_and_the_sites_own_application(tmp_path):
    words = ["run", "upgrade", "--out", tmp_path, "--dry-run", "--set", "app=echo 'a b' {variant}"]
    cluster = {"SLURM_JOB_NUM_NODES": "2", "SLURM_JOB_CPUS_PER_NODE": "16(x2)"}
    result = matchbench(*words, env=cluster)
    commands = [line for line in result.out.splitlines() if not line.startswith("#")]
    for program in ("tagmatch_flood", "tagmatch_rate_mt", "collective_latency", "rma_bw"):
        for place in ("-np 2 --map-by node:", "-np 2 --map-by ppr:2:node"):
            assert any(program in line and place in line for line in commands)
    assert sum(line.endswith(("echo 'a b' old", "echo 'a b' new")) for line in commands) == 2
    assert "needs more CPUs" not in result.err
    small = matchbench(*words, env=cluster | {"SLURM_JOB_CPUS_PER_NODE": "2(x2)"})
    assert "what needs more CPUs (tagmatch_rate_mt with 4 threads" in small.err
    assert "leaving out partitioned" in result.err  # Open MPI 4.1 has no such calls


def test_a_busy_host_is_warned_of():
    script = "print(flush=True)\nwhile True: pass"
    spinners = [
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE)
        for _ in range(len(os.sched_getaffinity(0)) // 10 + 1)
    ]
    try:
        assert all(spinner.stdout.readline() for spinner in spinners)
        assert "host was busy" in describe_busy_host()[0]
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.communicate()
