"""The command line that starts one point under Open MPI's launchers, MPICH's, or srun."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from matchbench.running.openshmem import OpenShmem
from matchbench.running.points import Point
from matchbench.running.stack import Stack

ALWAYS_FORWARDED = re.compile(r"(G?OMP|KMP|UCX|MPIR_CVAR|SHMEM|SMA|MATCHBENCH)_\w*|LD_LIBRARY_PATH")
# Open MPI forwards its own parameters, and the rest describe this shell.
NEVER_FORWARDED = re.compile(r"OMPI_\w*|_.*|BASH_FUNC_.*|PWD|OLDPWD|SHLVL")


@dataclass(frozen=True)
class Site:
    """Where launches go."""

    launcher: str  # "mpirun" or "srun"
    hosts: list[str]  # empty where the launcher knows them

    def count_hosts(self) -> int:
        env = os.environ
        if self.hosts:
            return len(self.hosts)
        if "PBS_NODEFILE" in env:
            return len(set(Path(env["PBS_NODEFILE"]).read_text().split())) or 1
        return int(env.get("SLURM_JOB_NUM_NODES", 0)) or len(set(env.get("LSB_HOSTS", "-").split()))

    @staticmethod
    def count_cpus() -> int:
        return int(os.environ.get("SLURM_CPUS_ON_NODE", 0)) or len(os.sched_getaffinity(0))


def _list_forwarded(env: Mapping[str, str]) -> list[str]:
    return sorted(
        name
        for name, value in env.items()
        if (ALWAYS_FORWARDED.fullmatch(name) or os.environ.get(name) != value)
        and not NEVER_FORWARDED.fullmatch(name)
    )


def _for_open_mpi(site: Site, point: Point, per_host: int, env: Mapping[str, str]) -> list[str]:
    # In blocks, so that the two halves of a many-pair benchmark land on different hosts.
    in_blocks = point.ranks > 2 and site.count_hosts() > 1
    mapping = f"ppr:{per_host}:node" if in_blocks else "node"
    binding = "none" if point.threaded or per_host > site.count_cpus() else "core:overload-allowed"
    words = ["-np", str(point.ranks), "--map-by", f"{mapping}:OVERSUBSCRIBE", "--bind-to", binding]
    if site.hosts:
        slots = min(per_host, site.count_cpus())
        words += ["--host", ",".join(f"{host}:{slots}" for host in site.hosts)]
    return words + [word for name in _list_forwarded(env) for word in ("-x", name)]


def _for_mpich(site: Site, point: Point, per_host: int) -> list[str]:
    binding = "none" if point.threaded or per_host > site.count_cpus() else "core"
    words = ["-np", str(point.ranks), "-ppn", str(1 if point.ranks == 2 else per_host)]
    words += ["-hosts", ",".join(site.hosts)] if site.hosts else []
    return [*words, "-bind-to", binding, "-genvall"]


def _for_srun(
    site: Site, point: Point, per_host: int, stack: Stack, mca: Mapping[str, str]
) -> list[str]:
    exported = ",".join(["ALL", *(f"OMPI_MCA_{name}={value}" for name, value in mca.items())])
    words = [f"--ntasks={point.ranks}", f"--nodes={math.ceil(point.ranks / per_host)}"]
    words += [f"--ntasks-per-node={per_host}", f"--export={exported}", "--kill-on-bad-exit=1"]
    if "SLURM_MPI_TYPE" not in stack.env:
        words.append("--mpi=pmix" if stack.family == "openmpi" else "--mpi=pmi2")
    if site.hosts:
        words.append(f"--nodelist={','.join(site.hosts[: math.ceil(point.ranks / per_host)])}")
    if per_host > site.count_cpus():
        return [*words, "--overcommit", "--cpu-bind=none"]
    if point.threaded:
        return [*words, f"--cpus-per-task={site.count_cpus() // per_host}", "--cpu-bind=none"]
    return [*words, "--cpu-bind=cores"]


def prepare_launch(
    site: Site, stack: Stack, point: Point, env: Mapping[str, str], openshmem: OpenShmem | None
) -> tuple[list[str], dict[str, str]]:
    """The launcher with its arguments, and the environment to run it in."""
    if point.ranks == 0:
        return [], dict(env)
    per_host = math.ceil(point.ranks / site.count_hosts())
    crowded = point.threaded and per_host * point.threads > site.count_cpus()
    env = ({"OMP_WAIT_POLICY": "passive"} if crowded else {}) | dict(env)
    launcher, mca = (openshmem.launcher, openshmem.mca) if openshmem else (stack.mpirun, {})
    if site.launcher == "srun":
        return ["srun", *_for_srun(site, point, per_host, stack, mca)], env
    if stack.family == "openmpi":
        settings = [word for setting in mca.items() for word in ("--mca", *setting)]
        return [launcher, *settings, *_for_open_mpi(site, point, per_host, env)], env
    return [stack.mpirun, *_for_mpich(site, point, per_host)], env
