"""Real studies: verdicts, failures, interruptions and resumes."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest

from driving import (
    DRIVER_ENV,
    HOSTILE,
    QUICK_POINT,
    compare,
    find_leftovers,
    matchbench,
    read_launches,
    run_study,
    start,
    wait_until,
    write_study,
)
from matchbench.files import list_bundled
from matchbench.running.pairing import Schedule
from support import BUILD, run

TWO_VARIANTS = '[[variant]]\nname = "a"\n[[variant]]\nname = "b"\n'


def start_study(tmp_path, text):
    study = write_study(tmp_path, text)
    return start("run", study, "--out", tmp_path / "out", stderr=subprocess.DEVNULL)


def test_variants_are_interleaved_in_a_seeded_order():
    groups = list(Schedule(["a", "b"], 20, range(5)))
    assert groups == list(Schedule(["a", "b"], 20, range(5)))
    assert all(len({(slot.point, slot.round) for slot in group}) == 1 for group in groups)
    assert 30 < sum(group[0].variant == "a" for group in groups) < 70
    assert [group[0].point for group in groups[:5]] != [group[0].point for group in groups[5:10]]


@pytest.mark.slow
def test_launches_can_be_added(tmp_path):
    assert run_study(tmp_path, "launches = 3\n" + TWO_VARIANTS + QUICK_POINT).code == 0
    first = {path: path.stat().st_mtime_ns for path in (tmp_path / "out").glob("?/*.jsonl")}
    assert compare(tmp_path / "out")[0] == 3
    result = run_study(tmp_path, TWO_VARIANTS + QUICK_POINT, "--launches", 5)
    assert "10 of 10 launches succeeded" in result.out
    assert len(first) == 6 and all(path.stat().st_mtime_ns == when for path, when in first.items())
    first_row = compare(tmp_path / "out/a", tmp_path / "out/b")[1]["points"][0]
    assert (first_row["paired"], first_row["launches"]) == (True, 5)


@pytest.mark.exclusive
def test_going_from_auto_to_list_on_a_deep_queue_is_a_regression(tmp_path):
    text = "launches = 7\n" + "".join(
        f'[[variant]]\nname = "{engine}"\nprobe = "ob1"\noptions.engine = "{engine}"\n'
        for engine in ("auto", "list")
    )
    result = run_study(tmp_path, text + QUICK_POINT.replace("size = 8", "size = 8, depth = 8192"))
    assert "Verdict: regression.\n'list' is worse than 'auto'" in result.out
    assert compare(tmp_path / "out")[0] == 1


@pytest.mark.slow
def test_a_hung_or_crashed_point_is_recorded_and_ended_and_the_study_goes_on(tmp_path):
    (tmp_path / "hang").write_text("#!/bin/sh\ntrap '' TERM\nsetsid sleep 600 &\nsleep 600\n")
    (tmp_path / "hang").chmod(0o755)
    text = f"""launches = 1
timeout = 8
env = {{ LD_PRELOAD = "{BUILD}/ci/tests/libfaults.so", FAULT = "drop", FAULT_SIZE = 16 }}
[[benchmark]]
name = "tagmatch_latency"
options = {{ size = [8, 16], iterations = 50 }}
[[command]]
name = "hang"
command = ["./hang"]
[[command]]
name = "crash"
command = ["sh", "-c", "kill -SEGV $$"]
"""
    result = run_study(tmp_path, text)
    statuses = [case["status"] for _, case, _ in read_launches(tmp_path / "out")]
    assert (result.code, statuses) == (1, ["ok", "timeout", "timeout", "failed"])
    assert "timeout: tagmatch_latency size=16" in result.err
    assert not find_leftovers(tmp_path)
    assert "timeout in 1 of 1 launches" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL, signal.SIGUSR1])
@pytest.mark.slow
def test_a_stopped_study_resumes_without_losing_or_repeating_a_launch(tmp_path, number):
    text = "launches = 6\n" + TWO_VARIANTS + QUICK_POINT
    with start_study(tmp_path, text) as driver:
        wait_until(lambda: len(list(tmp_path.glob("out/?/*.jsonl"))) >= 3)
        time.sleep(0.15)
        driver.send_signal(number)
        assert driver.wait(30) == (-number if number == signal.SIGKILL else 128 + number)
    before = {path: path.read_text() for path in tmp_path.glob("out/?/*.jsonl")}
    assert len(before) < 12 and (number != signal.SIGUSR1 or len(before) % 2 == 0)
    assert "12 of 12 launches succeeded" in run_study(tmp_path, text).out
    assert all(path.read_text() == content for path, content in before.items())
    assert not find_leftovers(tmp_path)


@pytest.mark.slow
def test_a_launcher_that_outlives_its_driver_does_not_keep_the_folder(tmp_path):
    assert run_study(tmp_path, "launches = 1\n" + QUICK_POINT).code == 0
    mark = {"MATCHBENCH_LAUNCH": json.loads((tmp_path / "out/study.json").read_text())["id"]}
    words = ["flock", tmp_path / "out/.lock", "sh", "-c", "echo held; exec sleep 100"]
    with subprocess.Popen(words, env=os.environ | mark, stdout=subprocess.PIPE) as orphan:
        assert orphan.stdout.readline() == b"held\n"
        result = run_study(tmp_path, QUICK_POINT, "--launches", 2)
        assert "2 of 2 launches succeeded" in result.out and "waiting for" in result.err
    assert not find_leftovers(tmp_path)


def test_a_signal_that_comes_during_a_fork_still_stops_the_study(tmp_path):
    """Its handler then runs inside a fork hook, whose exceptions Python drops."""
    script = """import os, signal
from matchbench import cli
def interrupt():
    if os.path.exists("out/default/0000-0000.jsonl"):
        signal.raise_signal(signal.SIGTERM)
os.register_at_fork(after_in_parent=interrupt)
cli.main()"""
    study = write_study(tmp_path, "launches = 3\n" + QUICK_POINT)
    words = [sys.executable, "-c", script, "run", study, "--out", "out"]
    result = run(words, DRIVER_ENV, cwd=tmp_path)
    assert (result.code, len(read_launches(tmp_path / "out"))) == (128 + signal.SIGTERM, 1)


def test_a_launch_that_finished_as_the_driver_died_is_kept(tmp_path):
    run_study(tmp_path, "launches = 1\n" + QUICK_POINT)
    result = tmp_path / "out/default/0000-0000.jsonl"
    before = read_launches(tmp_path / "out")
    result.rename(tmp_path / "out/.partial/default" / result.name)
    assert run_study(tmp_path, "launches = 1\n" + QUICK_POINT).code == 0
    assert read_launches(tmp_path / "out")[0][1:] == before[0][1:]


@pytest.mark.slow
def test_a_folder_takes_one_run_at_a_time_and_one_study(tmp_path):
    with start_study(tmp_path, "launches = 500\n" + QUICK_POINT) as driver:
        try:
            wait_until(lambda: any(tmp_path.glob("out/default/*.jsonl")))
            second = matchbench("run", tmp_path / "study.toml", "--out", tmp_path / "out")
        finally:
            driver.terminate()
            driver.wait(30)
    assert second.code == 2 and "another matchbench is using" in second.err
    assert f"waiting for process {driver.pid} of" in second.err
    assert all(case["status"] == "ok" for _, case, _ in read_launches(tmp_path / "out"))
    other = run_study(tmp_path, QUICK_POINT.replace("8", "16"))
    assert other.code == 2 and "must not be mixed" in other.err


def test_an_outside_command_gets_its_stack_and_gives_its_figure(tmp_path):
    (tmp_path / "my setup.sh").write_text("export FROM_SETUP=7\n")
    (tmp_path / "modules").mkdir()
    (tmp_path / "modules/extra").write_text("#%Module\nsetenv FROM_MODULE 5\n")
    script = "import os; e = os.environ; print('FOM = %(FROM_SETUP)s%(FROM_MODULE)s %(TEXT)s' % e)"
    text = f"""launches = 1
[[variant]]
name = {json.dumps(HOSTILE)}
setup = "my setup.sh"
modules = ["extra"]
env.TEXT = {json.dumps(HOSTILE)}
[[command]]
name = "outside"
command = {json.dumps([sys.executable, "-c", script])}
figure = 'FOM = (\\S+)'
better = "higher"
[[command]]
name = "silent"
command = ["true"]
figure = 'FOM = (\\S+)'
"""
    result = run_study(tmp_path, text, env={"MODULEPATH": str(tmp_path / "modules")}, cwd=tmp_path)
    (first, found, _), (_, silent, _) = read_launches(tmp_path / "out")
    assert first["launch"]["variant"] == HOSTILE
    assert found["metrics"]["figure_of_merit"]["samples"] == [75]
    assert (result.code, silent["status"]) == (1, "failed")
    assert HOSTILE in next(tmp_path.glob("out/logs/*/0000-0000.log")).read_text()
    assert not list(tmp_path.rglob("pwned"))


def test_a_setup_script_that_fails_stops_the_study(tmp_path):
    result = run_study(tmp_path, '[[variant]]\nname = "a"\nsetup = "absent.sh"\n' + QUICK_POINT)
    assert result.code == 2 and "setting up variant 'a' failed" in result.err


@pytest.mark.slow
def test_open_mpi_is_compared_with_mpich(tmp_path):
    words = ["--set", "old=mpicc.openmpi", "--set", "new=mpicc.mpich", "--launches", 1]
    assert matchbench("run", "upgrade", "--quick", "--out", tmp_path, *words).code == 0
    sides = tmp_path / "old", tmp_path / "new"
    _, document, _ = compare(*sides)
    assert "MPICH" in document["environment_differences"]["mpi_library"]["b"]
    assert "Not covered: the network" in (text := matchbench("compare", *sides).out)
    assert "application, whose program" in text and ", MPICH Version: " in text
    assert not [key for key in document["environment_differences"] if "variables" in key]
    assert {point["verdict"] for point in document["points"]} == {"inconclusive", "works"}


EXPECTED = {
    "halo": ["items-searched-against-decomposition", "depth-histogram", "time-histogram"],
    "connectx": ["latency-us-against-depth", "latency-us-against-collisions"],
    "finepoints": ["perceived-bandwidth-mb-s-against-size", "early-bird-fraction-against-size"],
    "miniapps-finepoints": ["communication-time-s-against-noise"],
    "miniapps-shmem": ["run-time-s-against-ranks"],
    "one-sided": ["latency-us-against-size-*", "message-rate-against-threads-*"],
    "offload": ["speed-up-against-size"],
}
UNDRAWN = {"applications": "LULESH under each way of matching; FDS under each way of matching"}


@pytest.mark.parametrize("name", sorted(list_bundled().keys() - {"upgrade", "match-modes"}))
@pytest.mark.slow
def test_every_bundled_study_runs_in_its_quick_form(tmp_path, name):
    result = matchbench("run", name, "--quick", "--launches", 1, "--out", tmp_path)
    assert result.code == 0 and "without a probe" not in result.err, result.err
    assert all(case["status"] == "ok" for _, case, _ in read_launches(tmp_path))
    for plot in EXPECTED.get(name, []):
        assert list(tmp_path.glob(f"plots/*{plot}.png"))
    undrawn = re.findall(r"too few points for: (.*)\.</p>", (tmp_path / "report.html").read_text())
    assert undrawn == ([UNDRAWN[name]] if name in UNDRAWN else [])
    if name == "offload":
        assert result.out.count("the two variants were the same") == 3
