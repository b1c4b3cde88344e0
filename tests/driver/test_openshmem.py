"""OpenSHMEM under the driver. Debian's really does crash at exit, so no crash here is planted."""

import json
import shlex

import pytest

from driving import compare, make_case, matchbench, read_launches, write_study
from matchbench.reading.folders import load_results
from matchbench.reading.launches import group_points
from matchbench.reporting.charts import list_charts
from matchbench.stacks import openshmem
from matchbench.stacks.stack import StackRequest, resolve_stack
from support import clean_environment

OPTIONS = 'options = { op = "put", size = 64, threads = 2, iterations = 20, trials = 2 }\n'
SHMEM = f'[[benchmark]]\nname = "shmem_latency"\n{OPTIONS}'
RMA = f'[[benchmark]]\nname = "rma_latency"\n{OPTIONS}'
OPEN_MPI = '[[variant]]\nname = "a"\nmpicc = "mpicc.openmpi"\n'
MPICH = '[[variant]]\nname = "b"\nmpicc = "mpicc.mpich"\n'


def run_study(tmp_path, text, *words, env=None):
    study = write_study(tmp_path, "launches = 1\ntimeout = 60\n" + text)
    return matchbench("run", study, "--out", tmp_path / "out", *words, env=env)


@pytest.mark.parametrize(
    ("launcher", "starts", "setting"),
    [
        ("mpirun", ["oshrun", "mpirun.openmpi"], "--mca memory ^patcher"),
        ("srun", ["srun", "srun"], "--export=ALL,OMPI_MCA_memory=^patcher"),
    ],
)
def test_only_openshmem_points_get_oshrun_and_the_remedy(tmp_path, launcher, starts, setting):
    result = run_study(tmp_path, OPEN_MPI + SHMEM + RMA, "--dry-run", "--launcher", launcher)
    shmem, rma = (shlex.split(line) for line in result.out.splitlines() if line[0] != "#")
    assert shmem[0].endswith(starts[0]) and rma[0].endswith(starts[1])
    assert setting in " ".join(shmem) and "patcher" not in " ".join(rma)


def test_the_shells_openshmem_variables_are_forwarded(tmp_path):
    env = {"SHMEM_SYMMETRIC_SIZE": "64M", "SMA_SYMMETRIC_SIZE": "64M"}
    result = run_study(tmp_path, OPEN_MPI + RMA, "--dry-run", env=env)
    assert all(f"-x {name}" in result.out for name in env)


def test_the_default_peers_fit_the_ranks(tmp_path):
    halo = '[[benchmark]]\nname = "rma_msgrate"\nranks = 3\noptions.pattern = "halo"\n'
    assert "--peers=2" in run_study(tmp_path, OPEN_MPI + halo, "--dry-run").out


@pytest.mark.slow
def test_a_stack_without_openshmem_runs_the_rest_beside_one_that_has_it(tmp_path):
    result = run_study(tmp_path, OPEN_MPI + MPICH + SHMEM + RMA)
    assert result.code == 0 and "3 of 4 launches succeeded; 1 are unsupported" in result.out
    runs, cases, _ = zip(*read_launches(tmp_path / "out"), strict=True)
    assert [case["status"] for case in cases] == ["ok", "ok", "unsupported", "ok"]
    assert "no OpenSHMEM was found with MPICH" in cases[2]["reason"]
    settings = [run["environment"]["variables"].get("OMPI_MCA_memory") for run in runs[:2]]
    assert settings == ["^patcher", None] and "shut-down" not in result.out
    _, document, _ = compare(tmp_path / "out")
    (row,) = (row for row in document["points"] if row["benchmark"] == "shmem_latency")
    assert row["verdict"] == "broken" and row["notes"][0].startswith("B: unsupported")


def test_a_study_with_nothing_but_openshmem_is_unsupported_and_a_typo_is_not(tmp_path):
    assert run_study(tmp_path, MPICH + SHMEM).code == 77
    typo = run_study(tmp_path, MPICH + SHMEM.replace("latency", "latncy"))
    assert typo.code == 2 and "did you mean 'shmem_latency'" in typo.err


@pytest.mark.slow
def test_the_users_setting_wins_and_the_crash_that_follows_costs_no_result(tmp_path):
    result = run_study(tmp_path, 'env.OMPI_MCA_memory = "patcher"\n' + OPEN_MPI + SHMEM)
    assert result.code == 0 and "your own setting of 'memory' is kept" in result.err
    ((run, case, _),) = read_launches(tmp_path / "out")
    assert run["environment"]["variables"]["OMPI_MCA_memory"] == "patcher"
    assert case["verified"] and case["metrics"]["latency_us"]["samples"]
    page = (tmp_path / "out/report.html").read_text()
    assert "Trouble at shut-down" in page and "failed in" not in page
    assert all("crashed in its own shut-down" in text for text in (page, result.out))
    assert list(tmp_path.glob("out/logs/a/*.log"))
    (row,) = compare(tmp_path / "out", tmp_path / "out")[1]["points"]
    assert row["median_a"] > 0 and "A: shut-down failed after 1 of 1 measurements" in row["notes"]


@pytest.mark.parametrize(
    ("words", "in_file", "own"),
    [
        ("--mca memory patcher", "", True),
        ("--export=ALL,OMPI_MCA_memory=patcher", "", True),
        ("--tune tuned", "", True),
        ("", "memory = patcher\n", True),
        ("--mca memory_base_verbose 1", "# memory = patcher\n", False),
    ],
)
def test_a_setting_is_seen_wherever_the_user_put_it(tmp_path, monkeypatch, words, in_file, own):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tuned").write_text("-mca memory patcher\n")
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi/mca-params.conf").write_text(in_file)
    monkeypatch.setattr("os.environ", clean_environment() | {"HOME": str(tmp_path)})
    stack = resolve_stack(StackRequest(mpicc="mpicc.openmpi"))
    assert openshmem.has_own_setting(stack, words.split()) == own


@pytest.mark.slow
def test_doctor_tries_openshmem():
    found = matchbench("doctor", "--mpicc", "mpicc.openmpi").out
    assert "SHMEM_THREAD_MULTIPLE" in found
    assert "crashes in shmem_finalize without --mca memory ^patcher" in found
    absent = matchbench("doctor", "--mpicc", "mpicc.mpich")
    assert absent.code == 0 and "has none; it comes with an Open MPI" in absent.out


def write_launch(path, benchmark, cases, after=""):
    records = [{"record": "run", "schema": 1, "benchmark": benchmark}, *cases, {"record": "end"}]
    path.write_text("".join(json.dumps(record) + "\n" for record in records) + after)


def test_a_job_log_tells_a_crash_at_exit_from_a_failed_measurement(tmp_path):
    said = "shmem_bw: OpenSHMEM crashed in its own shut-down\n"
    write_launch(tmp_path / "kept.out", "shmem_bw", [make_case({"size": 1}, 1.0)], said)
    write_launch(tmp_path / "lost.out", "shmem_bw", [make_case({"size": 2}, None)], said)
    troubles = [launch.shutdown_trouble for launch in load_results(tmp_path).launches]
    assert troubles == [said.strip(), ""]


def test_openshmem_and_rma_share_every_figure_under_their_own_names(tmp_path):
    grid = [
        {"op": op, "size": size, "threads": threads}
        for op in ("put", "get")
        for size in (16, 64)
        for threads in (1, 4, 16)
    ]
    for name, usage, threading in [
        ("shmem_latency", {"sync": "quiet", "contexts": "shared"}, "multiple"),
        ("shmem_latency", {"sync": "quiet", "contexts": "per-thread"}, "multiple"),
        ("rma_latency", {"sync": "lock-all", "contexts": "shared"}, "serialized"),
    ]:
        cases = [make_case(p | usage, 1.0) | {"facts": {"threading": threading}} for p in grid]
        write_launch(tmp_path / f"{name}{usage.get('contexts')}", name, cases)
    by_threads, by_size = list_charts({"": group_points(load_results(tmp_path).launches)}, [])
    assert (len(by_threads), len(by_size)) == (4, 6)
    assert by_threads[0].title == "latency_us against threads\nop=put size=16"
    for chart in by_threads + by_size:
        assert set(chart.lines) == {
            "OpenSHMEM, quiet, shared context",
            "OpenSHMEM, quiet, per-thread contexts",
            "MPI RMA, lock-all, shared window, serialized",
        }
    assert "serialized" in matchbench("export", tmp_path, "--csv", "-").out
