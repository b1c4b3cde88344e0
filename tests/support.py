"""Runs the suite's programs, built on demand, under real launchers and with time limits."""

import json
import os
import re
import signal
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

from builds import BUILD, QUICK, prepare
from builds import ROOT as ROOT  # the tests take both folders from here

# The quick run has only one build, so what is otherwise sanitized runs there without.
SANITIZED_BUILD = BUILD / ("ci" if QUICK else "sanitize")
ENGINE_LIST = re.search(r"MB_EACH_ENGINE\((?s:.*?)\n\n", (ROOT / "src/match/engines.h").read_text())
PROBE_ENV = BUILD / "ci/probe/env.sh"
ENGINES = ["stock", *re.findall(r" ENGINE\((\w+)\)", ENGINE_LIST[0])]
OPEN_MPI_FLAGS = ("--oversubscribe", "--bind-to", "none")
LAUNCH_SETTINGS = {
    "OMP_WAIT_POLICY": "passive",
    "OMP_STACKSIZE": "256K",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    # Loading the PSM libraries takes a quarter of a second, even without their hardware.
    "OMPI_MCA_mtl": "^ofi,psm,psm2",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "UCX_TLS": "sm,self",
    # hwloc's search for devices, which no test uses, is a quarter of a short launch.
    "HWLOC_PLUGINS_PATH": "/nonexistent",
    "HWLOC_COMPONENTS": "-x86,-linuxio",
}


def clean_environment():
    steering = ("OMPI_", "OMP_", "UCX_", "MPIR_", "MATCHBENCH_PROBE", "MATCHBENCH_UCX", "SLURM_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(steering)}
    env |= LAUNCH_SETTINGS
    if os.geteuid() == 0:
        env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return env


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines() if line.startswith("{")]

    @property
    def cases(self):
        return [record for record in self.records if record["record"] == "case"]

    def messages(self, program):
        return [line for line in self.err.splitlines() if line.startswith(f"{program}: ")]


def run(command, env=None, limit=120, cwd=None, typed=None):
    """Ends the whole process group at the limit, so a hung test leaves no ranks behind."""
    words = [str(word) for word in command]
    env = clean_environment() | prepare(words, env or {})
    if "HWLOC_SYNTHETIC" in env:
        del env["HWLOC_COMPONENTS"]  # or hwloc ignores the synthetic topology
    with subprocess.Popen(
        words,
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL if typed is None else subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        # Not a session: Linux would schedule that apart, and its ranks could not yield to others.
        process_group=0,
    ) as process:
        try:
            out, err = process.communicate(typed, timeout=limit)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGTERM)
            try:
                process.wait(10)
            finally:
                process.kill()
            raise
    return Result(process.returncode, out, err)


@dataclass(frozen=True)
class Stack:
    """One MPI library, with the build of the suite that was linked against it."""

    build: Path
    launcher: tuple
    env_script: Path | None = None
    env: dict = field(default_factory=dict)

    def using(self, **variables):
        return replace(self, env=self.env | variables)

    def on_engine(self, name):
        return self.using(OMPI_MCA_pml_ob1_match_engine=name)

    def launch(self, ranks, *command, limit=120, cwd=None, typed=None):
        words = [*self.launcher, "-np", ranks, *command]
        if self.env_script:
            # The test's own variables come last, so that they win over the script's.
            overrides = [f"{name}={value}" for name, value in self.env.items()]
            words = ["sh", "-c", '. "$0" && exec env "$@"', self.env_script, *overrides, *words]
        return run(words, self.env, limit, cwd, typed)

    def bench(self, name, arguments="", ranks=2, fault=None, fault_size=None, limit=120):
        planted = []
        if fault:
            planted = ["env", f"LD_PRELOAD={self.build}/tests/libfaults.so", f"FAULT={fault}"]
            planted += [f"FAULT_SIZE={fault_size}"] if fault_size else []
        program = self.build / "bin" / name
        return self.launch(ranks, *planted, program, *arguments.split(), limit=limit)

    def measure(self, name, arguments="", **options):
        """The result of a run that must succeed and verify every case."""
        result = self.bench(name, f"{arguments} --json -", **options)
        assert result.code == 0, result.err
        assert result.cases and all(case["verified"] for case in result.cases)
        return result


STOCK = Stack(BUILD / "ci", ("mpirun.openmpi", *OPEN_MPI_FLAGS))
PROBED = replace(STOCK, env_script=PROBE_ENV)
# Open MPI keeps much of its memory until the process ends.
SANITIZED = replace(PROBED, build=SANITIZED_BUILD).using(ASAN_OPTIONS="detect_leaks=0")
UCX = replace(STOCK, env_script=BUILD / "ci/probe/ucx/env.sh").using(
    OMPI_MCA_pml="ucx", OMPI_MCA_pml_ucx_tls="any", OMPI_MCA_pml_ucx_devices="any"
)
UCX_OVER_TCP = UCX.using(UCX_TLS="tcp,self", UCX_NET_DEVICES="lo")
# Shallow queues would never reach the engine's index, so this sends every search there.
UCX_INDEXED = UCX.on_engine("auto").using(MATCHBENCH_UCX_INDEX_ALWAYS="1")
MPICH = Stack(BUILD / "mpich", ("mpirun.mpich",))


def alone(name, arguments, env=None):
    """Runs a program with no launcher, under the sanitizers."""
    return run([SANITIZED_BUILD / "bin" / name, *arguments.split()], env)


def samples(case, metric):
    return case["metrics"][metric]["samples"]


def assert_refused(result, program, code, *phrases):
    assert result.code == code, result.err
    (message,) = result.messages(program)
    for phrase in phrases:
        assert phrase in message
