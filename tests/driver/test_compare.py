"""matchbench compare, on synthetic records."""

from xml.etree import ElementTree

import pytest

from driving import HOSTILE, compare, matchbench, read_answer, write_synthetic
from matchbench.reading.folders import load_results
from matchbench.reading.launches import group_points
from matchbench.reporting.charts import list_charts

BASE = {1: 10.0, 2: 20.0, 4: 40.0}


def verdicts(document):
    return [(point["params"]["size"], point["verdict"]) for point in document["points"]]


@pytest.mark.parametrize("paired", [True, False])
def test_the_worst_comes_first_and_sets_the_exit_status(tmp_path, paired):
    a = write_synthetic(tmp_path / "a", BASE, paired=paired, environment={"ucx_version": "1.13"})
    b = write_synthetic(
        tmp_path / "b",
        {1: 8.0, 2: 20.0, 4: 48.0},
        paired=paired,
        environment={"ucx_version": "1.22"},
    )
    code, document, _ = compare(a, b)
    assert (code, verdicts(document)) == (
        1,
        [(4, "regression"), (2, "equivalent"), (1, "improvement")],
    )
    worst = document["points"][0]
    assert worst["interval"][0] < worst["change"] < worst["interval"][1]
    assert (round(worst["change"]), worst["paired"], worst["source"]) == (20, paired, "synthetic")
    assert document["environment_differences"] == {"ucx_version": {"a": "1.13", "b": "1.22"}}
    assert ("unpaired" in matchbench("compare", a, b).out) != paired
    assert compare(a, b, "--tolerance", "30")[0] == 0


def test_less_of_a_higher_is_better_metric_is_a_regression(tmp_path):
    a = write_synthetic(tmp_path / "a", {1: 10.0}, better="higher")
    b = write_synthetic(tmp_path / "b", {1: 8.0}, better="higher")
    assert (compare(a, b)[0], compare(b, a)[0]) == (1, 0)


def test_too_few_launches_are_inconclusive_and_say_how_many_are_needed(tmp_path):
    for name in "ab":
        write_synthetic(tmp_path / name, BASE, launches=4)
    code, document, _ = compare(tmp_path)
    assert (code, document["launches_needed"]) == (3, 6)
    assert "--launches 6" in matchbench("compare", tmp_path).out


@pytest.mark.parametrize(
    ("a", "b", "code", "verdict"),
    [
        (BASE, {1: 10.0, 2: 20.0}, 3, "missing"),
        ({1: 10.0, 2: 20.0}, BASE, 3, "missing"),
        (BASE, BASE | {4: None}, 1, "broken"),
        (BASE | {4: None}, BASE, 3, "failed"),
    ],
)
def test_a_point_that_one_side_lacks_is_reported(tmp_path, a, b, code, verdict):
    status, document, _ = compare(
        write_synthetic(tmp_path / "a", a), write_synthetic(tmp_path / "b", b)
    )
    assert (status, verdicts(document)[0]) == (code, (4, verdict))


def test_engines_are_compared_with_each_other_unless_both_sides_have_both(tmp_path):
    for name, engine, value in [("a/1", "auto", 1.0), ("b/1", "list", 9.0)]:
        write_synthetic(tmp_path / name, {8: value}, paired=False, params={"engine": engine})
    code, document, _ = compare(tmp_path / "a", tmp_path / "b")
    assert (code, document["environment_differences"]["engine"]) == (1, {"a": "auto", "b": "list"})
    for name, engine, value in [("a/2", "list", 9.0), ("b/2", "auto", 1.0)]:
        write_synthetic(tmp_path / name, {8: value}, paired=False, params={"engine": engine})
    assert compare(tmp_path / "a", tmp_path / "b")[0] == 0


def test_junit_has_a_case_for_every_row_and_keeps_names_as_text(tmp_path):
    a = write_synthetic(tmp_path / "a", BASE, benchmark=HOSTILE + "\x1b")
    b = write_synthetic(tmp_path / "b", {1: 10.0, 2: 30.0}, benchmark=HOSTILE + "\x1b")
    result = matchbench("compare", a, b, "--junit", tmp_path / "junit.xml")
    suite = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert suite[0].get("classname") == HOSTILE + "?"
    assert "\x1b" not in result.out


def test_bad_input_exits_2(tmp_path):
    a = write_synthetic(tmp_path / "a", BASE)
    (tmp_path / "empty").mkdir()
    for words, cause in [
        ([a, tmp_path / "nowhere"], "no such file"),
        ([a, tmp_path / "empty"], "no results"),
        ([a], "only one variant"),
        ([a, a, "--tolerance", "-3"], "percentage"),
        ([a, a, "--json", tmp_path / "nowhere/out.json"], "No such file"),
    ]:
        result = matchbench("compare", *words)
        assert result.code == 2 and cause in result.err and "Traceback" not in result.err


def test_a_library_that_is_faster_by_the_tolerance_is_no_worse(tmp_path):
    write_synthetic(tmp_path / "a", BASE)
    write_synthetic(tmp_path / "b", {size: value / 1.05 for size, value in BASE.items()})
    code, document, _ = compare(tmp_path)
    assert (code, {point["verdict"] for point in document["points"]}) == (0, {"no-worse"})
    assert compare(tmp_path / "b", tmp_path / "a")[0] == 3


def test_a_pass_pays_no_correction_for_the_number_of_points(tmp_path):
    for name in "ab":
        write_synthetic(tmp_path / name, dict.fromkeys(range(200), 1.0), launches=5)
    assert compare(tmp_path)[0] == 0


def test_a_plain_but_unproven_loss_leads_and_is_not_green_in_junit(tmp_path):
    write_synthetic(tmp_path / "a", BASE, launches=3)
    write_synthetic(tmp_path / "b", BASE | {2: 60.0}, launches=3)
    result = matchbench("compare", tmp_path, "--junit", tmp_path / "junit.xml")
    verdict, suspicion, *_ = read_answer(result.out)
    assert (result.code, verdict) == (3, "Verdict: inconclusive.")
    assert "'b' is probably worse than 'a'" in suspicion and ", 2 B rose" in suspicion
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "1"


def test_every_variant_of_a_study_is_judged_against_the_first(tmp_path):
    for name, values in [("a", BASE), ("b", BASE), ("c", BASE | {4: 80.0})]:
        write_synthetic(tmp_path / name, values)
    code, document, _ = compare(tmp_path, "--junit", tmp_path / "junit.xml")
    parts = [(part["a"], part["b"], part["exit_status"]) for part in document["comparisons"]]
    assert (code, parts) == (1, [("a", "b", 0), ("a", "c", 1)])
    suites = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (len(suites), suites.get("failures")) == (2, "1")


def test_figures_of_unlike_methods_are_not_comparable(tmp_path):
    a = write_synthetic(tmp_path / "a", BASE, paired=False)
    b = write_synthetic(tmp_path / "b", {1: 10.0, 2: 22.4, 4: 60.0}, paired=False)
    assert verdicts(compare(a, b)[1])[:2] == [(4, "regression"), (2, "regression")]
    assert "different methods" not in matchbench("compare", a, b).out
    for path in b.iterdir():
        path.write_text(path.read_text().replace('"params"', '"facts": {"method": "x"}, "params"'))
    status, document, _ = compare(a, b)
    assert (status, {verdict for _, verdict in verdicts(document)}) == (3, {"not-comparable"})
    assert "not comparable, because A and B were timed by" in matchbench("compare", a, b).out


def test_a_simulated_stand_in_is_neither_judged_nor_drawn_with_measured_figures(tmp_path):
    write_synthetic(tmp_path / "a", BASE, launches=3, benchmark="tagmatch_latency")
    b = write_synthetic(
        tmp_path / "b", {1: 99.0, 2: 99.0, 4: 99.0}, 3, benchmark="tagmatch_latency"
    )
    for path in b.iterdir():
        path.write_text(path.read_text().replace('"synthetic"', '"simulated", "gated": false'))
    code, document, _ = compare(tmp_path)
    assert (code, {verdict for _, verdict in verdicts(document)}) == (1, {"broken"})
    assert document["points"][0]["notes"] == ["B: only simulated"]
    points = {name: group_points(runs) for name, runs in load_results(tmp_path).variants.items()}
    (charts,) = list_charts(points, [])
    assert [(next(iter(chart.lines))[0], chart.y_label.split()[-1]) for chart in charts] == [
        ("a", "(synthetic)"),
        ("b", "(simulated)"),
    ]


def test_the_verdict_is_told_in_plain_words_with_the_libraries_names(tmp_path):
    a = write_synthetic(tmp_path / "a", BASE, environment={"mpi_library": "Some MPI v4, built"})
    changed = {1: 8.0, 2: 20.0, 4: 48.0}
    b = write_synthetic(tmp_path / "b", changed, environment={"mpi_library": "Some MPI v5, built"})
    out = matchbench("compare", a, b).out
    assert out.startswith(f"'{b}', Some MPI v5 (B) against '{a}', Some MPI v4 (A)")
    assert "4 B rose by 20%, from 40.1 to 48 us" in read_answer(out)[1]
    assert out.count("Verdict:") == out.count("rose by") == 1


def test_a_broken_link_is_a_lost_launch(tmp_path):
    a, b = (write_synthetic(tmp_path / side, BASE) for side in "ab")
    assert compare(a, b)[0] == 0
    (b / "20.jsonl").symlink_to("purged")
    code, _, said = compare(a, b)
    assert code == 3 and "20.jsonl: the link is broken" in said
