"""A Slurm cluster on this machine: a login host and four nodes.

Each has its own name, network, shared memory, temporary folder and clock. A node also has its own
processes, and one CPU. The login host is the only node of the partition "login", with two CPUs.
"""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from driving import DRIVER, DRIVER_ENV, wait_until, write_script
from support import run

LOGIN, NODES = "login", ["node1", "node2", "node3", "node4"]
ADDRESSES = {host: f"10.77.0.{number}" for number, host in enumerate([LOGIN, *NODES], 1)}
# Node 1 runs the driver, and shares no CPU with the peer that it has before or after losing node 2.
CPUS = dict(zip(NODES, [0, 1, 1, 0], strict=True))
CONFIGURATION = """ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket={home}/munge.sock
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/%n.pid
SlurmdParameters=config_overrides
TmpFS=/var/tmp
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
MessageTimeout=4
NodeName=login CPUs=2
NodeName=node[1-4] CPUs=1
PartitionName=login Nodes=login
PartitionName=batch Nodes=node[1-4] Default=YES
"""
# slurmd stops without its cgroups, which the new /sys would hide.
BOOT = """hostname {host}
mount --bind {home}/hosts /etc/hosts
mount -t tmpfs none /dev/shm
mount -t tmpfs none /var/tmp
mount --rbind /sys/fs/cgroup {home}/cgroup
mount -t sysfs none /sys
mount --rbind {home}/cgroup /sys/fs/cgroup
ip link set lo up
echo booted
read -r _"""
# In place of ssh, which also gives the other host an empty environment.
AGENT = """while [ "${{1#-}}" != "$1" ]; do shift; done
host=$1
shift
exec nsenter -a -t "$(cat "{home}/$host.init")" env -i PATH=/usr/bin:/bin HOME=/root sh -c "$*"
"""


class Cluster:
    def __init__(self, home):
        self.home, self._hosts, self._inits, self._daemons = home, {}, {}, []
        self.agent = write_script(home / "agent", AGENT.format(home=home))
        self.env = {
            "SLURM_CONF": str(home / "slurm.conf"),
            "PATH": f"{os.environ['PATH']}:/usr/sbin",
            "TMPDIR": "/var/tmp",
            "OMPI_MCA_btl": "self,vader,tcp",
            "OMPI_MCA_btl_tcp_if_include": "eth0",
            "UCX_TLS": "sm,tcp,self",
            "UCX_NET_DEVICES": "eth0",
            # So that a node's launchers and ranks see only its own CPU.
            "HWLOC_XMLFILE": "/dev/shm/topology.xml",
            "HWLOC_THISSYSTEM": "1",
            "HWLOC_COMPONENTS": "xml",
        }

    def enter(self, host, cwd="/"):
        """The words that run a command there."""
        return ["nsenter", "-a", "-t", str(self._inits[host]), "env", "-C", str(cwd)]

    def run(self, *command, host=LOGIN, cwd="/", env=None, limit=300):
        return run([*self.enter(host, cwd), *command], self.env | (env or {}), limit)

    def must(self, *command, **options):
        result = self.run(*command, **options)
        assert result.code == 0, result.err
        return result.out.strip()

    def matchbench(self, *words, env=None, **options):
        return self.run(*DRIVER, *words, env=DRIVER_ENV | (env or {}), **options)

    def wait_for(self, expected, *command):
        wait_until(lambda: time.sleep(0.2) or self.run(*command).out.strip() == expected, 200)

    def _start_daemon(self, host, *command):
        words = [*self.enter(host), *map(str, command)]
        self._daemons.append(subprocess.Popen(words, env=self.env, stderr=subprocess.DEVNULL))

    def _boot(self, host):
        """The host lives as long as its first process, which waits for the end of its input."""
        words = [
            "unshare",
            "--net",
            "--uts",
            "--ipc",
            "--mount",
            "--time",
            "--fork",
            "--kill-child",
        ]
        words += ["--monotonic", str(1000 * list(ADDRESSES).index(host))]
        words += [] if host == LOGIN else ["--pid", "--mount-proc"]
        words += ["bash", "-ec", BOOT.format(host=host, home=self.home)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._hosts[host] = process = subprocess.Popen(words, env=self.env, **pipes)
        assert process.stdout.readline() == b"booted\n"
        self._inits[host] = psutil.Process(process.pid).children()[0].pid
        (self.home / f"{host}.init").write_text(str(self._inits[host]))

    def _connect(self, host):
        if host == LOGIN:
            self.must("ip", "link", "add", "eth0", "type", "bridge")
        else:
            cable = f"to{self._inits[host]}"
            peer = ["peer", "name", "eth0", "address", f"02:00:00:00:00:0{host[-1]}"]
            self.must("ip", "link", "add", cable, "type", "veth", *peer, "netns", self._inits[host])
            self.must("ip", "link", "set", cable, "master", "eth0", "up")
        self.must("ip", "address", "add", f"{ADDRESSES[host]}/24", "dev", "eth0", host=host)
        self.must("ip", "link", "set", "eth0", "up", host=host)

    def start_host(self, host):
        self._boot(host)
        self._connect(host)
        cpus = sorted(os.sched_getaffinity(0))
        cpus = cpus[:2] if host == LOGIN else [cpus[CPUS[host] % len(cpus)]]
        mask = hex(sum(1 << cpu for cpu in cpus))
        topology = [
            "lstopo",
            "--no-io",
            "--restrict",
            mask,
            "--of",
            "xml",
            self.env["HWLOC_XMLFILE"],
        ]
        self.must("env", "-i", *topology, host=host)
        self._start_daemon(host, "taskset", mask, "slurmd", "-D", "-c")

    def cut_power(self, host):
        """Its cable goes first, so that no peer hears of its end."""
        self.must("ip", "link", "set", "eth0", "down", host=host)
        self._hosts[host].communicate()

    def wait_until_idle(self):
        self.wait_for("idle", "sinfo", "-h", "-o", "%t")

    def start(self):
        home = self.home
        home.chmod(0o755)
        (home / "cgroup").mkdir()
        (home / "slurm.conf").write_text(CONFIGURATION.format(home=home))
        lines = [f"{address} {host}\n" for host, address in ADDRESSES.items()]
        (home / "hosts").write_text("".join(["127.0.0.1 localhost\n", *lines]))
        assert run(["mungekey", "-c", "-k", home / "munge.key"], self.env).code == 0
        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]
        munge = ["munged", "-F", f"--socket={home}/munge.sock", *files]
        self._daemons.append(subprocess.Popen(munge, env=self.env, stderr=subprocess.DEVNULL))
        wait_until((home / "munge.sock").exists)
        self.start_host(LOGIN)
        self._start_daemon(LOGIN, "slurmctld", "-D")
        for node in NODES:
            self.start_host(node)
        self.wait_until_idle()

    def stop(self):
        if LOGIN in self._inits:
            self.run("scancel", "--user=root")
        families = [psutil.Process(each.pid) for each in self._daemons if each.poll() is None]
        for process in [p for each in families for p in [*each.children(recursive=True), each]]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in [*self._daemons, *self._hosts.values()]:
            process.communicate(timeout=30)

    @contextmanager
    def mount(self, host, folder, *options):
        """That host sees the folder through a FUSE file system with those options."""
        self.must("bindfs", "-o", ",".join(options), folder, folder, host=host)
        try:
            yield
        finally:
            self.run("umount", "--lazy", folder, host=host)


@contextmanager
def start_cluster():
    with tempfile.TemporaryDirectory() as home:
        cluster = Cluster(Path(home))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()
