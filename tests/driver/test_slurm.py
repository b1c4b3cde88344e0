"""Debian's Slurm on this machine, started and stopped here, running real jobs."""

import json
import os
import shlex
import socket
import subprocess
import tempfile
import time
from pathlib import Path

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
from support import BUILD, run

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("slurm")]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="the test's slurmd runs as root")
CONFIGURATION = """ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket={home}/munge.sock
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/ctld.pid
SlurmdPidFile={home}/d.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SchedulerParameters=batch_sched_delay=0
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=p Nodes=ALL Default=YES
"""
TWO_VARIANTS = '[[variant]]\nname = "a"\nenv.UCX_TM_THRESH = 9\n[[variant]]\nname = "b"\n'


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(command, env, expected):
    deadline = time.monotonic() + 60
    while run(command, env).out.strip() != expected:
        assert time.monotonic() < deadline
        time.sleep(0.3)


@pytest.fixture(scope="module")
def slurm():
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o755)
        host, ports = socket.gethostname().split(".")[0], [find_free_port(), find_free_port()]
        (home / "slurm.conf").write_text(CONFIGURATION.format(home=home, host=host, ports=ports))
        env = {"SLURM_CONF": str(home / "slurm.conf"), "PATH": f"{os.environ['PATH']}:/usr/sbin"}
        assert run(["mungekey", "-c", "-k", home / "munge.key"], env).code == 0
        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]
        munge = ["munged", "-F", f"--socket={home}/munge.sock", *files]
        daemons = []
        try:
            for command in (munge, ["slurmctld", "-D"], ["slurmd", "-D"]):
                daemons.append(subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL))
                time.sleep(0.5)
            wait_for(["sinfo", "-h", "-o", "%t"], env, "idle")
            yield env
        finally:
            run(["scancel", "--partition=p"], env)
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait(30)


def submit(study, out, env, *words):
    request = ["--nodes", 1, "--partition", "p", "--account", "a b'$(touch pwned)", "--time", 15]
    return matchbench("submit", study, "--out", out, *request, *words, env=env, cwd=study.parent)


@needs_root
@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_a_submitted_study_runs_its_variants_in_one_allocation(slurm, tmp_path, launcher):
    halo = '[[benchmark]]\nname = "halo_lowcost"\noptions.trials = 2\n'
    text = f"name = {json.dumps(HOSTILE)}\nlaunches = 2\n{TWO_VARIANTS}{QUICK_POINT}{halo}"
    out = tmp_path / HOSTILE.replace("/", "")
    result = submit(write_study(tmp_path, text), out, slurm, "--launcher", launcher, "--wait")
    assert result.code == 0, [result.err, *(log.read_text() for log in out.glob("logs/slurm*"))]
    runs = [first for first, _, _ in read_launches(out)]
    assert len(runs) == 8 and len({first["launch"]["job"] for first in runs} - {None}) == 1
    assert all(first["launch"]["turns"] for first in runs)
    assert sum("UCX_TM_THRESH" in first["environment"]["variables"] for first in runs) == 4
    assert "Nothing is proven worse" in result.out or "probably worse" in result.out
    assert result.out.endswith("/report.html\n")
    assert (out / "report.html").exists() and not list(tmp_path.rglob("pwned"))
    job = run(["scontrol", "show", "job", runs[0]["launch"]["job"]], slurm).out
    assert "Account=a b'$(touch pwned)" in job and "TimeLimit=00:15:00" in job


@needs_root
def test_an_mpi_without_mpirun_runs_under_srun(slurm, tmp_path):
    mpicc = write_script(tmp_path / "bin/mpicc", 'exec mpicc.openmpi "$@"')
    # An outside command needs nothing built, and identify_mpi shows that its ranks form one job.
    text = 'launches = 1\n[[command]]\nname = "ranks"\ncommand = ["printenv", "SLURM_NTASKS"]\n'
    study, out = write_study(tmp_path, text + "figure = '(\\d+)'\n"), tmp_path / "out"
    result = submit(study, out, slurm, "--mpicc", mpicc, "--wait")
    assert result.code == 0, [result.err, *(log.read_text() for log in out.glob("logs/slurm*"))]
    ((_, case, _),) = read_launches(out)
    assert case["metrics"]["figure_of_merit"]["samples"] == [2]


@needs_root
def test_a_submitted_explain_ends_with_its_answer(slurm, tmp_path):
    out = tmp_path / "out"
    study = write_study(tmp_path, f"launches = 1\n{TWO_VARIANTS}{QUICK_POINT}")
    assert submit(study, out, slurm, "--wait").code == 0
    result = matchbench("submit", "explain", "--out", out, "--nodes", 1, "--wait", env=slurm)
    assert result.code == 0 and "There is no loss to search for" in result.out, result.err


@needs_root
def test_a_hung_job_that_the_scheduler_ends_is_explained(slurm, tmp_path):
    words = [*DRIVER, "profile", "--pmpi", "--out", tmp_path / "out", "--"]
    words += launch("stuck", "ci", 2, "sends")
    request = [
        "--parsable",
        "--exclusive",
        "--chdir",
        tmp_path,
        "--wrap",
        shlex.join(map(str, words)),
    ]
    job = run(["sbatch", *request], slurm | DRIVER_ENV).out.strip()
    wait_until(lambda: len(list(tmp_path.glob("out/ranks/*.marks"))) == 2)
    time.sleep(2)
    run(["scancel", job], slurm)
    wait_until(lambda: not run(["squeue", "-h"], slurm).out)
    finding = advise(tmp_path / "out")["findings"][0]
    assert (finding["cause"], finding["places"]) == ("cycle", [find_line("sends", "stuck")])


@needs_root
def test_an_salloc_shell_knows_its_cpus(slurm, tmp_path):
    halo = write_study(tmp_path, '[[benchmark]]\nname = "halo_lowcost"\n')
    words = ["run", halo, "--out", tmp_path / "out", "--launcher", "srun", "--dry-run"]
    result = run(["salloc", "--exclusive", "taskset", "-c", 0, *DRIVER, *words], slurm | DRIVER_ENV)
    assert "--cpus-per-task=1" in result.out and "--overcommit" not in result.out, result.err


@needs_root
def test_a_job_that_hits_its_time_limit_is_resumed(slurm, tmp_path):
    study, out = (
        write_study(tmp_path, f"launches = 2000\n{TWO_VARIANTS}{QUICK_POINT}"),
        tmp_path / "out",
    )
    job = submit(study, out, slurm).out.split()[-1]
    wait_for(["squeue", "-h", "-j", job, "-o", "%t"], slurm, "R")
    deadline = time.monotonic() + 120
    while len(list(out.glob("?/*.jsonl"))) < 4:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert run(["scontrol", "update", f"job={job}", "TimeLimit=-15"], slurm).code == 0
    wait_for(["squeue", "-h", "-t", "all", "-j", job, "-o", "%T"], slurm, "TIMEOUT")
    first = read_launches(out)
    launches = len(first) // 2 + 2
    assert first and submit(study, out, slurm, "--launches", launches, "--wait").code == 0
    every = read_launches(out)
    assert len(every) == 2 * launches and all(launch in every for launch in first)
    assert {case["status"] for _, case, _ in every} == {"ok"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["--time", "soon"], "--time"), (["--account", "a\ntouch pwned"], "#SBATCH")],
)
def test_a_request_that_sbatch_would_misread_is_refused(tmp_path, words, cause):
    result = submit(write_study(tmp_path, QUICK_POINT), tmp_path / "out", {}, "--dry-run", *words)
    assert result.code == 2 and cause in result.err and not result.out


@needs_root
@pytest.mark.parametrize("kept", ["ALL", "PATH,UCX_TLS"])
def test_a_profile_keeps_the_preload_that_srun_exports(slurm, tmp_path, kept):
    tool = BUILD / "mpich/tests/libother_tool.so"
    command = ["srun", "-n", 2, "--mpi=pmi2", f"--export={kept},LD_PRELOAD={tool}"]
    command += [BUILD / "mpich/tests/sampled", "collectives"]
    options = ["--out", tmp_path, "--mpicc", "mpicc.mpich"]
    result = matchbench("profile", *options, "--", *command, env=slurm)
    assert result.out == 2 * "the other tool saw 0 receives\n", result.err
    assert "2 processes ran" in result.err
