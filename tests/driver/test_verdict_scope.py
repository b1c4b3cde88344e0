"""What a verdict must cover: every point, metric and launch. And no error may look like one."""

import json

import pytest

from driving import DRIVER, DRIVER_ENV, compare, matchbench, write_synthetic
from matchbench.analysis import comparison
from support import run

BASE = {1: 10.0, 2: 20.0}


def edit_cases(folder, change):
    for path in folder.iterdir():
        records = [json.loads(line) for line in path.read_text().splitlines()]
        for case in records[1:-1]:
            change(case)
        path.write_text("".join(json.dumps(record) + "\n" for record in records))


def test_a_gated_metric_that_only_the_new_side_lacks_is_broken(tmp_path):
    a, b = (write_synthetic(tmp_path / side, BASE) for side in "ab")
    edit_cases(a, lambda case: case["metrics"].update(rate=case["metrics"]["latency_us"]))
    code, document, _ = compare(a, b)
    first = document["points"][0]
    assert (code, first["verdict"], first["metric"]) == (1, "broken", "rate")
    assert compare(b, a)[0] == 0


@pytest.mark.parametrize(("after", "code"), [(40.0, 0), (44.0, 1)])
def test_a_change_below_a_metrics_floor_does_not_matter(tmp_path, after, code):
    for side, value in (("a", 10.0), ("b", after)):
        folder = write_synthetic(tmp_path / side, {1: value})
        edit_cases(folder, lambda case: case["metrics"]["latency_us"].update(floor=32))
    assert compare(tmp_path)[0] == code


@pytest.mark.parametrize(("in_a", "in_b", "code"), [(8, 8, 0), (2, 3, 0), (1, 4, 3), (1, 8, 1)])
def test_a_rare_crash_at_shut_down_under_a_does_not_excuse_many_under_b(tmp_path, in_a, in_b, code):
    for side, count in (("a", in_a), ("b", in_b)):
        for path in list(write_synthetic(tmp_path / side, BASE, 8).iterdir())[:count]:
            with path.open("a") as file:
                file.write('{"record": "shutdown", "reason": "planted"}\n')
    assert compare(tmp_path)[0] == code


@pytest.mark.parametrize(
    ("trials", "sizes", "stalled"),
    [
        ([1] * 15 + [14], [7], [7]),
        ([1] * 10 + [2.8] * 6, range(20), [None]),
        ([1] * 15 + [1.6], range(20), []),
    ],
    ids=["at-one-size", "often-and-briefly", "within-the-tolerance"],
)
def test_stalls_are_judged_by_the_time_that_they_cost(tmp_path, trials, sizes, stalled):
    def repeat(case, factors):
        metric = case["metrics"]["latency_us"]
        metric["samples"] = [metric["samples"][0] * factor for factor in factors]

    a, b = (write_synthetic(tmp_path / side, dict.fromkeys(range(20), 1.0)) for side in "ab")
    edit_cases(a, lambda case: repeat(case, [1] * 16))
    edit_cases(
        b, lambda case: repeat(case, trials if case["params"]["size"] in sizes else [1] * 16)
    )
    code, document, _ = compare(tmp_path)
    alarms = [row for row in document["points"] if row["verdict"] == "regression"]
    assert (code, [row["params"].get("size") for row in alarms]) == (int(bool(stalled)), stalled)
    assert all(row["metric"] == "stall_factor" for row in alarms)


def test_only_judges_the_points_that_it_selects(tmp_path):
    write_synthetic(tmp_path / "a", BASE)
    write_synthetic(tmp_path / "b", BASE | {2: 40.0})
    assert [compare(tmp_path, "--only", f"size={size}")[0] for size in (1, 2)] == [0, 1]
    refused = matchbench("compare", tmp_path, "--only", "size=3")
    assert refused.code == 2 and "matches none of the 2 points" in refused.err


def test_a_launch_far_from_its_fellows_is_named_with_its_file_and_hosts(tmp_path):
    hosts = {"hosts": ["n1", "n7"]}
    a, b = (write_synthetic(tmp_path / side, BASE, environment=hosts) for side in "ab")
    assert compare(a, b)[1]["outliers"] == []
    far = write_synthetic(tmp_path / "far/b", {1: 30.0, 2: 20.0}, 1, environment=hosts)
    (far / "0.jsonl").replace(b / "0.jsonl")
    (outlier,) = compare(a, b)[1]["outliers"]
    assert (
        outlier.startswith(f"{b}/0.jsonl")
        and "on n1, n7: synthetic latency_us, 1 B is 3 times" in outlier
    )


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_a_terminal_that_is_not_utf_8_gets_the_verdict(tmp_path, encoding):
    for side in "ab":
        write_synthetic(tmp_path / side, BASE, benchmark="遅延")
    env = DRIVER_ENV | {"PYTHONIOENCODING": encoding}
    result = run([*DRIVER, "compare", tmp_path], env)
    assert (result.code, result.err) == (0, "") and "no regression" in result.out


def test_an_internal_error_is_no_verdict(tmp_path, monkeypatch):
    for side in "ab":
        write_synthetic(tmp_path / side, BASE)
    monkeypatch.setattr(comparison, "compare_sides", lambda *_: 1 / 0)
    result = matchbench("compare", tmp_path)
    assert result.code == 70 and "internal error, so there is no verdict" in result.err
