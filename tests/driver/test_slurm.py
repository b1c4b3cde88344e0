"""Real jobs under a real Slurm, on one node with two CPUs."""

import json
import shlex
import time

import pytest

from driving import (
    DRIVER,
    DRIVER_ENV,
    HOSTILE,
    QUICK_POINT,
    matchbench,
    read_launches,
    wait_until,
    write_script,
    write_study,
)
from profiling import advise, find_line, launch
from support import BUILD

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]
ONE_NODE = ["--nodes", 1, "--partition", "login"]
TWO_VARIANTS = '[[variant]]\nname = "a"\nenv.UCX_TM_THRESH = 9\n[[variant]]\nname = "b"\n'


def submit(study, out, cluster, *words):
    request = [*ONE_NODE, "--account", "a b'$(touch pwned)", "--time", 15]
    return cluster.matchbench("submit", study, "--out", out, *request, *words, cwd=study.parent)


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_a_submitted_study_runs_its_variants_in_one_allocation(cluster, tmp_path, launcher):
    halo = '[[benchmark]]\nname = "halo_lowcost"\noptions.trials = 2\n'
    text = f"name = {json.dumps(HOSTILE)}\nlaunches = 2\n{TWO_VARIANTS}{QUICK_POINT}{halo}"
    out = tmp_path / HOSTILE.replace("/", "")
    result = submit(write_study(tmp_path, text), out, cluster, "--launcher", launcher, "--wait")
    assert result.code == 0, [result.err, *(log.read_text() for log in out.glob("logs/slurm*"))]
    runs = [first for first, _, _ in read_launches(out)]
    assert len(runs) == 8 and len({first["launch"]["job"] for first in runs} - {None}) == 1
    assert all(first["launch"]["turns"] for first in runs)
    assert sum("UCX_TM_THRESH" in first["environment"]["variables"] for first in runs) == 4
    assert "Nothing is proven worse" in result.out or "probably worse" in result.out
    assert "/report.html\n" in result.out and "Verdict: " in result.out
    assert (out / "report.html").exists() and not list(tmp_path.rglob("pwned"))
    job = cluster.must("scontrol", "show", "job", runs[0]["launch"]["job"])
    assert "Account=a b'$(touch pwned)" in job and "TimeLimit=00:15:00" in job


def test_an_mpi_without_mpirun_runs_under_srun(cluster, tmp_path):
    mpicc = write_script(tmp_path / "bin/mpicc", 'exec mpicc.openmpi "$@"')
    # An outside command needs nothing built, and identify_mpi shows that its ranks form one job.
    text = 'launches = 1\n[[command]]\nname = "ranks"\ncommand = ["printenv", "SLURM_NTASKS"]\n'
    study, out = write_study(tmp_path, text + "figure = '(\\d+)'\n"), tmp_path / "out"
    result = submit(study, out, cluster, "--mpicc", mpicc, "--wait")
    assert result.code == 0, [result.err, *(log.read_text() for log in out.glob("logs/slurm*"))]
    ((_, case, _),) = read_launches(out)
    assert case["metrics"]["figure_of_merit"]["samples"] == [2]


def test_a_submitted_explain_ends_with_its_answer(cluster, tmp_path):
    out = tmp_path / "out"
    study = write_study(tmp_path, f"launches = 1\n{TWO_VARIANTS}{QUICK_POINT}")
    assert submit(study, out, cluster, "--wait").code == 0
    result = cluster.matchbench("submit", "explain", "--out", out, *ONE_NODE, "--wait")
    assert result.code == 0 and "There is no loss to search for" in result.out, result.err


def test_a_hung_job_that_the_scheduler_ends_is_explained(cluster, tmp_path):
    words = [*DRIVER, "profile", "--pmpi", "--out", tmp_path / "out", "--"]
    words += launch("stuck", "ci", 2, "sends")
    request = [
        "--parsable",
        "--exclusive",
        *ONE_NODE,
        "--chdir",
        tmp_path,
        "--wrap",
        shlex.join(map(str, words)),
    ]
    job = cluster.must("sbatch", *request, env=DRIVER_ENV)
    wait_until(lambda: len(list(tmp_path.glob("out/ranks/*.marks"))) == 2)
    time.sleep(2)
    cluster.must("scancel", job)
    cluster.wait_until_idle()
    finding = advise(tmp_path / "out")["findings"][0]
    assert (finding["cause"], finding["places"]) == ("cycle", [find_line("sends", "stuck")])


def test_an_salloc_shell_knows_its_cpus(cluster, tmp_path):
    halo = write_study(tmp_path, '[[benchmark]]\nname = "halo_lowcost"\n')
    words = ["run", halo, "--out", tmp_path / "out", "--launcher", "srun", "--dry-run"]
    result = cluster.run(
        "salloc", "--exclusive", *ONE_NODE, "taskset", "-c", 0, *DRIVER, *words, env=DRIVER_ENV
    )
    assert "--cpus-per-task=1" in result.out and "--overcommit" not in result.out, result.err


def test_a_job_that_hits_its_time_limit_is_resumed(cluster, tmp_path):
    study, out = (
        write_study(tmp_path, f"launches = 2000\n{TWO_VARIANTS}{QUICK_POINT}"),
        tmp_path / "out",
    )
    job = submit(study, out, cluster).out.split()[-1]
    wait_until(lambda: len(list(out.glob("?/*.jsonl"))) >= 4)
    cluster.must("scontrol", "update", f"job={job}", "TimeLimit=-15")
    cluster.wait_for("TIMEOUT", "squeue", "-h", "-t", "all", "-j", job, "-o", "%T")
    first = read_launches(out)
    launches = len(first) // 2 + 2
    assert first and submit(study, out, cluster, "--launches", launches, "--wait").code == 0
    every = read_launches(out)
    assert len(every) == 2 * launches and all(launch in every for launch in first)
    assert {case["status"] for _, case, _ in every} == {"ok"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["--time", "soon"], "--time"), (["--account", "a\ntouch pwned"], "#SBATCH")],
)
def test_a_request_that_sbatch_would_misread_is_refused(tmp_path, words, cause):
    result = matchbench(
        "submit", write_study(tmp_path, QUICK_POINT), "--out", tmp_path / "out", "--dry-run", *words
    )
    assert result.code == 2 and cause in result.err and not result.out


@pytest.mark.parametrize("kept", ["ALL", "PATH,UCX_TLS"])
def test_a_profile_keeps_the_preload_that_srun_exports(cluster, tmp_path, kept):
    tool = BUILD / "mpich/tests/libother_tool.so"
    command = ["srun", *ONE_NODE, "-n", 2, "--mpi=pmi2", f"--export={kept},LD_PRELOAD={tool}"]
    command += [BUILD / "mpich/tests/sampled", "collectives"]
    options = ["--out", tmp_path, "--mpicc", "mpicc.mpich"]
    result = cluster.matchbench("profile", *options, "--", *command)
    assert result.out == 2 * "the other tool saw 0 receives\n", result.err
    assert "2 processes ran" in result.err
