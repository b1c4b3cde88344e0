"""Two hosts as network namespaces. The remote one starts with an empty environment, as over ssh."""

import os

import pytest

from driving import (
    DRIVER,
    DRIVER_ENV,
    QUICK_POINT,
    matchbench,
    read_launches,
    write_script,
    write_study,
)
from profiling import advise, find_line
from support import BUILD, run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("two-hosts"),
    pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root"),
]
SUBNET = "10.77.0"
HOSTS = [f"mb{os.getpid()}{letter}" for letter in "ab"]
AGENT = f"""while [ "${{1#-}}" != "$1" ]; do shift; done
shift
exec ip netns exec {HOSTS[1]} unshare --uts env -i PATH=/usr/bin:/bin HOME=/root \\
    sh -c "hostname remote; $*"
"""


@pytest.fixture(scope="module")
def hosts():
    steps = [f"netns add {host}" for host in HOSTS]
    steps.append(f"link add eth0 netns {HOSTS[0]} type veth peer name eth0 netns {HOSTS[1]}")
    for number, host in enumerate(HOSTS, 1):
        steps.append(f"-n {host} address add {SUBNET}.{number}/24 dev eth0")
        steps += [f"-n {host} link set {device} up" for device in ("lo", "eth0")]
    try:
        for step in steps:
            result = run(["ip", *step.split()])
            assert result.code == 0, result.err
        yield f"{SUBNET}.1,{SUBNET}.2"
    finally:
        for host in HOSTS:
            run(["ip", "netns", "delete", host])


def run_on(hosts, tmp_path, study, **variables):
    words = ["run", write_study(tmp_path, study), "--out", tmp_path / "out"]
    matchbench(*words, "--dry-run")  # builds where there is a network
    env = DRIVER_ENV | {
        "OMPI_MCA_plm_rsh_agent": str(write_script(tmp_path / "agent", AGENT)),
        "OMPI_MCA_btl": "self,tcp",
        "OMPI_MCA_btl_tcp_if_include": "eth0",
    }
    command = ["ip", "netns", "exec", HOSTS[0], *DRIVER, *words, "--hosts", hosts]
    result = run(command, env | variables, 200)
    assert result.code == 0, result.err


def test_variants_take_turns_between_hosts_and_within_one(hosts, tmp_path):
    variants = '[[variant]]\nname = "a"\n[[variant]]\nname = "b"\n'
    study = f"launches = 1\ntimeout = 60\n{variants}{QUICK_POINT}also_within_host = true\n"
    run_on(hosts, tmp_path, study, OMPI_MCA_btl="self,vader,tcp")
    seen = [
        (first["launch"]["turns"], first["environment"]["hosts"][1] == "remote", case["params"])
        for first, case, _ in read_launches(tmp_path / "out")
    ]
    assert [(*rest, "within_host" in params) for *rest, params in seen] == 2 * [
        (1, True, False),
        (1, False, True),
    ]


def profile_on(hosts, tmp_path, mpi, *words, limit=60):
    """The job is killed at that limit."""
    agent = write_script(tmp_path / "agent", AGENT)
    launcher = {
        "ci": f"mpirun.openmpi --mca plm_rsh_agent {agent} --mca btl self,tcp --bind-to none -H",
        "mpich": f"mpirun.mpich -launcher rsh -launcher-exec {agent} -iface eth0 -hosts",
    }[mpi]
    job = [*launcher.split(), hosts, "-np", 2, BUILD / mpi / "tests" / words[0], *words[1:]]
    mpicc = launcher.split()[0].replace("run", "cc")
    options = ["--pmpi", "--mpicc", mpicc, "--out", tmp_path / "out", "--", "timeout", limit]
    command = ["ip", "netns", "exec", HOSTS[0], *DRIVER, "profile", *options, *job]
    run(command, DRIVER_ENV | {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "eth0"}, 200)
    return advise(tmp_path / "out")


@pytest.mark.parametrize("mpi", ["ci", "mpich"])
def test_a_hang_between_hosts_is_explained(hosts, tmp_path, mpi):
    finding = profile_on(hosts, tmp_path, mpi, "stuck", "tag", limit=5)["findings"][0]
    assert finding["cause"] == "mismatch" and find_line("tag sent", "stuck") in finding["places"]


def test_a_backlog_from_another_host_is_kept_apart(hosts, tmp_path):
    fullest, other = profile_on(hosts, tmp_path, "ci", "queued", "all_to_one", 2000)["host_queues"]
    assert 1900 < fullest["between_hosts"] == fullest["unexpected"] <= 2000
    assert (other["host"], other["between_hosts"]) == ("remote", 0)


def test_ranks_cross_the_network_and_variables_reach_the_remote_one(hosts, tmp_path):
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
    run_on(hosts, tmp_path, study, OMP_FROM_SHELL="yes", UNRELATED="stays here")
    first, case, _ = read_launches(tmp_path / "out")[0]
    assert first["environment"]["hosts"][1] == "remote" != first["environment"]["hosts"][0]
    assert not [text for text in first["warnings"] if "differs" in text or "one host" in text]
    assert case["metrics"]["items_searched"]["samples"] == [152 * 153 // 2] * 2
    assert "remote: a b $(c), 77, yes, ." in (tmp_path / "out/logs/a/0001-0000.log").read_text()
