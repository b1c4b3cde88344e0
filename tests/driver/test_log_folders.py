"""Folders of logs as sites keep them: packed, oddly named, in trees, and beside other files."""

import bz2
import gzip
import lzma
import os
import random
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from driving import compare, matchbench, unpack
from matchbench.reading.folders import load_results
from matchbench.reading.log_files import CHUNK_BYTES
from support import ROOT

LOGS = ROOT / "tests/data/logs"
TITLE = "# OSU MPI Latency Test v5.8\n# Size          Latency (us)\n"


def write_runs(folder, latency, count=8, name="run{}.out"):
    for number in range(count):
        path = folder / name.format(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{TITLE}8 {latency + number / 100:.2f}\n")
    return folder


def list_verdicts(document):
    return {point["params"].get("subfolder"): point["verdict"] for point in document["points"]}


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    return unpack(LOGS / "ordinary.tar.gz", tmp_path_factory.mktemp("ordinary"))


@pytest.mark.parametrize(
    ("name", "code", "verdicts"),
    [
        ("gzip-logs", 1, {"regression": 2, "equivalent": 2}),
        ("ibarrier-bare-heading", 1, {"regression": 1, "equivalent": 2}),
        ("imb-mt-no-end-line", 0, {"equivalent": 2}),
        ("log-named-csv", 1, {"regression": 2, "equivalent": 2}),
        ("reduction-datatype", 3, {"missing": 4}),
        ("reframe-output-tree", 0, {"equivalent": 2}),
        ("subfolders-pooled", 1, {"regression": 2, "equivalent": 4}),
        ("tail-heading-short-rows", 1, {"regression": 2}),
        ("zero-gated-column", 1, {"regression": 2}),
    ],
)
def test_each_ordinary_folder_gets_its_verdict(ordinary, name, code, verdicts):
    status, document, _ = compare(ordinary / name / "A", ordinary / name / "B")
    assert (status, Counter(point["verdict"] for point in document["points"])) == (code, verdicts)
    assert not document["unread"]


@pytest.mark.parametrize(("ending", "packer"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_a_packed_log_is_read_and_a_damaged_one_blocks_a_pass(tmp_path, ending, packer):
    a, b = write_runs(tmp_path / "a", 20), write_runs(tmp_path / "b", 20)
    packed = packer.compress(f"{TITLE}8 20.00\n".encode("utf-16"))
    (b / f"late.out.{ending}").write_bytes(packed)
    assert (compare(a, b)[0], len(load_results(b).launches)) == (0, 9)
    (b / f"late.out.{ending}").write_bytes(packed[:-9])
    status, document, _ = compare(a, b)
    assert status == 3 and "cannot be read" in document["unread"][0]


@pytest.mark.parametrize("name", ["more.tar.gz", "more.zip", "run9.out.zst"])
def test_an_archive_blocks_a_pass(tmp_path, name):
    a, b = write_runs(tmp_path / "a", 20), write_runs(tmp_path / "b", 20)
    (b / name).write_bytes(b"packed")
    status, document, _ = compare(a, b)
    assert status == 3 and "unpack it" in document["unread"][0]


def test_documents_are_passed_over_unless_they_are_named_like_logs(tmp_path):
    a, b = (write_runs(tmp_path / side, 20, name="run{}.csv") for side in "ab")
    (b / "job.sbatch").write_text("# OSU MPI Latency Test\nsrun osu_latency\n")
    matchbench("export", b, "--csv", b / "all.csv")
    matchbench("compare", a, b, "--junit", b / "junit.xml")
    status, _, err = compare(a, b)
    assert status == 0 and "job.sbatch" not in err and "junit.xml" not in err
    for text in ("", TITLE, "exited on signal 11"):
        (b / "other.csv").write_text(text)
        assert compare(a, b)[0] == 3


@pytest.mark.parametrize(
    ("a", "b", "verdicts"),
    [
        ({"n2": 20, "n4": 40}, {"n2": 40, "n4": 20}, {"n2": "regression", "n4": "improvement"}),
        (
            {"run1": 20, "run2": 40},
            {"run1": 40, "run2": 40},
            {"run1": "regression", "run2": "equivalent"},
        ),
        (
            {"v4/n2": 20, "v4/n4": 40},
            {"v5/n2": 40, "v5/n4": 40},
            {"n2": "regression", "n4": "equivalent"},
        ),
        ({"": 20, "n4": 40}, {"": 40, "n4": 40}, {".": "regression", "n4": "equivalent"}),
        ({"x": 20}, {"x": 40, "y": 40}, {None: "regression", "y": "missing"}),
        ({"nodes-64": 40}, {"nodes-02": 20}, {"nodes-64": "missing", "nodes-02": "missing"}),
        (
            {"n2": 20, "n4": 20},
            {"n2": 20, "n8": 20},
            {"n2": "equivalent", "n4": "missing", "n8": "missing"},
        ),
        ({"old": 20}, {"new": 40}, {None: "regression"}),
    ],
)
def test_only_like_subfolders_are_compared(tmp_path, a, b, verdicts):
    for side, latencies in (("a", a), ("b", b)):
        for name, latency in latencies.items():
            write_runs(tmp_path / side / name, latency)
    assert list_verdicts(compare(tmp_path / "a", tmp_path / "b")[1]) == verdicts


@pytest.mark.parametrize(
    ("name", "code"),
    [("run{}", 0), ("2026-03-1{}", 0), ("471100{}", 0), ("nodes-{}", 3), ("{}", 3)],
)
def test_folders_of_one_launch_are_pooled_only_if_named_as_repeats(tmp_path, name, code):
    sides = (write_runs(tmp_path / side, 20, name=f"{name}/job.out") for side in "ab")
    assert compare(*sides)[0] == code


@pytest.mark.parametrize("log", ["smb/run.out", "fresh/imb-groups.out", "fresh/osu-threads.out"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_results_are_found_after_a_long_preamble(tmp_path, log, encoding):
    preamble = "a warning that is repeated at length\n" * (CHUNK_BYTES // 32)
    (tmp_path / "job.out").write_text(preamble + (LOGS / log).read_text(), encoding=encoding)
    found, wanted = (load_results(path).launches for path in (tmp_path, LOGS / log))
    assert [launch.cases for launch in found] == [launch.cases for launch in wanted]


def test_a_core_file_that_quotes_a_title_is_not_read_as_a_log(tmp_path):
    a, b = write_runs(tmp_path / "a", 20), write_runs(tmp_path / "b", 20)
    (b / "core.77").write_bytes(TITLE.encode() + bytes(2 * CHUNK_BYTES))
    status, document, _ = compare(a, b)
    assert status == 3 and "binary or damaged" in document["unread"][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece", [bytes(CHUNK_BYTES), random.Random(1).randbytes(CHUNK_BYTES)], ids=["zeros", "noise"]
)
def test_a_huge_file_that_is_no_log_is_never_loaded(tmp_path, piece):
    with (tmp_path / "core").open("wb") as file:
        file.writelines([piece] * 300)
    words = [sys.executable, "-m", "matchbench", "export", tmp_path / "core", "--csv", "-"]
    env = os.environ | {"PYTHONPATH": str(ROOT / "driver")}
    result = subprocess.run(
        ["prlimit", f"--data={250 << 20}", *words],
        env=env | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    shutil.rmtree(tmp_path)
    assert result.returncode == 2 and "holds no matchbench records" in result.stderr, result.stderr
