"""What a study's folder accepts: more of the same run, and nothing else."""

import shutil
import subprocess

import pytest

from driving import (
    DRIVER,
    DRIVER_ENV,
    QUICK_POINT,
    read_launches,
    run_study,
    start,
    wait_until,
    write_study,
)
from matchbench.reading.folders import load_results
from support import BUILD, ROOT, assert_refused, run

COMMAND = """launches = 1
[[command]]
name = "app"
command = ["echo", "4 8"]
figure = '(\\d) '
better = "lower"
directory = "."
"""
STORED = ROOT / "tests/data/folder-1"
AS_STORED = {"OMPI_MCA_mpi_yield_when_idle": "1"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    home = tmp_path_factory.mktemp("finished")
    assert run_study(home, COMMAND, env=AS_STORED).code == 0
    return home


@pytest.mark.xdist_group("finished")
@pytest.mark.sampled
@pytest.mark.parametrize(
    ("old", "new", "env", "cause"),
    [
        ("lower", "higher", {}, "'better' of command 'app' under 'default' was 'lower'"),
        ("'(\\d) '", "' (\\d)'", {}, "'figure' of command"),
        ('"."', '".."', {}, "'directory' of command"),
        ("", "", {"SLURM_JOB_NUM_NODES": "2"}, "the number of hosts was '1' and is now '2'"),
        ("", "", {"SLURM_JOB_CPUS_PER_NODE": "999"}, "the number of CPUs on a host"),
        ("", "", {"UCX_RNDV_THRESH": "1"}, "UCX_RNDV_THRESH under 'default' was unset"),
    ],
)
def test_a_change_to_what_is_measured_is_named_and_refused(finished, old, new, env, cause):
    result = run_study(finished, COMMAND.replace(old, new), env=AS_STORED | env)
    assert_refused(result, "matchbench", 2, "must not be mixed", cause)


def test_another_build_of_a_program_is_refused(tmp_path):
    program = shutil.copy(BUILD / "ci/bin/tagmatch_latency", tmp_path)
    text = "launches = 1\n" + QUICK_POINT.replace("tagmatch_latency", program)
    assert run_study(tmp_path, text).code == 0
    assert run(["strip", program]).code == 0
    assert_refused(run_study(tmp_path, text), "matchbench", 2, "the build of tagmatch_latency")


@pytest.mark.parametrize("rest", [["--only", 8, "--launches", 2], ["--launches", 1]])
def test_a_launch_under_other_conditions_is_not_added(tmp_path, rest):
    """Only a running rank can see these, such as a new UCX beneath the same MPI."""
    text = QUICK_POINT.replace("size = 8", "size = [8, 16]")
    assert run_study(tmp_path, text, "--only", 8, "--launches", 1).code == 0
    stored = tmp_path / "out/default/0000-0000.jsonl"
    stored.write_text(stored.read_text().replace('"pml": "ob1"', '"pml": "ucx"'))
    result = run_study(tmp_path, text, *rest)
    assert_refused(result, "matchbench", 2, "pml was 'ucx' and is now 'ob1'")
    assert list(tmp_path.rglob("*.jsonl")) == [stored]


def test_only_runs_a_part_and_the_rest_can_follow(tmp_path):
    text = "launches = 1\n" + QUICK_POINT.replace("size = 8", 'size = [8, 80, "8K"]')

    def list_sizes(*words):
        assert run_study(tmp_path, text, *words).code == 0
        return [case["params"]["size"] for _, case, _ in read_launches(tmp_path / "out")]

    assert list_sizes("--only", "LATENCY size=8") == [8]
    assert list_sizes("--only", "size=8K", "--only", "tagmatch_* 8") == [8, 8192]
    assert_refused(run_study(tmp_path, text, "--only", "halo"), "matchbench", 2, "matches none")
    assert list_sizes() == [8, 80, 8192]


def test_a_folder_without_a_definition_opens_whole_and_is_not_resumed(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    before = read_launches(tmp_path / "out")
    result = run_study(tmp_path, QUICK_POINT)
    assert_refused(result, "matchbench", 2, "cannot be resumed", "a new folder")
    assert read_launches(tmp_path / "out") == before
    results = load_results(tmp_path / "out")
    assert len(results.launches) == len(before) == 3 and not results.notes


@pytest.mark.slow
def test_a_study_at_both_size_limits_starts_and_can_be_stopped(tmp_path):
    grid = f"size = {list(range(100))}, depth = {list(range(100))}"
    study = write_study(tmp_path, "launches = 10000\n" + QUICK_POINT.replace("size = 8", grid))
    with start("run", study, "--out", tmp_path / "out", stderr=subprocess.PIPE) as driver:
        try:
            # Listing a hundred million launches first would take minutes and gigabytes.
            wait_until(lambda: any(tmp_path.glob("out/default/*.jsonl")), limit=60)
        finally:
            driver.terminate()
        assert b"/100000000" in driver.communicate(timeout=30)[1]


def test_a_full_disk_is_named_and_is_no_failure_of_the_point(tmp_path):
    if run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path]).code != 0:
        pytest.skip("cannot mount a small file system")
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=64k none disk; "$@"; code=$?; cp -r disk kept; exit $code'
    words = [*DRIVER, "run", write_study(tmp_path, QUICK_POINT), "--out", "disk", "--launches", 50]
    result = run(["unshare", "-rm", "sh", "-c", script, "sh", *words], DRIVER_ENV, cwd=tmp_path)
    assert_refused(result, "matchbench", 2, f"{tmp_path}/disk", "No space left", "make room")
    assert {case["status"] for _, case, _ in read_launches(tmp_path / "kept")} == {"ok"}
