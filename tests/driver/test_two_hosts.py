"""Two hosts and no scheduler. The remote one starts with an empty environment, as over ssh."""

import pytest

from driving import (
    QUICK_POINT,
    matchbench,
    read_launches,
    write_study,
)
from profiling import advise, find_line
from support import BUILD

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]
HOSTS = "login,node2"


def run_on(cluster, tmp_path, study, **variables):
    words = ["run", write_study(tmp_path, study), "--out", tmp_path / "out"]
    matchbench(*words, "--dry-run")  # builds where there is a network
    env = {"OMPI_MCA_plm_rsh_agent": str(cluster.agent)} | variables
    result = cluster.matchbench(*words, "--hosts", HOSTS, env=env)
    assert result.code == 0, result.err


def test_variants_take_turns_between_hosts_and_within_one(cluster, tmp_path):
    variants = '[[variant]]\nname = "a"\n[[variant]]\nname = "b"\n'
    study = f"launches = 1\ntimeout = 60\n{variants}{QUICK_POINT}also_within_host = true\n"
    run_on(cluster, tmp_path, study)
    seen = [
        (first["launch"]["turns"], first["environment"]["hosts"][1] == "node2", case["params"])
        for first, case, _ in read_launches(tmp_path / "out")
    ]
    assert [(*rest, "within_host" in params) for *rest, params in seen] == 2 * [
        (1, True, False),
        (1, False, True),
    ]


def profile_on(cluster, tmp_path, mpi, *words, limit=60):
    """The job is killed at that limit."""
    agent = cluster.agent
    launcher = {
        "ci": f"mpirun.openmpi --mca plm_rsh_agent {agent} --mca btl self,tcp --bind-to none -H",
        "mpich": f"mpirun.mpich -launcher rsh -launcher-exec {agent} -iface eth0 -hosts",
    }[mpi]
    job = [*launcher.split(), HOSTS, "-np", 2, BUILD / mpi / "tests" / words[0], *words[1:]]
    mpicc = launcher.split()[0].replace("run", "cc")
    options = ["--pmpi", "--mpicc", mpicc, "--out", tmp_path / "out", "--", "timeout", limit]
    cluster.matchbench("profile", *options, *job)
    return advise(tmp_path / "out")


@pytest.mark.parametrize("mpi", ["ci", "mpich"])
def test_a_hang_between_hosts_is_explained(cluster, tmp_path, mpi):
    finding = profile_on(cluster, tmp_path, mpi, "stuck", "tag", limit=5)["findings"][0]
    assert finding["cause"] == "mismatch" and find_line("tag sent", "stuck") in finding["places"]


def test_a_backlog_from_another_host_is_kept_apart(cluster, tmp_path):
    fullest, other = profile_on(cluster, tmp_path, "ci", "queued", "all_to_one", 2000)[
        "host_queues"
    ]
    assert 1900 < fullest["between_hosts"] == fullest["unexpected"] <= 2000
    assert (other["host"], other["between_hosts"]) == ("node2", 0)


def test_ranks_cross_the_network_and_variables_reach_the_remote_one(cluster, tmp_path):
    study = """launches = 1
timeout = 60
[[variant]]
name = "a"
probe = "ob1"
env = { UCX_TM_THRESH = 77, MY_OWN = "a b $(c)" }
[[benchmark]]
name = "halo_lowcost"
options = { order = "reverse", trials = 2 }
[[command]]
name = "echo"
command = ["sh", "-c", 'echo "$(hostname): $MY_OWN, $UCX_TM_THRESH, $OMP_FROM_SHELL, $UNRELATED."']
"""
    run_on(cluster, tmp_path, study, OMP_FROM_SHELL="yes", UNRELATED="stays here")
    first, case, _ = read_launches(tmp_path / "out")[0]
    assert first["environment"]["hosts"][1] == "node2" != first["environment"]["hosts"][0]
    assert not [text for text in first["warnings"] if "differs" in text or "one host" in text]
    assert case["metrics"]["items_searched"]["samples"] == [152 * 153 // 2] * 2
    assert "node2: a b $(c), 77, yes, ." in (tmp_path / "out/logs/a/0001-0000.log").read_text()
