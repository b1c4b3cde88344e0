"""The page and the CSV."""

import csv
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

from driving import HOSTILE, matchbench, read_answer, write_synthetic
from matchbench.analysis.comparison import compare_variants
from matchbench.analysis.naming import Names
from matchbench.reading.descriptor import Descriptor, Traits
from matchbench.reading.folders import load_results
from matchbench.reading.launches import Metric, Point, group_points
from matchbench.reporting.answer import state_answer
from matchbench.reporting.charts import list_charts
from matchbench.reporting.ratio_plot import chart_ratios, mark_ratios
from matchbench.reporting.size_plot import chart_sizes
from support import ROOT

SIZES = {1: 1.0, 2: 2.0, 4: 4.0}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def write_hostile(folder):
    for name, variant in [("a", HOSTILE), ("b", "_" + HOSTILE)]:
        write_synthetic(
            folder / name,
            {1: 1.0, 2: 2.0, 4: None},
            launches=3,
            variant=variant,
            benchmark=HOSTILE,
            environment={HOSTILE: variant},
            params={"note": HOSTILE},
        )


def test_the_page_is_self_contained_and_keeps_names_as_text(tmp_path):
    write_hostile(tmp_path)
    assert matchbench("report", tmp_path).code == 0
    page = Page(tmp_path / "report.html")
    assert HOSTILE in page.text and "timeout in 3 of 3 launches" in page.text
    assert not {tag for tag, _ in page.tags} & {"script", "link", "a", "iframe"}
    images = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert all(source.startswith("data:image/png;base64,") for source in images)
    assert len(images) == len(list((tmp_path / "plots").glob("*.png"))) == 3
    assert len([ElementTree.parse(path) for path in (tmp_path / "plots").glob("*.svg")]) == 3
    # A second report does not take the first one's files for results.
    assert matchbench("report", tmp_path).err == ""


def test_the_csv_has_one_row_for_each_sample_and_no_formula(tmp_path):
    write_hostile(tmp_path)
    result = matchbench("export", tmp_path, "--csv", tmp_path / "out.csv")
    assert "6 cases did not succeed" in result.err
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 12
    assert (rows[0]["variant"], rows[0]["source"], rows[0]["size"]) == (
        "'" + HOSTILE,
        "synthetic",
        "1",
    )
    assert not any(re.match(r"[=+@-]", cell) for row in rows for cell in row.values())
    assert 0.9 < float(rows[0]["value"]) < 1.1


def test_the_worst_variant_leads_the_page_and_the_terminal(tmp_path):
    write_synthetic(tmp_path / "a", SIZES)
    write_synthetic(tmp_path / "b", SIZES | {1: 1.2})
    write_synthetic(tmp_path / "c", SIZES | {2: 6.0})
    for command in ("report", "compare"):
        verdict, lead, *_ = read_answer(matchbench(command, tmp_path).out)
        assert re.match(r"'c' is worse than 'a': synthetic .*, 2 B rose by (200|199)%", lead)
    page = Page(tmp_path / "report.html")
    assert page.text.count(lead) == page.text.count(verdict) == 1
    assert ("div", {"class": "answer status-1"}) in page.tags


def test_a_failure_comes_before_a_pass_in_the_answer(tmp_path):
    write_synthetic(tmp_path / "a", SIZES)
    write_synthetic(tmp_path / "b", SIZES | {4: None})
    out = matchbench("compare", tmp_path).out
    assert read_answer(out)[1].startswith("'b' (B) no longer runs synthetic, 4 B")
    assert "No figure" not in out and "an unrecorded MPI" in out


def test_the_ratio_plot_has_every_figure_with_the_worse_to_the_right(tmp_path):
    write_synthetic(tmp_path / "a", SIZES, better="higher")
    write_synthetic(tmp_path / "b", {1: 0.5, 2: 2.0, 4: 16.0}, better="higher")
    (comparison,) = compare_variants(load_results(tmp_path).variants, 0.05)
    bars = chart_ratios(comparison, comparison.rows).bars
    assert [round(bar.ratio, 1) for bar in bars][1:] == [1, 2] and bars[0].ratio < 0.26
    assert all(bar.low < bar.ratio < bar.high for bar in bars)


@pytest.mark.parametrize("ends", [(0.9, 1.12), (0.95, 1.05), (0.93, 3.7), (0.01, 900)])
def test_a_ratio_axis_has_a_tick_at_one(ends):
    axes = Figure().add_subplot(xscale="log", xlim=ends)
    mark_ratios(axes.xaxis, *ends)
    assert 1 in axes.get_xticks() and len(axes.get_xticks()) > 2


def test_a_gate_draws_each_benchmarks_ratios_against_size(tmp_path):
    for name, factor in [("a", 1), ("b", 2)]:
        write_synthetic(tmp_path / name / "x", {1: 1, 2: factor, 4: 1}, variant=name, benchmark="x")
        write_synthetic(tmp_path / name / "y", {8: 1}, variant=name, benchmark="y")
    (comparison,) = compare_variants(load_results(tmp_path).variants, 0.05)
    (chart,), (alone,) = chart_sizes(comparison)
    (line,) = chart.panels["x latency_us (synthetic)"].values()
    assert {size: round(bar.ratio) for size, bar in line.items()} == {1: 1, 2: 2, 4: 1}
    assert alone.name == "y latency_us, 8 B"


def test_a_name_has_only_what_tells_its_point_apart():
    descriptor = Descriptor(title="{op}", params={"depth": Traits(plain=0)})
    shared = {"op": "allreduce", "size": 1024, "engine": "stock"}
    points = [Point("c", shared | {"depth": n, "within_host": n > 0}, descriptor) for n in (0, 8)]
    latency = Metric(samples=[1], better="lower", source="measured", title="latency")
    assert [Names(points).name(point, latency) for point in points] == [
        "allreduce latency, 1 KiB",
        "allreduce latency, 1 KiB, depth 8, within host",
    ]


def test_like_plots_share_a_scale_and_differ_in_their_titles(tmp_path):
    for number in range(9):
        values = {size: value * (number + 1) for size, value in SIZES.items()}
        write_synthetic(tmp_path / str(number), values, 1, benchmark="tagmatch_latency")
    points = {name: group_points(runs) for name, runs in load_results(tmp_path).variants.items()}
    (charts,) = list_charts(points, [])
    assert len({chart.title for chart in charts}) == len(charts) == 9
    assert {(chart.y_range, chart.x_label) for chart in charts} == {
        (charts[0].y_range, "size, bytes")
    }


def test_a_study_declares_its_figures_and_says_that_it_was_quick(tmp_path):
    write_synthetic(tmp_path / "a", SIZES, 2)
    figure = {"title": "Ours", "metric": "latency_us", "x": "size", "where": {"size": [1, 2]}}
    figures = [figure, figure | {"title": "Too few", "where": {"size": 1}}]
    manifest = {"format": 1, "id": "s", "variants": ["a"], "quick": True, "figures": figures}
    (tmp_path / "study.json").write_text(json.dumps(manifest))
    assert "This was a quick run" in matchbench("report", tmp_path).out
    assert (tmp_path / "plots/001-Ours.svg").exists()
    assert "too few points for: Too few." in Page(tmp_path / "report.html").text


def test_the_halo_papers_error_is_the_first_finding():
    """The stored medians are 117 against 128, and 485 against 529."""
    answer = state_answer(load_results(ROOT / "tests/data/halo-pair.jsonl"), [])
    assert "entries examined with a mean absolute error of 8.5%, over 2 points" in answer.lines[0]
    assert any("not the stock library's" in line for line in answer.conditions)
