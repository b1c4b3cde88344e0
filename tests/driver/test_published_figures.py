"""The studies and scripts behind docs/results.md."""

import re
import shlex

import pytest

from driving import matchbench, write_script, write_synthetic
from matchbench.files import list_bundled
from measuring.__main__ import make_parser
from measuring.common import MeasurementError
from measuring.table import print_figures
from support import ROOT

STUDIES = {path.stem: path for path in sorted(ROOT.glob("studies/results/*.toml"))}
RESULTS = (ROOT / "docs/results.md").read_text()
# The parameters that name outside programs. A dry run only looks for those.
PROGRAM_PARAMETERS = {
    "instructions": "program",
    "instructions-ucx": "program",
    "remedies": "traced",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_every_study_of_the_results_can_be_planned(tmp_path, name):
    words = ["run", STUDIES[name], "--out", tmp_path / "out", "--dry-run"]
    if name in PROGRAM_PARAMETERS:
        words += ["--set", f"{PROGRAM_PARAMETERS[name]}={write_script(tmp_path / 'program', '')}"]
    if name == "finepoints-native":
        words += ["--mpicc", "mpicc.mpich"]
    result = matchbench(*words)
    assert result.code == 0, result.err
    assert any(not line.startswith("#") for line in result.out.splitlines())


def test_the_results_name_every_study_of_theirs_and_no_other():
    assert STUDIES.keys() <= set(re.findall(r"`([\w-]+)`", RESULTS))
    measured = set(re.findall(r"`([\w-]+)`, \d+ launches", RESULTS))
    assert measured and measured <= STUDIES.keys() | list_bundled().keys()


def test_the_results_give_only_commands_that_scripts_measure_takes():
    commands = re.findall(r"scripts/measure ([^`\n#]+)", RESULTS)
    sections = {command.split()[0] for command in commands}
    assert sections == set(re.search(r"\{(.*?)\}", make_parser().format_usage())[1].split(","))
    for command in commands:
        make_parser().parse_args(shlex.split(command))  # which exits if it refuses them


def tabulate(capsys, folder, *over):
    """The cells of each row, by its label."""
    print_figures(folder, ["latency_us"], list(over))
    rows = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines()[2:]]
    return {label.strip(): [cell.strip() for cell in cells] for label, *cells in rows}


def test_the_table_pairs_variants_and_params(tmp_path, capsys):
    write_synthetic(tmp_path / "a", {8: 1, 16: 5}, noise=0, params={"engine": "list"})
    write_synthetic(tmp_path / "b", {8: 4, 16: 10}, noise=0, params={"engine": "auto"})
    label = "benchmark=synthetic size={} figure=latency_us variant={}".format
    rows = tabulate(capsys, tmp_path, "variant=a")
    assert rows[label(8, "a")] == ["20", "1 (synthetic)", "", ""]
    assert rows[label(8, "b")][2:] == ["4.000 (4.000 to 4.000)", "0.2500 (0.2500 to 0.2500)"]
    assert tabulate(capsys, tmp_path, "size=8")[label(16, "b")][2] == "2.500 (2.500 to 2.500)"


def test_the_table_gives_no_interval_from_five_launches(tmp_path, capsys):
    write_synthetic(tmp_path / "a", {8: 1, 16: 2}, launches=5)
    assert any(
        "too few launches" in row[2] for row in tabulate(capsys, tmp_path, "size=8").values()
    )


@pytest.mark.parametrize(
    ("values", "over", "cause"),
    [({8: 1}, "variant=typo", "has variant=typo"), ({8: 1, 16: None}, "variant=a", "planted")],
)
def test_the_table_refuses_an_unknown_baseline_and_a_failed_launch(tmp_path, values, over, cause):
    write_synthetic(tmp_path / "a", values)
    with pytest.raises(MeasurementError, match=cause):
        print_figures(tmp_path, ["latency_us"], [over])
