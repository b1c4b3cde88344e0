"""The bundled studies' findings and figures, on the stored records of their quick forms."""

import gzip
import json
from functools import cache

import pytest

from matchbench.analysis.comparison import compare_variants
from matchbench.analysis.offload import judge_offload
from matchbench.reading.folders import load_results
from matchbench.reporting.answer import state_answer
from matchbench.reporting.declared import make_declared_figures
from matchbench.reporting.plots import draw
from matchbench.running.study import load_study
from support import ROOT


@pytest.fixture(scope="module")
def conclude(tmp_path_factory):
    """Gives a study's answer as one text, and its figures."""

    @cache
    def load(name):
        folder, study = tmp_path_factory.mktemp(name), load_study(name, True, {}, None)
        (folder / "all").mkdir()
        stored = (ROOT / f"tests/data/studies/{name}.jsonl.gz").read_bytes()
        (folder / "all/records.jsonl").write_bytes(gzip.decompress(stored))
        figures = [figure.model_dump() for figure in study.figures]
        manifest = {"format": 1, "id": "s", "variants": [], "figures": figures}
        (folder / "study.json").write_text(json.dumps(manifest | {"departures": study.departures}))
        results = load_results(folder)
        comparisons = compare_variants(results.variants, 0.05)
        offload = judge_offload(results.variants, comparisons)
        made = make_declared_figures(results, comparisons)
        answer = state_answer(results, comparisons, None, offload, made.charts)
        assert answer.conditions[-1].startswith("Unlike its paper: ")
        return answer.format(), made

    return load


def find(charts, *words):
    (chart,) = (chart for chart in charts if all(word in chart.title for word in words))
    return chart


def list_heights(line):
    return {mark.x: mark.y for mark in line}


def test_the_halo_papers_errors_costs_and_overlays(conclude):
    answer, made = conclude("halo-realworld")
    assert "entries examined with a mean absolute error of 14.4%" in answer
    assert "search time with a mean absolute error of 26.4%" in answer
    assert "halo_realworld takes 1.72 to 4.86 times the core-hours" in answer
    assert not made.undrawn
    costs = list_heights(find(made.charts, "Fig. 3").lines["halo_realworld"])
    assert costs["4x2x2"] == pytest.approx(0.00127, rel=1e-3)  # 27 ranks, but only 2 cores
    cubes = find(made.charts, "Fig. 4", "stencil=27")
    assert set(cubes.lines) == {"halo_lowcost", "halo_realworld"}
    assert list_heights(cubes.reference[1]) == {"1x1x1": 26, "4x2x2": 272}
    for shares in find(made.charts, "Fig. 5").lines.values():
        assert sum(mark.y for mark in shares) == pytest.approx(100)
    assert b">ideal: the number of messages<" in draw(cubes)["svg"]


def test_the_hints_papers_gain_and_its_map(conclude):
    answer, made = conclude("hints")
    assert "largest gain over 'list' is that of 'hash'" in answer and "order shuffle" in answer
    assert "may be noise" not in answer and not made.undrawn
    assert "together window=0" in find(made.charts, "Fig. 3").caption
    (gains,) = made.maps
    assert set(gains.gains) == {(size, depth) for size in (8, 8192) for depth in (0, 200)}
    assert gains.gains[8, 200] == pytest.approx(59, abs=5) and (8, 200) not in gains.undecided
    assert f">{round(gains.gains[8, 200])}%<".encode() in draw(gains)["svg"]


def test_the_hints_papers_table(conclude):
    answer, made = conclude("four-path")
    assert "engine=four has 2.23 to 2.55 times the time per match of engine=hash" in answer
    (table,) = (table for table in made.tables if "messages=10000 " in table.caption)
    assert ["hash saves over four", "34%", "77%", "66%", "41%"] in table.rows


def test_the_shmem_papers_threads_share_a_plot(conclude):
    answer, made = conclude("one-sided")
    assert answer.count("the best median is that of threads=1 from 16 B to 64 KiB") == 2
    for chart in made.charts:
        assert set(chart.lines) == {"threads=1", "threads=4", "threads=16"}
        assert "fork_join" in chart.caption


def test_the_finepoints_papers_sweeps(conclude):
    answer, made = conclude("finepoints")
    assert "noise=10', the best median is that of mode=finepoints from 1 MiB to 8 MiB" in answer
    lines = find(made.charts, "for each number of threads").lines
    assert [set(list_heights(line)) for line in lines.values()] == [{8, 64}] * 3
    assert len(find(made.charts, "Fig. 4c").lines) == 2


def test_the_finepoints_papers_applications(conclude):
    answer, made = conclude("miniapps-finepoints")
    assert "not proven" in answer and not made.undrawn
    speedups = find(made.charts, "Fig. 6", "run time")
    assert set(speedups.lines) == {"multi", "finepoints"} and "single" in speedups.y_label


def test_the_connectx_papers_applications_lead_with_the_one_bucket(conclude):
    answer, made = conclude("applications")
    lead = "'one-bucket' is worse than 'software': tagmatch_latency, 4 KiB rose by 204%"
    assert answer.split("\n\n")[-1].startswith(lead)  # the conditions stand above it
    (bars,) = find(made.charts, "LULESH").lines.values()
    expected = {"software": 372.3, "hardware": 377.7, "one-bucket": 374.0}
    assert list_heights(bars) == pytest.approx(expected, abs=0.05)
    assert b">one-bucket<" in draw(find(made.charts, "LULESH"))["svg"]
    assert made.undrawn == ["FDS under each way of matching"]


@pytest.mark.parametrize("name", ["connectx", "offload"])
def test_without_a_card_no_gain_is_claimed_and_every_mark_says_so(conclude, name):
    answer, made = conclude(name)
    assert "the two variants were the same" in answer and "largest gain" not in answer
    marks = [mark for chart in made.charts for line in chart.lines.values() for mark in line]
    assert not made.undrawn and {mark.card.in_software for mark in marks if mark.card} == {True}
