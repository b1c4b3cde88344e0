"""Points that are too slow for the budget, a suspended driver, and a killed launcher."""

import signal
import subprocess
import time

import pytest

from driving import (
    QUICK_POINT,
    compare,
    find_leftovers,
    read_launches,
    run_study,
    start,
    wait_until,
    write_script,
    write_study,
)
from matchbench.running import outcomes
from matchbench.running.points import PlannedPoint
from matchbench.stacks.processes import Outcome

VARIANTS = '[[variant]]\nname = "a"\n[[variant]]\nname = "b"\n'
ENDLESS_POINT = QUICK_POINT.replace("8, iterations = 50", "16, iterations = 1000000000")
ENDLESS_COMMAND = '[[command]]\nname = "endless"\ncommand = "sleep 500"\n'


@pytest.mark.slow
@pytest.mark.parametrize("endless", [ENDLESS_POINT, ENDLESS_COMMAND], ids=["turns", "apart"])
def test_a_point_that_would_spend_the_budget_is_cut_short_and_named(tmp_path, endless):
    result = run_study(tmp_path, VARIANTS + endless, "--budget", "10s", limit=120)
    assert "was cut short" in result.err and "give a larger --budget" in result.err
    assert not read_launches(tmp_path / "out") and not find_leftovers(tmp_path)


@pytest.mark.slow
def test_a_point_that_was_cut_short_keeps_the_study_from_passing(tmp_path):
    quiet = '[[benchmark]]\nname = "ordering_check"\n'
    run_study(tmp_path, VARIANTS + quiet + ENDLESS_COMMAND, "--budget", "20s")
    run_study(tmp_path, VARIANTS + quiet + ENDLESS_COMMAND, "--launches", 1, "--only", "ordering")
    code, document, _ = compare(tmp_path / "out")
    assert code == 3 and [row["verdict"] for row in document["points"]] == ["works"]
    assert document["not_run"][0].startswith("endless, which was cut short")


@pytest.mark.slow
def test_a_time_out_that_comes_from_a_suspended_driver_is_not_recorded(tmp_path):
    """The first launch waits for ever, and any later one ends at once."""
    write_script(tmp_path / "app", "if mkdir begun; then sleep 500; fi")
    text = 'launches = 1\ntimeout = 8\n[[command]]\nname = "app"\nranks = 1\ncommand = "./app"\n'
    words = ["run", write_study(tmp_path, text), "--out", tmp_path / "out"]
    with start(*words, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as driver:
        wait_until((tmp_path / "begun").exists)
        driver.send_signal(signal.SIGSTOP)
        time.sleep(3)
        driver.send_signal(signal.SIGCONT)
        said = driver.communicate(timeout=120)[1]
    assert driver.returncode == 0 and "the driver was suspended" in said
    assert [case["status"] for _, case, _ in read_launches(tmp_path / "out")] == ["ok"]


def test_a_run_that_ends_without_a_case_is_a_failure_of_its_own_point(tmp_path):
    (log := tmp_path / "log").write_text("Killed\n")
    point = PlannedPoint("tagmatch_latency", {"size": 16}, [], 2, False)
    written = [{"record": "run", "warnings": []}, {"record": "end", "status": "ok"}]
    _, case, end = outcomes.record_benchmark(point, written, Outcome(-9, 1), log)
    assert (case["params"], case["status"], end["status"]) == ({"size": 16}, "failed", "failed")
