"""Exact verdicts at the default thresholds, on real timings from a 2-core AMD EPYC machine.

The gate's are parts of `upgrade --quick` under Open MPI 4.1.4. The advice's are profiles: of
tagmatch_order under that MPI's ob1 probe, of `profiled` alone on one rank, and of shuffled_search
and `sampled` under MPICH 4.0.2, each with its surveys.
"""

import json

import pytest

from driving import compare, matchbench, unpack
from profiling import advise, unpack_profile
from support import ROOT, assert_refused

TIMINGS = ROOT / "tests/data/timings"
COLD = 0.136  # the share of its run that shuffled_search timed for itself in the profile "cold"


@pytest.mark.parametrize(
    ("name", "code", "worse"),
    [
        ("itself", 0, set()),
        # An eager limit of 512 bytes, and slow large allreduces and datatypes.
        (
            "slower",
            1,
            {
                ("latency_us", 512),
                ("latency_us", 1024),
                ("latency_us", 256 << 10),
                ("latency_us", 1 << 20),
            },
        ),
        # 50 ms in every 10,000 sends, and an eager limit of 2,048 bytes.
        ("stalling", 1, {("stall_factor", None), ("latency_us", 2048)}),
    ],
)
def test_the_gate_judges_real_runs(tmp_path, name, code, worse):
    runs = unpack(TIMINGS / "gate.tar.xz", tmp_path) / name
    status, document, _ = compare(runs / "old", runs / "new")
    alarms = [row for row in document["points"] if row["verdict"] == "regression"]
    assert (status, {(row["metric"], row["params"].get("size")) for row in alarms}) == (code, worse)


@pytest.mark.parametrize(
    ("name", "verdict"),
    [("shuffle", "switch"), ("burst", "no gain"), ("short", "no gain")],
)
def test_the_advice_judges_real_profiles(tmp_path, name, verdict):
    """The short shuffle searches deeply too, but for about 1% of its run."""
    found = advise(unpack_profile(name, tmp_path), "--predictors")
    assert (found["verdict"], found["source"]) == (verdict, "measured")
    assert (
        found["votes"]["replay"]["verdict"] == found["votes"]["search-time"]["verdict"] == verdict
    )


@pytest.mark.parametrize(
    ("name", "verdict", "low", "high"),
    [("cold", "restructure", 0.75 * COLD, 1.25 * COLD), ("shallow", "no gain", 0, 0.01)],
)
def test_the_samples_give_the_time_in_matching(tmp_path, name, verdict, low, high):
    found = advise(unpack_profile(name, tmp_path))
    assert (found["verdict"], found["matching_share_source"]) == (verdict, "sampled")
    assert low <= found["matching_share"] <= high


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def hide_the_loops(code_map):
    """As if a card had searched: the calls are slow, and the processor only waits."""
    for search in code_map["searches"]:
        search["behind"]["samples"] = code_map["waiting"]


def lose_the_posted_queue(code_map):
    code_map["searches"] = [each for each in code_map["searches"] if each["queue"] != "posted"]


@pytest.mark.parametrize(
    ("name", "change", "phrase"),
    [
        ("shallow", hide_the_loops, "slows down in code that was not found"),
        ("cold", lose_the_posted_queue, "unknown code at libucp"),
    ],
)
def test_a_loop_that_the_map_lacks_blocks_the_all_clear(tmp_path, name, change, phrase):
    folder = unpack_profile(name, tmp_path)
    edit_json(folder / "code-map.json", change)
    found = advise(folder)
    assert found["verdict"] == "abstain" and phrase in found["reason"]


def test_a_card_or_a_network_that_was_not_mapped_blocks_the_all_clear(tmp_path):
    folder = unpack_profile("shallow", tmp_path)
    edit_json(folder / "profile.json", lambda found: found["processes"][1].update(host="other"))
    assert "mapped only within a host" in advise(folder)["reason"]
    (stack,) = folder.glob("ranks/*.stack")
    stack.write_text(stack.read_text() + "card Slingshot\n")
    assert "the Slingshot card may have matched" in advise(folder)["reason"]

    folder, request = unpack_profile("burst", tmp_path), "UCX_RC_MLX5_TM_ENABLE"
    (settings,) = folder.glob("calls/*.settings")
    settings.write_bytes(settings.read_bytes() + f"{request}=y\0".encode())
    assert_refused(matchbench("advise", folder), "matchbench", 2, f"another setting of {request}")
    edit_json(folder / "code-map.json", lambda found: found["transport"].update({request: "y"}))
    assert "UCX was asked to use" in advise(folder)["reason"]


@pytest.mark.parametrize(
    ("name", "damage", "phrase"),
    [
        ("calls/rank-0*.times", lambda data: data[:5000], "cut off"),
        ("calls/rank-0*.times", lambda data: b"rank,seconds\n" * 500, "not hold a rank's times"),
        ("calls/rank-0*.times", lambda data: data[:8] + b"\2" + data[9:], "later matchbench"),
        ("calls/rank-0*.times", lambda data: data[:4096] + bytes(4096) + data[8192:], "damaged"),
        ("calls/rank-0*.times", lambda data: data[:4096] + b"\xff" * len(data), "damaged"),
        ("calls/rank-0*.stack", lambda data: data + b"library zz /libmpi.so\n", "damaged"),
        ("code-map.json", lambda data: data[:9000], "cut off"),
        ("ranks/rank-0*.counts", lambda data: data[:2048] + b"\x7f" * len(data), "damaged"),
        ("ranks/rank-0*.counts", lambda data: data[:16] + b"\x09" + data[17:], "damaged"),
    ],
)
def test_a_damaged_file_of_a_profile_is_refused(tmp_path, name, damage, phrase):
    folder = unpack_profile("burst", tmp_path)
    (path,) = folder.glob(name)
    path.write_bytes(damage(path.read_bytes()))
    if name.endswith(".counts"):  # which are read only where the profiler died before it could
        edit_json(folder / "profile.json", lambda found: found.update(processes=[]))
    assert_refused(matchbench("advise", folder), "matchbench", 2, path.name, phrase)
