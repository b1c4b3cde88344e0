"""Exact verdicts at the default thresholds, on real timings from a 2-core AMD EPYC machine.

The gate's are parts of `upgrade --quick` under Open MPI 4.1.4. The advice's are profiles of
tagmatch_order under its ob1 probe.
"""

import pytest

from driving import compare, unpack
from profiling import advise
from support import ROOT

TIMINGS = ROOT / "tests/data/timings"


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
    found = advise(unpack(TIMINGS / "advice.tar.xz", tmp_path) / name)
    assert (found["verdict"], found["source"]) == (verdict, "measured")
    assert (
        found["votes"]["replay"]["verdict"] == found["votes"]["search-time"]["verdict"] == verdict
    )
