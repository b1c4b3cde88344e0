"""The offload sweep's verdict, on records that are labelled synthetic."""

import pytest

from driving import matchbench, write_synthetic

KIB = 1024
OFF = dict.fromkeys((8, 512, KIB, 4 * KIB, 16 * KIB, 32 * KIB, 64 * KIB, 1024 * KIB), 10.0)
ON = OFF | {4 * KIB: 8.5, 16 * KIB: 7.2, 32 * KIB: 9.0, 64 * KIB: 12.0, 1024 * KIB: 18.7}


def cluster(threshold=KIB, **changes):
    offload = {"evidence": "matched", "requested": True} | changes.pop("offload", {})
    variables = {"UCX_RC_MLX5_TM_ENABLE": "y", "UCX_TM_THRESH": str(threshold), "OMP_X": "1"}
    return {
        "hosts": ["n1", "n2"],
        "pml": "ucx",
        "offload": offload,
        "variables": variables,
    } | changes


def conclude(folder, *arms):
    baseline = cluster(offload={"evidence": "unknown", "requested": False})
    write_synthetic(folder / "a-off", OFF, noise=0.001, environment=baseline)
    for number, (values, environment) in enumerate(arms):
        write_synthetic(folder / f"on-{number}", values, noise=0.001, environment=environment)
    result = matchbench("report", folder)
    assert result.code == 0, result.err
    return result.out


def test_both_edges_the_loss_the_settings_and_the_evidence(tmp_path):
    text = conclude(tmp_path, (ON | {4 * KIB: 10.0}, cluster(8 * KIB)), (ON, cluster(KIB)))
    assert "on-0: offload wins from 16 KiB to 32 KiB" in text
    assert (
        "on-1: offload wins from 4 KiB to 32 KiB, at best 1.39x at 16 KiB; it loses from 64 KiB, "
        "and is 1.87x slower at 1 MiB. Evidence: matched."
    ) in text
    assert "use: UCX_RC_MLX5_TM_ENABLE=y UCX_TM_THRESH=1024." in text
    assert "These figures are synthetic." in text
    assert "1.87x slower" in (tmp_path / "report.html").read_text()
    assert list((tmp_path / "plots").glob("*speed-up-against-size.png"))


def test_no_gain_means_off(tmp_path):
    assert "Leave hardware matching off." in conclude(tmp_path, (OFF | {KIB: 15.0}, cluster()))


def test_a_gain_without_a_seen_match_carries_a_caution(tmp_path):
    text = conclude(tmp_path, (ON, cluster(offload={"evidence": "capable"})))
    assert "Evidence: capable." in text and "No match by the card was seen" in text


@pytest.mark.parametrize(
    ("environment", "reason"),
    [
        (cluster(hosts=["n1", "n1"]), "one host"),
        (cluster(pml="ob1"), "PML was ob1"),
        (cluster(offload={"evidence": "requested"}), "no capable card"),
        (cluster(offload={"evidence": "capable", "activated": False}), "did not activate"),
    ],
)
def test_arms_that_were_the_same_suggest_nothing_whatever_their_figures(
    tmp_path, environment, reason
):
    text = conclude(tmp_path, (ON, environment))
    assert "the two arms were the same" in text and reason in text
    assert "wins" not in text and "UCX_TM_THRESH" not in text
