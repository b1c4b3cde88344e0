"""One system over many runs."""

import csv
import io
import json
import shutil

import pytest
from bs4 import BeautifulSoup

from driving import HOSTILE, compare, matchbench, write_synthetic
from matchbench.errors import InputError
from matchbench.running.study import load_study
from measuring.histories import find_rates

DRIFTS = [1.0, 1.02, 0.97, 1.01, 0.99, 1.03, 0.98, 1.0]


def write_run(home, month, values, name=None, environment=None, **options):
    folder = home / (name or f"2026-{month:02d}")
    drift = DRIFTS[month % len(DRIFTS)]
    values = {size: value and value * drift for size, value in values.items()}
    known = {"mpi_library": "Open MPI v4.1.6", "hosts": [f"n{month}", "n99"], "kernel": "5.14"}
    write_synthetic(
        folder, values, 3, paired=False, environment=known | (environment or {}), **options
    )
    for path in folder.glob("*.jsonl"):
        started = f'"started": "2026-{month:02d}-01T08:00:00Z", "schema"'
        path.write_text(path.read_text().replace('"schema"', started))
    return folder


def write_history(home, factors, **options):
    """Only the point of size 8 has those factors."""
    for month, factor in enumerate(factors, 1):
        write_run(home, month, {8: factor, 64: 2, 512: 4}, **options)
    return home


def judge(home, *words):
    result = matchbench("history", home, "--json", "-", *words)
    return result.code, json.loads(result.out)


def list_dates(document):
    return [(each["first_run"], each["is_loss"]) for each in document["changes"]]


@pytest.mark.parametrize(
    ("factors", "status", "dates"),
    [
        ([1, 1, 1, 1, 1, 1], 0, []),
        ([1, 1, 1, 1, 1.45, 1.45], 1, [("2026-05", True)]),
        ([1, 1, 1, 1, 1, 2], 1, [("2026-06", True)]),
        ([2, 2, 2, 1, 1, 1], 0, [("2026-04", False)]),
        ([1, 1, 1, 2, 2, 2, 1, 1, 1], 0, [("2026-04", True), ("2026-07", False)]),
        ([1] * 5 + [3] * 3 + [2.2] * 3, 1, [("2026-06", True), ("2026-09", False)]),  # half mended
        ([1, 1, 3, 1, 1, 1], 0, []),  # one bad day
        ([1, 1, 1, 1, 4, 2, 2], 1, [("2026-05", True)]),
        ([1, 1, 0.3, 1, 1, 1], 0, []),
        ([1, 1, 3, 1, 1, 1, 1.45, 1.45], 1, [("2026-07", True)]),  # which hides nothing
        ([1, 1, 3, 1, 1, 1, 3], 3, []),  # and may have come again
        ([1, 1.6, 0.7, 1.3, 0.8, 1.7], 3, []),  # too noisy for an all-clear
        ([1, 1, 1, 1, 1.03, 1.03], 0, []),
    ],
)
def test_the_latest_run_is_judged_and_lasting_changes_are_dated(tmp_path, factors, status, dates):
    code, document = judge(write_history(tmp_path, factors))
    assert (code, list_dates(document)) == (status, dates)


def test_a_slow_creep_does_not_pass(tmp_path):
    assert judge(write_history(tmp_path, [1.04**month for month in range(12)]))[0] == 1


def test_a_fall_in_bandwidth_is_a_loss(tmp_path):
    code, document = judge(write_history(tmp_path, [2, 2, 2, 2, 1, 1], better="higher"))
    assert code == 1 and document["changes"][0]["change"] == pytest.approx(-50, abs=2)


def test_a_change_comes_with_what_changed_on_the_system(tmp_path):
    for month in range(1, 7):
        cards = [f"mlx5_core firmware {'20.41' if month > 4 else '20.39'}"]
        seen = {"network_cards": cards, "variables": {"UCX_JOB": str(month)}}
        write_run(tmp_path, month, {8: 2 if month > 4 else 1}, environment=seen)
    (change,) = judge(tmp_path)[1]["changes"]
    assert change["point"] == "synthetic size=8" and change["change"] == pytest.approx(100, abs=6)
    # The hosts and the variable differ in every job.
    firmware = {"a": "mlx5_core firmware 20.39", "b": "mlx5_core firmware 20.41"}
    assert change["differences"] == {"network_cards": firmware}
    text = matchbench("history", tmp_path).out
    assert "worse since 2026-05" in text and "20.39  ->  mlx5_core firmware 20.41" in text


@pytest.mark.parametrize("count", [1, 4])
def test_too_few_runs_say_how_many_are_needed(tmp_path, count):
    result = matchbench("history", write_history(tmp_path, [1] * count))
    assert result.code == 3 and f"it takes {5 - count} more run" in result.out


def test_runs_go_by_their_dates_and_not_their_names(tmp_path):
    for month, name in enumerate("fedcba", 1):
        write_run(tmp_path, month, {8: 2 if month > 4 else 1}, name)
    code, document = judge(tmp_path)
    assert (code, list_dates(document)) == (1, [("b", True)])


def write_logs(home, names):
    """The last two are twice as slow."""
    for at, name in enumerate(names):
        (home / name).mkdir()
        value = DRIFTS[at] * (4 if name in names[-2:] else 2)
        text = f"# OSU MPI Latency Test v7.3\n# Size       Latency (us)\n8 {value:.2f}\n"
        (home / name / "osu.log").write_text(text)
    return home


@pytest.mark.parametrize(
    "names",
    [
        [f"run{number}" for number in range(7, 13)],
        ["2025-12-01", "2026-1-5", "20260201", "20260301", "2026-04-01", "after_2026.05"],
    ],
)
def test_logs_go_by_the_numbers_or_dates_in_their_names(tmp_path, names):
    code, document = judge(write_logs(tmp_path, names))
    assert (code, list_dates(document)) == (1, [(names[-2], True)])
    assert "were not recorded, and may differ" in matchbench("history", tmp_path).out


@pytest.mark.parametrize("names", [["01-12-2026", "01-01-2027"], ["dec", "apr"]])
def test_logs_whose_order_would_be_a_guess_are_refused(tmp_path, names):
    result = matchbench("history", write_logs(tmp_path, names))
    assert result.code == 2 and "the order of the runs is unknown" in result.err


def test_a_report_that_pools_numbered_folders_names_the_history(tmp_path):
    assert "matchbench history" in matchbench("report", write_logs(tmp_path, ["run1", "run2"])).err


def test_an_empty_folder_of_unknown_age_may_be_the_latest_run(tmp_path):
    for month, name in enumerate(["aug", "sep", "oct", "nov", "dec"], 8):
        write_run(tmp_path, month, {8: 1}, name)
    (tmp_path / "apr").mkdir()
    code, document = judge(tmp_path)
    assert code == 3 and "apr, which may be the latest run" in document["unread"][0]


def test_a_point_that_broke_and_then_vanished_is_missed(tmp_path):
    write_run(write_history(tmp_path, [1, 1, 1, 1, 1, None]), 7, {64: 2, 512: 4})
    code, document = judge(tmp_path)
    assert (code, document["troubles"][0]["verdict"]) == (3, "missing")


def test_an_interrupted_run_does_not_pass(tmp_path):
    for path in sorted(write_history(tmp_path, [1] * 6).glob("2026-06/*.jsonl"))[1:]:
        path.unlink()
    code, document = judge(tmp_path)
    assert code == 3 and "more launches of" in document["unread"][0]


@pytest.mark.parametrize(("first_with_them", "status"), [(5, 3), (1, 0)])
def test_slow_launches_that_are_new_do_not_pass(tmp_path, first_with_them, status):
    for month in range(1, 7):
        folder = write_run(tmp_path, month, {8: 1})
        if month >= first_with_them:
            slow = write_run(tmp_path, month, {8: 10}, "slow")
            for path in sorted(slow.glob("*.jsonl"))[:2]:
                path.rename(folder / f"slow-{path.name}")
            shutil.rmtree(slow)
    result = matchbench("history", tmp_path)
    assert (result.code, "worse in 2 of 5 launches" in result.out) == (status, bool(status))


def test_a_point_that_broke_keeps_failing_the_history(tmp_path):
    code, document = judge(write_history(tmp_path, [1, 1, 1, 1, 1, None, None]))
    (trouble,) = document["troubles"]
    assert (code, trouble["verdict"], trouble["first_run"]) == (1, "broken", "2026-06")


def test_what_the_latest_run_lacks_keeps_it_from_passing(tmp_path):
    write_history(tmp_path, [1] * 6)
    latest = write_run(tmp_path, 7, {8: 1, 64: 2})
    code, document = judge(tmp_path)
    assert code == 3 and document["troubles"][0]["point"] == "synthetic size=512"
    shutil.rmtree(latest)
    latest.mkdir()
    (latest / "slurm-9.out").write_text("srun: error: node failure\n")
    code, document = judge(tmp_path)
    assert code == 3 and "2026-07, which may be the latest run" in document["unread"][0]
    write_run(tmp_path, 8, {8: 1, 64: 2, 512: 4})
    code, document = judge(tmp_path)
    assert code == 0 and "2026-07, which has no results" in document["not_run"]


def edit_cases(folder, edit):
    for path in folder.glob("*.jsonl"):
        first, *cases, end = map(json.loads, path.read_text().splitlines())
        for case in cases:
            edit(first, case)
        path.write_text("".join(json.dumps(each) + "\n" for each in [first, *cases, end]))


def test_one_low_run_does_not_inflate_a_figures_floor(tmp_path):
    for folder in write_history(tmp_path, [100, 100, 5, *[100] * 5, 400, 400]).iterdir():
        edit_cases(folder, lambda _, case: case["metrics"]["latency_us"].update(floor=32))
    assert judge(tmp_path)[0] == 1


@pytest.mark.parametrize("fault", ["stalls", "shut-down", "answer"])
def test_what_medians_hide_fails_the_history(tmp_path, fault):
    def plant(first, case, is_faulty):
        samples = case["metrics"]["latency_us"]["samples"]
        samples[:] = samples * 9 + [samples[0] * (50 if is_faulty and fault == "stalls" else 1)]
        first["shutdown_trouble"] = "it crashed" * (is_faulty and fault == "shut-down")
        case["observed"] = {"answer": "41" if is_faulty and fault == "answer" else "42"}

    for month, folder in enumerate(sorted(write_history(tmp_path, [1] * 6).iterdir()), 1):
        edit_cases(folder, lambda first, case, month=month: plant(first, case, month > 4))
    code, document = judge(tmp_path)
    assert code == 1
    assert {each["first_run"] for each in document["changes"] + document["troubles"]} == {"2026-05"}


@pytest.mark.parametrize("what", ["nothing", "empty", "no results"])
def test_a_folder_without_runs_is_refused(tmp_path, what):
    if what == "no results":
        (tmp_path / "2026-01").mkdir()
    result = matchbench("history", tmp_path / "absent" if what == "nothing" else tmp_path)
    assert result.code == 2 and len(result.err.splitlines()) == 1 and not result.out


def test_a_report_on_monthly_runs_draws_them_over_time(tmp_path):
    write_history(tmp_path, [1, 1, 1, 1, 1.45, 1.45], benchmark=HOSTILE)
    for _ in range(2):  # its own files are no run
        result = matchbench("report", tmp_path)
        assert result.code == 0 and "worse since 2026-05" in result.out, result.err
    page = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")
    assert HOSTILE in page.select_one(".status-1").text and not page.find("script")
    drawn = (tmp_path / "plots/001-history.svg").read_text()
    assert drawn.count("stroke-dasharray") == 1 and "512 B" in drawn


def test_an_export_tells_the_runs_apart(tmp_path):
    result = matchbench("export", write_history(tmp_path, [1, 1]), "--csv", "-")
    rows = csv.DictReader(io.StringIO(result.out))
    assert {(row["run"], row["date"][:10], row["hosts"], row["mpi"]) for row in rows} == {
        ("2026-01", "2026-01-01", "n1 n99", "Open MPI v4.1.6"),
        ("2026-02", "2026-02-01", "n2 n99", "Open MPI v4.1.6"),
    }


def test_two_runs_are_not_told_that_launches_would_settle_their_drift(tmp_path):
    runs = [write_run(tmp_path, month, {8: 1}, noise=0.2) for month in (7, 8)]
    code, document, _ = compare(*runs)
    assert (code, document["launches_needed"]) == (3, None)
    text = matchbench("compare", *runs).out
    assert "cancels" not in text and "more launches cannot settle them" in text


@pytest.mark.slow
@pytest.mark.parametrize(("runs", "figures", "shared"), [(12, 1, 0), (12, 6, 1), (24, 6, 0)])
def test_steps_are_dated_and_drift_raises_few_alarms(runs, figures, shared):
    right, alarms = find_rates(runs, figures, shared, stepping=1, count=500)
    assert right >= 0.95 and alarms <= 0.05


def test_a_studys_digest_does_not_outlive_the_files_that_it_was_made_from(tmp_path):
    for month in range(1, 7):
        write_run(tmp_path, month, {8: 1}, f"m{month}/system")
        manifest = {"format": 1, "id": str(month), "variants": []}
        (tmp_path / f"m{month}/study.json").write_text(json.dumps(manifest))
    assert judge(tmp_path)[0] == 0 and len(list(tmp_path.glob("*/.digest.json"))) == 6
    write_run(tmp_path, 6, {8: 2}, "m6/system")
    (tmp_path / "m1/.digest.json").write_text("{cut off")
    assert list_dates(judge(tmp_path)[1]) == [("m6", True)]


def test_the_baseline_has_the_gates_points():
    gate, baseline = (
        load_study(name, False, {"app": "a.out"}, None) for name in ("upgrade", "baseline")
    )
    assert (baseline.benchmarks, baseline.commands) == (gate.benchmarks, gate.commands)
    assert len(baseline.variants) == 1 and baseline.budget
    with pytest.raises(InputError, match="no parameter 'old'"):
        load_study("baseline", False, {"old": "mpicc"}, None)
