"""The queues' peaks without a probe, their projection, and what a card says."""

import json
import os
import shutil

import pytest

from driving import DRIVER, DRIVER_ENV, matchbench, run_study, write_script
from matchbench.advising import growth
from profiling import advise, drive, find_line, launch, profile
from support import ROOT, assert_refused, run

SIZES = (2, 4, 8)
SUMMARY = """MPICH Slingshot CXI Counter Summary:
Counter                        Samples     Min    (/s)    Mean    (/s)     Max    (/s)
lpe_net_match_priority_0             4     100     1.0     150     1.5     200     2.0
lpe_net_match_overflow_0             2     100     1.0     100     1.0     100     1.0
lpe_net_match_request_0              1     200     2.0     200     2.0     200     2.0
lpe_sts_net_match_attempts_0         4    1000    10.0    3000    30.0    5000    50.0
"""


def record(folder, command, *options):
    result, _ = profile(folder, command, *options)
    assert result.code == 0, result.err
    return folder


def find_backlog(said):
    (finding,) = (each for each in said["findings"] if each["kind"] == "backlog")
    return finding


@pytest.mark.slow
@pytest.mark.parametrize("mpi", ["ci", "mpich"])
def test_a_flood_has_its_peak_its_bytes_and_its_lines(tmp_path, mpi):
    said = advise(record(tmp_path, launch("queued", mpi, 2, "all_to_one", 20000, 3), "--pmpi"))
    assert said["peak_source"] == "estimated" and said["peak_posted"] < 100
    assert 19000 < said["peak_unexpected"] <= 20000 <= said["peak_unexpected_bound"] < 24000
    assert said["queues"]["unexpected_bytes"][0] == pytest.approx(
        16 * said["peak_unexpected"], abs=16
    )
    assert find_backlog(said)["places"] == [find_line(n, "queued") for n in ("sends", "posts")]
    (host,) = said["host_queues"]
    assert (host["unexpected"], host["between_hosts"]) == (said["peak_unexpected"], 0)


@pytest.mark.slow
def test_the_estimate_is_near_the_probes_count_and_the_bound_holds(tmp_path):
    command = launch("queued", "ci", 3, "all_to_all", 6000)
    measured = advise(record(tmp_path / "probe", command))
    estimated = advise(record(tmp_path / "plain", command, "--pmpi"))
    assert measured["peak_source"] == "measured"
    assert estimated["peak_posted"] == pytest.approx(measured["peak_posted"], rel=0.1)
    assert estimated["peak_posted_bound"] >= measured["peak_posted"] >= 12000
    assert estimated["host_queues"][0]["posted"] > 2.5 * 12000
    assert find_backlog(estimated)["places"][0] == find_line("posts", "queued")
    assert drive("report", tmp_path / "plain").code == 0
    assert "Queues over time" in (tmp_path / "plain/report.html").read_text()


@pytest.mark.slow
def test_blocking_sends_wait_from_the_start_of_their_calls(tmp_path):
    said = advise(record(tmp_path, launch("queued", "ci", 6, "late_root", 1), "--pmpi"))
    assert 4 <= said["peak_unexpected"] <= 5 <= said["peak_unexpected_bound"]


@pytest.mark.exclusive
def test_a_rank_that_runs_ahead_in_a_gather_is_counted(tmp_path):
    said = advise(record(tmp_path, launch("sampled", "mpich", 3, "run_ahead")))
    finding = find_backlog(said)
    assert any(line.startswith("Rank 1 ran") for line in finding["details"]), finding
    assert [remedy["name"] for remedy in finding["remedies"]] == ["synchronise"]


@pytest.mark.exclusive
@pytest.mark.parametrize("words", [("halo", 1, 20000), ("cancelled", 20000)])
def test_a_long_run_with_short_queues_has_a_short_bound(tmp_path, words):
    said = advise(record(tmp_path, launch("queued", "mpich", 2, *words)))
    assert max(said["peak_posted_bound"], said["peak_unexpected_bound"]) < 60
    assert all(path.stat().st_size < 70000 for path in tmp_path.glob("ranks/*.marks"))


@pytest.fixture(scope="module")
def sizes(tmp_path_factory):
    """A profile of a pattern at each of these sizes."""
    home = tmp_path_factory.mktemp("sizes")

    def provide(pattern, *counts):
        folders = {ranks: home / f"{pattern}-{ranks}" for ranks in counts}
        for ranks, folder in folders.items():
            if not folder.exists():
                record(folder, launch("queued", "ci", ranks, pattern, 20), "--pmpi")
        return list(folders.values())

    return provide


@pytest.mark.slow
@pytest.mark.xdist_group("sizes")
@pytest.mark.parametrize(
    ("pattern", "peak", "line"),
    [
        ("halo", "posted", None),
        ("all_to_all", "posted", "posts"),
        ("all_to_one", "unexpected", "sends"),
    ],
)
def test_the_projected_range_holds_the_peak_of_a_larger_job(sizes, pattern, peak, line):
    projection = advise(*sizes(pattern, *SIZES), "--ranks", 27)["projection"]
    low, high = projection[f"peak_{peak}"]
    assert low <= advise(*sizes(pattern, 27))[f"peak_{peak}"] <= high <= 2 * low
    assert projection["places"].get(peak, [None])[0] == (line and find_line(line, "queued"))


@pytest.mark.slow
@pytest.mark.xdist_group("sizes")
@pytest.mark.parametrize(
    ("pattern", "options", "fits"),
    [
        ("all_to_one", ["--ranks", 64, "--card", "Slingshot", "--ranks-per-card", 2], "yes"),
        ("all_to_one", ["--ranks", 4096, "--card", "slingshot"], "no"),
        ("halo", ["--ranks", 4096, "--card", "slingshot"], "unsure"),
        ("halo", ["--ranks", 4096, "--card", "slingshot", "--ranks-per-card", 256], "no"),
        ("halo", ["--ranks", 4096, "--limit", 4000], "yes"),
        ("halo", ["--ranks", 4096, "--limit", 400], "no"),
    ],
)
def test_the_peaks_are_set_against_a_card(sizes, pattern, options, fits):
    projection = advise(*sizes(pattern, *SIZES), *options)["projection"]
    assert projection["fits"] == fits and bool(projection["remedies"]) == (fits != "yes"), (
        projection
    )
    assert "has not been checked on that card" in projection["sentences"][-1]
    if pattern == "all_to_one":  # 20 messages from each rank, and room for 15,360
        assert 700 < projection["first_size_too_large"] < 900


@pytest.mark.slow
@pytest.mark.xdist_group("sizes")
@pytest.mark.parametrize(
    ("counts", "options", "words"),
    [
        ((2, 4), ["--ranks", 64], "at least 3 different numbers of ranks"),
        (SIZES, [], "give its size with --ranks"),
        ((2,), ["--card", "other"], "is not one of slingshot"),
    ],
)
def test_a_projection_that_cannot_be_made_is_refused(sizes, counts, options, words):
    assert_refused(drive("advise", *sizes("halo", *counts), *options), "matchbench", 2, words)


@pytest.mark.slow
@pytest.mark.xdist_group("sizes")
def test_a_cut_file_of_marks_is_refused(sizes, tmp_path):
    folder = shutil.copytree(*sizes("halo", 2), tmp_path / "copy")
    os.truncate(next(folder.glob("ranks/*.marks")), 1000)
    assert_refused(drive("advise", folder), "matchbench", 2, ".marks is cut off")


@pytest.mark.parametrize(
    ("values", "at_1024"),
    [([26, 26, 26], 26), ([1, 3, 7], 1023), ([40, 160, 640], 10 * 1024**2), ([10, 20, 30], 100)],
)
def test_a_law_of_growth_is_found(values, at_1024):
    low, high = growth.fit(SIZES, values).predict(1024)
    assert low <= at_1024 <= high < 2 * low


def test_growth_on_top_of_a_large_constant_is_not_taken_for_noise():
    assert growth.fit(SIZES, [301, 303, 307]).predict(100_000)[1] > 100_000


@pytest.mark.parametrize("values", [[100, 900, 200], [10, 20, float("nan")]])
def test_sizes_that_settle_nothing_give_no_projection(values):
    assert growth.fit(SIZES, values) is None


@pytest.mark.slow
def test_the_output_passes_through_and_its_words_about_a_card_are_read(tmp_path):
    (tmp_path / "summary").write_text(SUMMARY)
    complaint = (
        "libfabric:1:cxi:core: LE resources not recovered during flow control. FI_CXI_RX_MATCH_MODE"
    )
    script = write_script(
        tmp_path / "job", f'"$@"; cat {tmp_path}/summary; printf "{complaint}" >&2'
    )
    result, _ = profile(tmp_path / "out", [script, *launch("queued", "ci", 2, "halo", 1)])
    assert result.out == SUMMARY and complaint in result.err
    said = advise(tmp_path / "out")
    assert "FI_CXI_RX_MATCH_MODE=hybrid" in find_backlog(said)["remedies"][0]["action"]
    expected = {"source": "counter summary", "matches": 1000, "hardware_share": 0.8}
    assert said["card"] == expected | {"unexpected_share": 0.2, "search_depth": 12}

    (tmp_path / "saved").write_text(SUMMARY, "utf-16", newline="\r\n")
    again = advise(tmp_path / "out", "--output", tmp_path / "saved")
    assert again["card"] == said["card"] and not any(
        f["kind"] == "backlog" for f in again["findings"]
    )


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="a mount namespace needs root")
def test_a_cards_telemetry_counts_once_for_its_host(tmp_path):
    """The files are in the form of HPE's cass_telem.c, and rise while the job runs."""
    script = """home=/sys/class/cxi/cxi0/device/telemetry
mount -t tmpfs none /sys/class && mkdir -p $home || exit 9
put() {
    for list in priority overflow request; do
        echo "$1@1798761600.000000001" >$home/lpe_net_match_${list}_0
    done
}
put 1000
(until ls "$OUT"/ranks/rank-1.*.marks 2>/dev/null; do sleep 0.05; done; sleep 0.5; put 1500) &
exec "$@"
"""
    words = [
        *DRIVER,
        "profile",
        "--pmpi",
        "--out",
        tmp_path / "out",
        "--",
        *launch("stuck", "ci", 2, "nap"),
    ]
    command = ["unshare", "--mount", write_script(tmp_path / "card", script), *words]
    result = run(command, DRIVER_ENV | {"OUT": str(tmp_path / "out")}, 120)
    assert result.code == 0, result.err
    card = advise(tmp_path / "out")["card"]
    assert (card["source"], card["matches"], card["search_depth"]) == ("telemetry", 1500, None)


@pytest.mark.exclusive
@pytest.mark.parametrize(("mode", "deepest"), [("hardware", 8192), ("hybrid", 65536)])
def test_the_fingerprint_keeps_its_match_mode_and_stays_within_a_card(tmp_path, mode, deepest):
    result = matchbench(
        "fingerprint", "--json", tmp_path / "found", env={"FI_CXI_RX_MATCH_MODE": mode}
    )
    first, case, _ = map(json.loads, (tmp_path / "found").read_text().splitlines())
    assert result.code == 0 and first["environment"]["variables"]["FI_CXI_RX_MATCH_MODE"] == mode
    assert case["observed"]["posted_structure"] == "per-peer-list"
    timings = [
        each
        for kind in case["observed"]["posted"].values()
        if isinstance(kind, dict)
        for each in kind["timings"]
    ]
    assert max(each["depth"] for each in timings) == deepest


@pytest.mark.slow
def test_the_study_of_match_modes_runs_only_on_the_provider_that_it_names(tmp_path):
    result = matchbench("run", "match-modes", "--quick", "--out", tmp_path / "refused")
    assert result.code == 77 and "needs libfabric's cxi provider" in result.err

    text = (ROOT / "studies/match-modes.toml").read_text().replace('"cxi"', '"tcp"')
    env = {"OMPI_MCA_pml": "cm", "OMPI_MCA_mtl": "ofi", "FI_TCP_IFACE": "lo"}
    env["OMPI_MCA_mtl_ofi_provider_include"] = "tcp;ofi_rxm"
    result = run_study(tmp_path, text, "--quick", "--launches", 1, env=env)
    assert result.code == 0 and "21 of 21 launches succeeded" in result.out, result.out + result.err
