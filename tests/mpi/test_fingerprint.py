"""The fingerprint on real libraries. A busy machine may cost it a try, but never the right name."""

import json
import os
import subprocess

import pytest

from driving import matchbench
from support import BUILD, MPICH, PROBED, SANITIZED, STOCK, UCX, assert_refused

NAME = "tagmatch_fingerprint"
KEYS = ["posted_structure", "unexpected_structure"]
BRIEF = "--seconds 1"
TRIES = 4
pytestmark = pytest.mark.exclusive


def settle(take, structure, is_whole=lambda observed: True):
    """The first case from `take` that names both queues. Only an unknown earns another try."""
    for _ in range(TRIES):
        case = take()
        names = {case["observed"][key] for key in KEYS}
        assert names <= {structure, "unknown"}
        if names == {structure} and is_whole(case["observed"]):
            return case
    pytest.fail(f"still unknown after {TRIES} tries: {case['observed']['advice']}")


def test_ucx_is_hashed_at_its_own_stride():
    def list_verdicts(observed):
        kinds = ["colliding_tags", "any_tag"]
        return {observed[q][kind]["verdict"] for q in ("posted", "unexpected") for kind in kinds}

    observed = settle(
        lambda: UCX.measure(NAME, "--probe off").cases[0],
        "hashed",
        lambda observed: "unknown" not in list_verdicts(observed),
    )["observed"]
    assert list_verdicts(observed) == {"passed"}
    for queue in ("posted", "unexpected"):
        assert (observed[queue]["colliding_tag"], observed[queue]["is_stride"]) == (1021, True)
    assert sum("a multiple of 1021 apart" in text for text in observed["advice"]) == 2


def test_the_auto_engine_is_indexed():
    case = settle(lambda: PROBED.measure(NAME, "--engine auto --probe off").cases[0], "indexed")
    assert (len(case["metrics"]), len(case["unavailable"])) == (10, 2)  # no tags collide


def take_with_the_driver(folder, *options):
    """The case, once the exit status and the cache are seen to agree with it."""
    env = {"MATCHBENCH_CACHE": str(folder / "cache")}
    result = matchbench("fingerprint", "--json", folder / "out", *options, env=env)
    case = json.loads((folder / "out").read_text().splitlines()[1])
    assert all(sentence in result.out for sentence in case["observed"]["advice"])
    is_settled = "unknown" not in [case["observed"][key] for key in KEYS]
    kept = list(folder.glob("cache/builds/*/surveys/*/*"))
    assert (result.code, len(kept)) == ((0, 1) if is_settled else (3, 0))
    return case


def test_the_driver_prints_and_keeps_a_settled_one(tmp_path):
    settle(lambda: take_with_the_driver(tmp_path), "per-peer-list")


def test_pauses_give_no_costs_and_no_name_and_the_driver_keeps_nothing(tmp_path):
    planted = f"env LD_PRELOAD={BUILD}/mpich/tests/libfaults.so FAULT=pauses"
    launcher = f"mpirun.mpich -np {{ranks}} {planted}"
    case = take_with_the_driver(tmp_path, "--mpicc", "mpicc.mpich", "--launcher", launcher)
    posted = case["observed"]["posted"]
    assert case["observed"]["posted_structure"] == "unknown"
    assert posted["was_paused"] and posted["other_tags"]["timings"] == []
    assert "posted_other_tags_ns" in case["unavailable"]
    assert any("another process took the CPU" in warning for warning in case["warnings"])


def test_mpich_is_named_beside_a_busy_neighbour():
    """The loop shares the CPU of rank 0, which does the timing."""
    cpus = sorted(os.sched_getaffinity(0))
    stack = MPICH.using(HYDRA_BINDING=f"user:{cpus[0]},{cpus[-1]}")
    words = ["taskset", "-c", str(cpus[0]), "timeout", "120", "sha1sum", "/dev/zero"]
    with subprocess.Popen(words) as loop:
        try:
            settle(lambda: stack.measure(NAME).cases[0], "global-list")
        finally:
            loop.terminate()


def test_wrong_data_and_hints_are_refused():
    damaged = STOCK.bench(NAME, BRIEF, fault="corrupt", fault_size=1024)
    assert_refused(damaged, NAME, 1, "wrong data")
    assert "queue:" not in damaged.out
    assert_refused(SANITIZED.bench(NAME, "--hints"), NAME, 2, "wildcards")
