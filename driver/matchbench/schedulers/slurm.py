"""Slurm: a job's hosts and CPUs, srun and sbatch."""

import functools
import itertools
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from matchbench.errors import InputError
from matchbench.rank_layout import Layout
from matchbench.schedulers.interface import Allocation, JobRequest, Scheduler
from matchbench.shell import ask, run_briefly

TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", re.ASCII)
ROLL_CALL_SECONDS = 20
MOST_STEPS_AT_ONCE = 32


def _spell_directive(option: str) -> str:
    if not option.startswith("-") or re.search(r"[\x00-\x1f\\]", option):
        raise InputError(f"{option!r} cannot be written as an #SBATCH line")
    name, equals, value = option.partition("=")
    return f"#SBATCH {shlex.quote(name)}{equals}{shlex.quote(value) if equals else ''}"


@functools.cache
def _read_configuration() -> str:
    return ask(["scontrol", "show", "config"], os.environ)


def _is_set(key: str, word: str) -> bool:
    return bool(re.search(rf"^{key}\s*=.*{word}", _read_configuration(), re.MULTILINE))


def _find_failing(groups: list[list[str]], env: Mapping[str, str]) -> list[list[str]]:
    """The groups of hosts on which a step that does nothing fails. They are tried side by side."""

    def fails(hosts: list[str]) -> bool:
        words = ["srun", "--overlap", "--mpi=none", "--ntasks-per-node=1", "--cpus-per-task=1"]
        words += [
            f"--nodes={len(hosts)}",
            f"--ntasks={len(hosts)}",
            f"--nodelist={','.join(hosts)}",
        ]
        return run_briefly([*words, "true"], env, ROLL_CALL_SECONDS).returncode != 0

    with ThreadPoolExecutor(len(groups)) as pool:
        return list(itertools.compress(groups, pool.map(fails, groups)))


class Slurm(Scheduler):
    name = "Slurm"
    preference = 10  # its wrappers for other schedulers' scripts set their variables too
    job_variable_prefixes = ("SLURM_",)
    launcher = "srun"
    # Otherwise srun copies the input to every rank, and waits for those that never read it.
    input_options = ("--input=0",)
    pmi_advice = "under srun its PMI with SLURM_MPI_TYPE"
    submitter = "sbatch"
    script_name = "job.sbatch"

    def find_allocation(self, env: Mapping[str, str]) -> Allocation | None:
        job, hosts = env.get("SLURM_JOB_ID"), env.get("SLURM_JOB_NUM_NODES")
        # Such as "72(x2),36". An salloc shell has this one, but not SLURM_CPUS_ON_NODE.
        groups = env.get("SLURM_JOB_CPUS_PER_NODE") or env.get("SLURM_CPUS_ON_NODE", "")
        cpus = min(map(int, re.findall(r"(?:^|,)([1-9]\d*)", groups)), default=None)
        return Allocation(job, int(hosts or 1), cpus) if job or hosts or cpus else None

    def list_sharing_variables(self, layout: Layout, env: Mapping[str, str]) -> dict[str, str]:
        """Variables, because they also reach the job steps in which mpirun starts its daemons."""
        variables, network = {"SLURM_OVERLAP": "1"}, env.get("SLURM_NETWORK", "")
        if "SLURM_JOB_ID" in env and _is_set("SwitchType", "slingshot") and "depth" not in network:
            # Otherwise a step reserves 2 of the card's 1,022 addressing contexts for each of its
            # CPUs, whatever --overlap says.
            options = [network, f"depth={layout.ranks_per_host}"]
            variables["SLURM_NETWORK"] = ",".join(filter(None, options))
        return variables

    def call_roll(self, hosts: list[str], env: Mapping[str, str]) -> dict[str, bool]:
        """By job steps, because Slurm itself takes SlurmdTimeout, usually 5 minutes, to notice."""
        if int(env.get("SLURM_JOB_NUM_NODES") or 1) < 2:
            return {}
        hosts = hosts or ask(["scontrol", "show", "hostnames"], env).split()
        lost = hosts
        while lost:  # narrowed down, until it is single hosts or no longer shrinks
            groups = [
                lost[at::MOST_STEPS_AT_ONCE] for at in range(min(len(lost), MOST_STEPS_AT_ONCE))
            ]
            tried, lost = lost, list(itertools.chain(*_find_failing(groups, env)))
            if len(tried) in (len(groups), len(lost)):
                break
        return {host: host not in lost for host in hosts}

    def spell_launch(
        self, layout: Layout, pmi: str, variables: list[str], env: Mapping[str, str]
    ) -> list[str]:
        words = [self.launcher, f"--ntasks={layout.ranks}", f"--nodes={layout.hosts_used}"]
        words.append(f"--ntasks-per-node={layout.ranks_per_host}")
        words += [f"--export={','.join(['ALL', *variables])}", "--kill-on-bad-exit=1"]
        if pmi and "SLURM_MPI_TYPE" not in env:
            words.append(f"--mpi={pmi}")
        if layout.host_names:
            words.append(f"--nodelist={','.join(layout.host_names[: layout.hosts_used])}")
        if layout.is_oversubscribed:
            return [*words, "--overcommit", "--cpu-bind=none"]
        if layout.threaded:
            return [*words, f"--cpus-per-task={layout.cpus_per_rank}", "--cpu-bind=none"]
        return [*words, "--cpu-bind=cores"]

    def can_bind(self) -> bool:
        """Without this plugin srun takes --cpu-bind, and does nothing."""
        return _is_set("TaskPlugin", "affinity")

    def find_pmi_library(self, env: Mapping[str, str]) -> str:
        srun = shutil.which(self.launcher, path=env.get("PATH"))
        if srun is None:
            return ""
        prefix = Path(srun).resolve().parents[1]
        patterns = ["lib*/libpmi2.so*", "lib*/*/libpmi2.so*"]
        return str(next((path for each in patterns for path in sorted(prefix.glob(each))), ""))

    def count_minutes(self, time: str) -> int:
        match = TIME.fullmatch(time)
        if match is None:
            raise InputError(
                f"--time: '{time}' is not MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS"
            )
        days, first, second, third = match.groups()
        starts_with_hours = days is not None or third is not None
        if starts_with_hours:
            return (int(days or 0) * 24 + int(first)) * 60 + int(second or 0)
        return int(first)

    def spell_directives(self, request: JobRequest) -> list[str]:
        options = [f"--job-name={request.name}"]
        options += [f"--account={request.account}"] if request.account else []
        options += [f"--partition={request.partition}"] if request.partition else []
        options += [f"--nodes={request.nodes}", "--exclusive", f"--time={request.time}"]
        # The job outlives a lost node. If that was the driver's, Slurm starts the job again.
        options += ["--no-kill", "--open-mode=append"]
        options.append(f"--output={request.log_folder}/slurm-%j.out")
        if request.warning_seconds:
            options.append(f"--signal=B:USR1@{request.warning_seconds}")
        return list(map(_spell_directive, options + request.extra))

    def submit(self, folder: Path, wait: bool) -> int:
        words = [self.submitter, *(["--wait"] if wait else []), self.script_name]
        return subprocess.run(words, cwd=folder).returncode


SCHEDULER = Slurm()
