"""Studies that fit themselves to the MPI: to its posted queue, and to the calls that it has."""

import json

import pytest

from driving import matchbench, read_launches

ONE_SHAPE = ["--quick", "--launches", 1, "--only", "stencil=9 threads=2x2"]


def list_comms(folder):
    return {(run["benchmark"], case["params"]["comm"]) for run, case, _ in read_launches(folder)}


@pytest.mark.slow
def test_stock_open_mpi_is_emulated_by_a_communicator_for_each_neighbour(tmp_path):
    result = matchbench("run", "halo-realworld", *ONE_SHAPE, "--out", tmp_path)
    assert result.code == 0, result.err
    assert list_comms(tmp_path) == {("halo_lowcost", "per-neighbour"), ("halo_realworld", "shared")}
    answer = " ".join(result.out.split())
    assert "halo_lowcost predicts halo_realworld's entries examined" in answer
    assert "per-peer-list" in answer and "runs with --comm per-neighbour" in answer

    resumed = matchbench("run", "halo-realworld", *ONE_SHAPE, "--launches", 2, "--out", tmp_path)
    assert "4 of 4 launches" in resumed.out and "as in the earlier launches" in resumed.err


def test_the_papers_single_list_keeps_the_papers_emulation(tmp_path):
    result = matchbench("run", "halo", *ONE_SHAPE, "--set", "engine=list", "--out", tmp_path)
    assert "per-communicator-list" in result.err
    assert list_comms(tmp_path) == {("halo_lowcost", "shared")}


@pytest.mark.exclusive
def test_without_a_probe_the_fingerprint_decides(tmp_path):
    (tmp_path / "study.toml").write_text("""launches = 1
[[benchmark]]
name = "halo_lowcost"
by_structure = { per-peer-list = { comm = "per-neighbour" } }
""")
    result = matchbench("run", tmp_path / "study.toml", "--out", tmp_path / "out")
    # On a busy machine the timing may settle nothing, and the study must then say that.
    structure = json.loads((tmp_path / "out/study.json").read_text())["structure"]
    comm = {"per-peer-list": "per-neighbour", "unknown": "shared"}[structure]
    assert f"the posted queue is {structure}" in result.err
    assert list_comms(tmp_path / "out") == {("halo_lowcost", comm)}


def test_a_structure_that_does_not_exist_is_refused(tmp_path):
    study = tmp_path / "study.toml"
    study.write_text('[[benchmark]]\nname = "halo_lowcost"\nby_structure.per-peer.size = 1\n')
    result = matchbench("run", study, "--out", tmp_path / "out")
    assert result.code == 2 and "per-peer-list" in result.err


@pytest.mark.slow
def test_the_hints_study_leaves_its_session_out_where_the_mpi_has_none(tmp_path):
    only = ["--only", "collective_latency"]
    result = matchbench("run", "hints", "--quick", "--launches", 1, *only, "--out", tmp_path)
    assert "5 of 5 launches succeeded" in result.out, result.err
    assert "leaving out variant 'hash-session' (--session-hints needs the sessions" in result.err
