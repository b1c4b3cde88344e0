"""Result files as they really arrive: damaged, saved on other systems, or from OSU."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driving import compare, make_case, write_synthetic
from matchbench.analysis.comparison import compare_sides
from matchbench.errors import InputError
from matchbench.reading.folders import load_results
from matchbench.reading.logs import read_log
from support import ROOT, STOCK

RUN = {"record": "run", "schema": 1, "benchmark": "synthetic"}
GOOD = "".join(json.dumps(r) + "\n" for r in [RUN, make_case({"size": 1}, 2.5), {"record": "end"}])
# Made-up figures, in the layout of OSU 7.
OSU = """
# OSU MPI Latency Test v7.4
# Datatype: MPI_CHAR.
# Size       Avg Latency(us)
1                       0.25
1024                    1.50
"""


def figures(path):
    return [
        (launch.benchmark, case.params["size"], name, metric.median)
        for launch in load_results(path).launches
        for case in launch.cases
        for name, metric in case.metrics.items()
    ]


def save(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "results"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("text", [GOOD, OSU], ids=["records", "osu"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: ("\ufeff" + text.replace("\n", "\r\n"), "utf-8"),
        lambda text: (text, "utf-16"),
        lambda text: (
            "Job 4711 on nöde17\n64 1.5 GB free\n\n" + text + "\n\nEnd of job\n",
            "cp1252",
        ),
        lambda text: (text.replace("\n", "\n[n1:77] 1 more process has sent help\n---\n"), "utf-8"),
        lambda text: (text.replace("\n", "\x1b[0m\n\x1b[1;32m").replace(": 1", ": 1.0"), "utf-8"),
    ],
    ids=["bom-crlf", "utf-16", "banner", "warnings", "colours-and-reals"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, capsys, text, change):
    clean = figures(save(tmp_path, text))
    assert figures(save(tmp_path, *change(text))) == clean
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "text",
    [
        OSU,
        OSU.upper(),
        OSU.replace("\n", "\n[1,0]<stdout>:"),
        OSU.replace("\n", "\n0: "),
        "# OSU MPI Latency Test (Version 2.2)\n# Size\t\tLatency (us) \n1\t\t0.25\n1024\t\t1.50\n",
        "# OSU MPI Latency Test v5.6.2\n# Size   Latency (us)\n1   0.25\n1024   1.50",
        "# OSU MPI Latency Test v7.3\n# Size Latency (us) Validation P50 Tail Lat(us)\n"
        "# Datatype: MPI_CHAR.\n1 0.25 Pass 0.21\n1024 1.50 Pass 1.41\n",
    ],
)
def test_every_osu_layout_gives_the_same_points(tmp_path, text):
    path = save(tmp_path, text)
    assert figures(path) == [
        ("osu_latency", s, "latency_us", v) for s, v in [(1, 0.25), (1024, 1.5)]
    ]
    assert load_results(path).launches[0].cases[0].params == {"size": 1}


def test_osu_message_rate_has_two_figures_and_its_pairs(tmp_path):
    text = """# OSU MPI Multiple Bandwidth / Message Rate Test v5.8
# [ pairs: 4 ] [ window size: 64 ]
# Size                  MB/s        Messages/s
8                      80.00       10000000.00
16                    160.00       10000000.00              Fail
"""
    good, failed = load_results(save(tmp_path, text)).launches[0].cases
    assert good.params == {"size": 8, "pairs": 4, "window": 64}
    assert [(m.median, m.better) for m in good.metrics.values()] == [
        (80, "higher"),
        (1e7, "higher"),
    ]
    assert (failed.status, failed.metrics) == ("failed", {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + json.dumps(RUN) + '\n{"record":"case","par', "last line is cut off"),
        (GOOD.replace('{"record": "end"}\n', ""), "no end record"),
        (GOOD.replace('"schema": 1', '"schema": 2') + GOOD, "schema 2 is newer"),
        (GOOD.replace("2.5", '"fast"') + GOOD, "not all numbers"),
        (GOOD.replace("2.5", "NaN") + GOOD, "not all numbers"),
        (OSU.removesuffix("0\n"), "cut off"),
        (OSU.replace("1.50", "1,50"), "no row of a known table"),
    ],
)
def test_damage_is_named_and_the_good_records_are_used(tmp_path, capsys, text, message):
    assert len(figures(save(tmp_path, text))) == 1
    assert message in capsys.readouterr().err


def test_an_empty_file_is_named(tmp_path, capsys):
    with pytest.raises(InputError, match="is empty"):
        load_results(save(tmp_path, ""))
    (tmp_path / "good.jsonl").write_text(GOOD)
    assert len(figures(tmp_path)) == 1
    assert "results: the file is empty" in capsys.readouterr().err


def write_osu_history(folder, latency):
    folder.mkdir()
    for launch in range(10):
        text = OSU.replace("1.50", f"{latency + launch / 100:.2f}")
        (folder / f"osu_latency.{launch}.out").write_text(text)
    return folder


def test_folders_of_osu_output_are_compared_unpaired(tmp_path):
    old, new = write_osu_history(tmp_path / "old", 5), write_osu_history(tmp_path / "new", 7)
    code, document, _ = compare(old, new)
    worst = document["points"][0]
    assert (code, worst["params"], worst["paired"]) == (1, {"size": 1024}, False)


def test_osu_history_is_a_baseline_for_the_twin_benchmark(tmp_path):
    STOCK.bench("tagmatch_latency", f"--size 1,1K -i 100 --json {tmp_path}/ours.jsonl")
    _, document, _ = compare(write_osu_history(tmp_path / "old", 5), tmp_path / "ours.jsonl")
    assert [point["verdict"] for point in document["points"]] == ["inconclusive"] * 2


def test_stored_results_of_format_1_open_whole(capsys):
    results = load_results(ROOT / "tests/data/format-1")
    assert list(results.variants) == ["list", "auto"]
    assert [len(launch.cases[0].histograms) for launch in results.launches] == [2, 2]
    assert capsys.readouterr().err == ""


def test_a_newer_folder_is_refused(tmp_path):
    write_synthetic(tmp_path / "a", {1: 1.0})
    (tmp_path / "study.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="format 2 is newer"):
        load_results(tmp_path)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2)
    | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.data())
def test_no_wrong_type_in_a_record_crashes_a_comparison(data):
    records = [json.loads(line) for line in GOOD.splitlines()]
    records[0] |= {"environment": {}, "warnings": [], "launch": {}, "settings": {}}
    target = data.draw(st.sampled_from([*records, records[1]["metrics"]["latency_us"]]))
    target[data.draw(st.sampled_from(sorted(target)))] = data.draw(JSON)
    text = "\n".join(map(json.dumps, records)) + "\n" + GOOD
    launches = read_log(text, "fuzz", lambda _: None)
    assert compare_sides([("a", launches), ("b", launches)], 0.05)[0].status == 3


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.integers(0, len(OSU)), st.text(max_size=8))
def test_no_insertion_crashes_the_osu_reader(at, text):
    launches = read_log(OSU[:at] + text + OSU[at:], "fuzz", lambda _: None)
    assert len(launches) <= 1
