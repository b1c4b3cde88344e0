"""The offload sweep's verdict, on records that are labelled synthetic."""

import json

import pytest

from driving import compare, matchbench, write_synthetic
from matchbench.analysis.comparison import compare_variants
from matchbench.analysis.offload import judge_offload
from matchbench.reading.folders import load_results

KIB = 1024
OFF = dict.fromkeys((8, 512, KIB, 4 * KIB, 16 * KIB, 32 * KIB, 64 * KIB, 1024 * KIB), 10.0)
ON = OFF | {4 * KIB: 8.5, 16 * KIB: 7.2, 32 * KIB: 9.0, 64 * KIB: 12.0, 1024 * KIB: 18.7}
FROM_THRESHOLD = {size: float(size >= KIB) for size in OFF}
NO_SIGN = {"evidence": "requested", "capable": None, "activated": None, "matched": None}


def cluster(threshold=KIB, **changes):
    offload = {"evidence": "matched", "requested": True, "revision": 2} | changes.pop("offload", {})
    variables = {"UCX_RC_MLX5_TM_ENABLE": "y", "UCX_TM_THRESH": str(threshold), "OMP_X": "1"}
    return {
        "hosts": ["n1", "n2"],
        "pml": "ucx",
        "offload": offload,
        "variables": variables,
    } | changes


def write_variant(folder, values, environment, shares=None):
    write_synthetic(folder, values, noise=0.001, environment=environment)
    for path in folder.iterdir() if shares else []:
        records = [json.loads(line) for line in path.read_text().splitlines()]
        for case in records[1:-1]:
            case["observed"] = {"timed_matches": {"card_share": shares[case["params"]["size"]]}}
        path.write_text("".join(json.dumps(record) + "\n" for record in records))


def write_variants(folder, *variants, baseline_shares=None):
    baseline = cluster(offload={"evidence": "unknown", "requested": False})
    write_variant(folder / "a-off", OFF, baseline, baseline_shares)
    for number, variant in enumerate(variants):
        write_variant(folder / f"on-{number}", *variant)


def conclude(folder, *variants, **options):
    write_variants(folder, *variants, **options)
    variants = load_results(folder).variants
    return " ".join(judge_offload(variants, compare_variants(variants, 0.05)))


def test_both_edges_the_loss_the_settings_and_the_evidence(tmp_path):
    late = (ON | {4 * KIB: 10.0}, cluster(8 * KIB), FROM_THRESHOLD | {KIB: 0, 4 * KIB: 0})
    write_variants(tmp_path, late, (ON, cluster(KIB), FROM_THRESHOLD))
    text = matchbench("report", tmp_path).out
    assert "on-0: offload wins from 16 KiB to 32 KiB" in text
    assert (
        "on-1: offload wins from 4 KiB to 32 KiB, at best 1.39x at 16 KiB; it loses from 64 KiB, "
        "and is 1.87x slower at 1 MiB. Evidence: matched. 2 of 8 points ran in software "
        "(from 8 B to 512 B)"
    ) in text
    assert "use: UCX_RC_MLX5_TM_ENABLE=y UCX_TM_THRESH=1024." in text
    assert "These figures are synthetic." in text and "unknown" not in text
    page = (tmp_path / "report.html").read_text()
    assert "1.87x slower" in page and page.count("synthetic; ran in software") == 6
    assert list((tmp_path / "plots").glob("*speed-up-against-size.png"))


def test_comparisons_and_exports_carry_each_points_share(tmp_path):
    write_variants(tmp_path, (ON, cluster(), FROM_THRESHOLD | {KIB: 0.25}))
    rows = {row["params"]["size"]: row for row in compare(tmp_path)[1]["points"]}
    assert rows[8]["notes"] == ["B: ran in software: the card made 0% of the timed matches"]
    assert "mostly in software" in rows[KIB]["notes"][0] and rows[KIB]["card_share_b"] == 0.25
    assert rows[4 * KIB]["notes"] == ["B: the card made 100% of the timed matches"]
    assert ",1024,0.25,latency_us" in matchbench("export", tmp_path, "--csv", "-").out


def test_a_point_in_software_is_neither_a_win_nor_a_loss(tmp_path):
    shares = FROM_THRESHOLD | {4 * KIB: 0.4, 64 * KIB: 0, 1024 * KIB: 0}
    text = conclude(tmp_path, (ON, cluster(), shares))
    assert "wins from 16 KiB to 32 KiB" in text and "loses" not in text
    assert "5 of 8 points ran in software" in text and "2 of them were slower" in text


def test_a_sweep_that_never_reached_the_card_judges_nothing(tmp_path):
    text = conclude(tmp_path, (ON, cluster(), dict.fromkeys(OFF, 0)))
    assert "offload is not judged" in text and "wins" not in text and "Leave" not in text


@pytest.mark.parametrize(("shares", "advice"), [(FROM_THRESHOLD, "Leave"), (None, "UCX probe")])
def test_no_gain_means_off_only_if_the_card_matched(tmp_path, shares, advice):
    assert advice in conclude(tmp_path, (OFF | {KIB: 15.0}, cluster(), shares))


@pytest.mark.parametrize(
    "environment",
    [
        cluster(offload=NO_SIGN),
        cluster(offload=NO_SIGN, pml=None, mpi_library="MPICH", ucx_version="1.18.1"),
        cluster() | {"offload": NO_SIGN | {"requested": True, "capable": False}},
        {"variables": {"UCX_DC_TM_ENABLE": "y"}},
    ],
    ids=["no-answer", "mpich", "record-that-asked-ucx_info-d", "outside-command"],
)
def test_lack_of_evidence_is_unknown_and_not_the_same(tmp_path, environment):
    text = conclude(tmp_path, (ON, environment))
    assert "share of the matches is unknown at 8 of 8 points" in text
    assert "not known to be the card's" in text and "the same" not in text


@pytest.mark.parametrize(
    ("environment", "reason"),
    [
        (cluster(offload=NO_SIGN, hosts=["n1", "n1"]), "one host"),
        (cluster(offload=NO_SIGN, pml="ob1"), "PML was ob1"),
        (cluster(offload=NO_SIGN | {"capable": False}), "no capable card"),
        (cluster(offload={"evidence": "capable", "activated": False}), "did not activate"),
    ],
)
def test_variants_that_were_the_same_suggest_nothing_whatever_their_figures(
    tmp_path, environment, reason
):
    text = conclude(tmp_path, (ON, environment))
    assert "the two variants were the same" in text and reason in text
    assert "wins" not in text and "UCX_TM_THRESH" not in text


def test_a_hang_with_offload_on_blocks_the_advice(tmp_path):
    text = conclude(tmp_path, (ON | {KIB: None}, cluster(), FROM_THRESHOLD))
    assert "timeout in 20 of 20 launches" in text and "use:" not in text


def test_a_baseline_that_used_the_card_is_none(tmp_path):
    text = conclude(tmp_path, (ON, cluster(), FROM_THRESHOLD), baseline_shares=FROM_THRESHOLD)
    assert "the card matched under a-off too" in text and "wins" not in text


def test_a_win_on_deep_queues_alone_is_named_and_not_advised_against(tmp_path):
    off = cluster(offload={"evidence": "unknown", "requested": False})
    for name, environment, deep in [("a-off", off, 10.0), ("on", cluster(), 2.0)]:
        for depth, value in [(8, 10.0), (64, 10.0), (512, deep)]:
            kind = {"variant": name, "params": {"depth": depth}, "environment": environment}
            write_synthetic(tmp_path / name / str(depth), {4 * KIB: value}, noise=0.001, **kind)
    variants = load_results(tmp_path).variants
    for case in (case for launch in variants["on"] for case in launch.cases):
        case.observed["timed_matches"] = {"card_share": 1.0}
    text = " ".join(judge_offload(variants, compare_variants(variants, 0.05)))
    assert (
        "5.00x at synthetic, 4 KiB, depth 512" in text
        and "never" not in text
        and "Leave" not in text
    )
