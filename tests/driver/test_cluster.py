"""The README's routines on four Slurm nodes, and what goes wrong on a real cluster."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from cluster import LOGIN
from driving import (
    DRIVER,
    DRIVER_ENV,
    QUICK_POINT,
    compare,
    read_launches,
    wait_until,
    write_script,
    write_study,
)
from profiling import advise, find_line
from support import BUILD, ROOT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]
needs_fuse = pytest.mark.skipif(not Path("/dev/fuse").exists(), reason="needs FUSE")
TWO_VARIANTS = '[[variant]]\nname = "a"\n[[variant]]\nname = "b"\n'
ON_ALL_NODES = """[[benchmark]]
name = "collective_latency"
ranks = 4
options = { op = "barrier", iterations = 2, skip = 0, timeout = 5 }
"""
ONCE = ["--quick", "--launches", 1, "--wait"]
SHORT = ["--budget", "20s"]
PLACEHOLDERS = {"ACCOUNT": "project", "PARTITION": "batch"}


def read_routine(start):
    """The README's command that starts so, without its first word, for this cluster."""
    (line, *_) = re.findall(rf"^matchbench ({start}.*)", (ROOT / "README.md").read_text(), re.M)
    line = re.sub(r"/opt/\w+/bin/mpicc", shutil.which("mpicc.openmpi"), line)
    return [PLACEHOLDERS.get(word, word) for word in shlex.split(line, comments=True)]


def read_job_output(out):
    return "".join(log.read_text() for log in out.glob("logs/slurm*"))


def list_host_pairs(out):
    return {tuple(first["environment"]["hosts"]) for first, _, _ in read_launches(out)}


def in_allocation(cluster, nodes, *words, env=None, **options):
    """From the login host, as a user's salloc shell is."""
    command = ["salloc", "--exclusive", f"--nodes={nodes}", *DRIVER, *words]
    return cluster.run(*command, env=DRIVER_ENV | (env or {}), **options)


@pytest.mark.exclusive
def test_the_readmes_study_measures_depth_between_two_nodes(cluster, tmp_path):
    result = cluster.matchbench(*read_routine("submit halo"), *ONCE, cwd=tmp_path)
    out = tmp_path / "halo"
    assert result.code == 0, result.err + read_job_output(out)
    assert list_host_pairs(out) == {("node1", "node2")} and (out / "report.html").exists()
    depths = [case["metrics"]["items_searched"] for _, case, _ in read_launches(out)]
    assert {depth["source"] for depth in depths} == {"measured"}


@pytest.mark.exclusive
def test_the_readmes_upgrade_raises_no_alarm_between_two_nodes(cluster, tmp_path):
    result = in_allocation(
        cluster, 2, *read_routine("run upgrade"), *SHORT, "--quick", cwd=tmp_path
    )
    assert result.code == 0, result.err
    assert list_host_pairs(tmp_path / "upgrade") == {("node1", "node2")}
    # Whether it is decided within the budget depends on the machine.
    assert cluster.matchbench(*read_routine("compare upgrade"), cwd=tmp_path).code in (0, 3)
    assert 'failures="0"' in (tmp_path / "upgrade.xml").read_text()
    assert in_allocation(
        cluster, 2, *read_routine("explain upgrade"), *SHORT, cwd=tmp_path
    ).code in (0, 3)


@pytest.mark.exclusive
def test_the_readmes_offload_study_credits_no_card_between_two_nodes(cluster, tmp_path):
    result = cluster.matchbench(*read_routine("submit offload"), *ONCE, cwd=tmp_path)
    out = tmp_path / "offload"
    assert result.code == 0, result.err + read_job_output(out)
    assert list_host_pairs(out) == {("node1", "node2")}
    assert "nothing is suggested" in result.out and "UCX_RC_MLX5_TM_ENABLE=y" not in result.out


def test_a_profile_through_srun_has_the_ranks_of_four_nodes(cluster, tmp_path):
    job = ["srun", "-N", 4, "--mpi=pmix", BUILD / "ci/tests/queued", "all_to_one", 500]
    options = ["--out", tmp_path, "--mpicc", "mpicc.openmpi"]
    result = in_allocation(cluster, 4, "profile", *options, "--", *job)
    assert result.code == 0 and "4 processes ran" in result.err, result.err
    fullest, *others = advise(tmp_path)["host_queues"]
    assert len(others) == 3 and fullest["host"] == "node1"
    assert 1000 < fullest["between_hosts"] <= 1500


def submit(cluster, tmp_path, text, nodes, *words):
    words = ["submit", write_study(tmp_path, text), "--out", tmp_path / "out", *words]
    return cluster.matchbench(*words, "--nodes", nodes)


def count_kept(tmp_path):
    return len(list(tmp_path.glob("out/?/*.jsonl")))


def test_a_cancelled_job_leaves_no_failure_and_is_resumed(cluster, tmp_path):
    text = f"launches = 2000\n{TWO_VARIANTS}{QUICK_POINT}"
    job = submit(cluster, tmp_path, text, 2).out.split()[-1]
    wait_until(lambda: count_kept(tmp_path) >= 2)
    cluster.must("scancel", job)
    cluster.wait_until_idle()
    before = read_launches(tmp_path / "out")
    launches = len(before) // 2 + 1
    assert submit(cluster, tmp_path, text, 2, "--launches", launches, "--wait").code == 0
    every = read_launches(tmp_path / "out")
    assert len(every) == 2 * launches and all(launch in every for launch in before)
    assert {case["status"] for _, case, _ in every} == {"ok"}


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_a_lost_node_costs_only_the_points_that_need_it(cluster, tmp_path, launcher):
    text = f"launches = 3\ntimeout = 10\n{TWO_VARIANTS}{QUICK_POINT}{ON_ALL_NODES}"
    out = tmp_path / "out"
    job = submit(cluster, tmp_path, text, 4, "--launcher", launcher).out.split()[-1]
    wait_until(lambda: count_kept(tmp_path) >= 2)
    cluster.cut_power("node2")
    try:
        if launcher == "srun":  # as Slurm itself does minutes later
            cluster.must("scontrol", "update", "node=node2", "state=down", "reason=lost")
        wait_until(lambda: "launches succeeded" in read_job_output(out), 200)
    finally:
        cluster.start_host("node2")
        cluster.run("scancel", job)
        cluster.run("scontrol", "update", "node=node2", "state=resume")
        cluster.wait_until_idle()
    assert "node2 stopped answering" in read_job_output(out)
    assert {case["status"] for _, case, _ in read_launches(out)} == {"ok"}
    assert len(list(out.glob("?/0000-*"))) == 6 and ("node1", "node3") in list_host_pairs(out)
    code, verdict, _ = compare(out)
    (lacking,) = verdict["not_run"]
    assert code == 3 and "barrier" in lacking and "needs 4 hosts" in lacking
    assert submit(cluster, tmp_path, text, 4, "--launcher", launcher, "--wait").code == 0
    assert count_kept(tmp_path) == 12 and not compare(out)[1]["not_run"]


@needs_fuse
@pytest.mark.parametrize("pairing", ["turns", "apart"])
def test_results_arrive_where_the_driver_remembers_absent_names(cluster, tmp_path, pairing):
    """As NFS does. Like NFS, it still reads anew a file that it opens."""
    study, shared = (
        write_study(tmp_path, f"launches = 1\n{TWO_VARIANTS}{QUICK_POINT}"),
        tmp_path / "nfs",
    )
    shared.mkdir()
    with cluster.mount(LOGIN, shared, "negative_timeout=60", "attr_timeout=0"):
        result = in_allocation(cluster, 2, "run", study, "--out", shared, "--pairing", pairing)
    assert result.code == 0 and "2 of 2 launches succeeded" in result.out, result.err


def profile_without_mmap(cluster, folder, *command):
    """FUSE refuses shared mappings under direct_io."""
    folder.mkdir(exist_ok=True)
    with cluster.mount(LOGIN, folder, "direct_io"):
        cluster.matchbench("profile", "--trace", "--out", folder, "--", *command)
        return json.loads(cluster.matchbench("advise", folder, "--json", "-").out)


@needs_fuse
def test_a_profile_is_whole_where_files_cannot_be_mapped(cluster, tmp_path):
    job = ["mpirun.openmpi", "-np", 2, BUILD / "ci/tests/queued", "all_to_one", 2000]
    advice = profile_without_mmap(cluster, tmp_path, *job)
    stored = json.loads((tmp_path / "profile.json").read_text())
    assert stored["partial"] is False and stored["source"] == "probe"
    assert [process["calls"]["state"] for process in stored["processes"]] == ["complete"] * 2
    assert 1900 < advice["peak_unexpected"] <= 2001 and list(tmp_path.glob("*/*.copied"))


@needs_fuse
def test_a_hang_is_explained_where_files_cannot_be_mapped(cluster, tmp_path):
    job = ["timeout", 6, "mpirun.openmpi", "-np", 2, BUILD / "ci/tests/stuck", "sends"]
    finding = profile_without_mmap(cluster, tmp_path, *job)["findings"][0]
    assert (finding["cause"], finding["places"]) == ("cycle", [find_line("sends", "stuck")])
    assert "after their last copy is unknown" in finding["text"]


def test_a_second_step_that_cannot_start_is_waited_for_only_once(cluster, tmp_path):
    """Without its overlap, Slurm makes a step wait for the CPUs of the one before."""
    log, real = tmp_path / "steps", shutil.which("srun")
    srun = write_script(
        tmp_path / "bin/srun", f'echo "$*" >>{log}; unset SLURM_OVERLAP; exec {real} "$@"'
    )
    others = QUICK_POINT.replace("latency", "bw") + QUICK_POINT.replace("latency", "mbw_mr")
    study = write_study(tmp_path, f"launches = 1\ntimeout = 5\n{TWO_VARIANTS}{QUICK_POINT}{others}")
    env = {"PATH": f"{srun.parent}:{cluster.env['PATH']}"}
    words = ["run", study, "--out", tmp_path / "out", "--launcher", "srun"]
    result = in_allocation(cluster, 2, *words, env=env)
    assert result.code == 0 and "6 of 6 launches succeeded" in result.out, result.err
    assert result.err.count("in separate launches") == 1
    assert len(set(re.findall(r"(\w+) .*--take-turns", log.read_text()))) == 1


@pytest.mark.parametrize(
    ("switch", "given", "expected"),
    [
        ("hpe_slingshot", "job_vni", "job_vni,depth=1"),
        ("hpe_slingshot", "depth=8", "depth=8"),
        ("none", "job_vni", "job_vni"),
    ],
)
def test_steps_on_slingshot_reserve_contexts_for_their_ranks_alone(
    cluster, tmp_path, switch, given, expected
):
    """Only the configuration is pretended: there is no such card here."""
    edit = f"sed 's|^\\(SwitchType *= switch/\\).*|\\1{switch}|'"
    scontrol = write_script(tmp_path / "bin/scontrol", f'{shutil.which("scontrol")} "$@" | {edit}')
    study = write_study(tmp_path, f"launches = 1\n{TWO_VARIANTS}{QUICK_POINT}")
    env = {"PATH": f"{scontrol.parent}:{cluster.env['PATH']}", "SLURM_NETWORK": given}
    words = ["run", study, "--out", tmp_path / "out", "--launcher", "srun"]
    assert in_allocation(cluster, 2, *words, env=env).code == 0
    runs = [first for first, _, _ in read_launches(tmp_path / "out")]
    assert [first["environment"]["variables"]["SLURM_NETWORK"] for first in runs] == [expected] * 2
