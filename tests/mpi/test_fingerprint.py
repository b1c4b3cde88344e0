"""The fingerprint on real libraries. It may say unknown on a busy machine, but never be wrong."""

import json
import os
import subprocess

import pytest

from driving import matchbench
from support import MPICH, SANITIZED, STOCK, UCX, assert_refused

NAME = "tagmatch_fingerprint"
KEYS = ["posted_structure", "unexpected_structure"]
BRIEF = "--seconds 1"
pytestmark = pytest.mark.exclusive


def assert_right_or_unknown(observed, structure):
    assert {observed[key] for key in KEYS} <= {structure, "unknown"}


def test_ucx_is_hashed_at_its_own_stride():
    (case,) = UCX.measure(NAME, "--probe off").cases
    assert_right_or_unknown(case["observed"], "hashed")
    found = [case["observed"][queue] for queue in ("posted", "unexpected")]
    strides = {(queue["colliding_tag"], queue["is_stride"]) for queue in found}
    assert strides - {(None, False)} == {(1021, True)}
    assert {queue["any_tag"]["verdict"] for queue in found} - {"unknown"} == {"passed"}
    assert any("a multiple of 1021 apart" in text for text in case["observed"]["advice"])


def test_the_driver_prints_it_and_keeps_only_a_settled_one(tmp_path):
    env = {"MATCHBENCH_CACHE": str(tmp_path / "cache")}
    result = matchbench("fingerprint", "--json", tmp_path / "out", env=env)
    observed = json.loads((tmp_path / "out").read_text().splitlines()[1])["observed"]
    assert_right_or_unknown(observed, "per-peer-list")
    assert all(sentence in result.out for sentence in observed["advice"])
    is_settled = "unknown" not in [observed[key] for key in KEYS]
    kept = list(tmp_path.glob("cache/builds/*/fingerprints/*"))
    assert (result.code, len(kept)) == ((0, 1) if is_settled else (3, 0))


@pytest.mark.parametrize(
    ("stack", "arguments", "structure"),
    [(SANITIZED, "--engine auto", "indexed"), (MPICH, "", "global-list")],
    ids=["auto", "mpich"],
)
def test_what_time_does_not_allow_stays_unknown(stack, arguments, structure):
    (case,) = stack.measure(NAME, f"{BRIEF} {arguments}").cases
    assert_right_or_unknown(case["observed"], structure)
    assert len(case["metrics"]) + len(case["unavailable"]) == 12


def test_a_busy_neighbour_leads_to_no_wrong_name():
    loops = [
        subprocess.Popen(["taskset", "-c", str(cpu), "timeout", "60", "sha1sum", "/dev/zero"])
        for cpu in sorted(os.sched_getaffinity(0))[:2]
    ]
    try:
        (case,) = MPICH.measure(NAME, "--seconds 3").cases
    finally:
        for loop in loops:
            loop.terminate()
            loop.wait()
    assert_right_or_unknown(case["observed"], "global-list")


def test_costs_that_pauses_inflate_are_left_out():
    (case,) = MPICH.bench(NAME, "--seconds 1 --json -", fault="pauses").cases
    assert_right_or_unknown(case["observed"], "global-list")
    assert case["observed"]["posted"]["was_paused"]
    assert len(case["observed"]["posted"]["other_tags"]["timings"]) < 11
    assert any("another process took the CPU" in warning for warning in case["warnings"])


def test_wrong_data_and_hints_are_refused():
    damaged = STOCK.bench(NAME, BRIEF, fault="corrupt", fault_size=1024)
    assert_refused(damaged, NAME, 1, "wrong data")
    assert "queue:" not in damaged.out
    assert_refused(SANITIZED.bench(NAME, "--hints"), NAME, 2, "wildcards")
