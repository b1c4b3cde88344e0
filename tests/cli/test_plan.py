"""What the halo benchmarks answer without mpirun."""

import csv
import json

import pytest

from support import ROOT, alone, assert_refused

HALOS = ["halo_lowcost", "halo_realworld"]
with (ROOT / "tests/data/halo-counts.csv").open() as table:
    PAPER_ROWS = list(csv.DictReader(table))


@pytest.mark.parametrize("program", HALOS)
def test_plan_matches_the_papers_table(program):
    assert len(PAPER_ROWS) == 54
    for row in PAPER_ROWS:
        arguments = f"--plan --json - --stencil {row['stencil']} --threads {row['threads']}"
        first, case, last = alone(program, arguments).records
        assert (first["record"], last) == ("run", {"record": "end", "status": "ok"})
        assert not case["verified"] and not case["metrics"]
        for key in ("messages", "receiver_threads", "sender_threads"):
            assert case["facts"][key] == int(row[key])
            assert sum(face[key] for face in case["facts"]["faces"]) == int(row[key])
        assert [message["tag"] for message in case["plan"]] == list(range(int(row["messages"])))


def test_plan_shows_faces_and_messages_to_people():
    rows = [
        line.split()
        for line in alone("halo_lowcost", "--plan --stencil 9 --threads 4x4").out.splitlines()
    ]
    assert ["corner", "0", "20", "4", "4"] in rows
    assert ["edge", "1", "24", "8", "16"] in rows
    assert ["43", "+1,+1", "19", "11"] in rows


def test_a_2d_shape_is_valid_with_a_3d_stencil():
    flat, thin = alone("halo_lowcost", "--plan --json - --threads 4x4,4x4x1").cases
    assert flat["facts"] == thin["facts"]
    assert flat["facts"]["receiver_threads"] == 16


@pytest.mark.parametrize("program", HALOS)
def test_help_version_and_description_agree(program):
    description = json.loads(alone(program, "--describe").out)
    text = alone(program, "--help").out
    assert description["version"] in alone(program, "--version").out
    for entry in description["options"] + description["metrics"]:
        assert entry["name"] in text
    has_order = any(option["name"] == "order" for option in description["options"])
    assert has_order == (program == "halo_lowcost")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--stencil 9 --threads 2x2x2", "3D"),
        ("--stencil 6", "5, 7, 9, 27"),
        ("--threads 4x0x4", "side of zero"),
        ("--trials 0", "--trials: 0 is not from 1"),
        ("--size -8", "negative"),
        ("--size 2G", "2147483647"),
        ("--warmup 99999999999999999999999", "too large"),
        ("--stencl 27", "did you mean --stencil"),
        ("--plan --json /nonexistent/r.jsonl", "cannot write"),
        (
            "--size "
            + ",".join(map(str, range(400)))
            + " --bins "
            + ",".join(map(str, range(1, 400))),
            "limit",
        ),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    assert_refused(alone("halo_lowcost", arguments), "halo_lowcost", 2, cause)


def test_json_is_appended_even_after_a_cut_off_line(tmp_path):
    path = tmp_path / "results.jsonl"
    path.write_text('{"record":"ca')
    for _ in range(2):
        assert alone("halo_lowcost", f"--plan --json {path}").code == 0
    kept, *lines = path.read_text().splitlines()
    assert kept == '{"record":"ca'
    assert [json.loads(line)["record"] for line in lines] == ["run", "case", "end"] * 2


def test_a_full_disk_is_a_failure():
    assert_refused(alone("halo_lowcost", "--plan --json /dev/full"), "halo_lowcost", 1, "No space")
