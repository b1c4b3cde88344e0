"""A ReFrame test that passes only if a new MPI is proven no worse than the old one.

reframe -c examples/reframe_matchbench.py -S old=/opt/old/bin/mpicc -S new=/opt/new/bin/mpicc -r

It needs `matchbench` on PATH. For a short try, add `-S options=--quick`.
"""

import json
import shlex
from pathlib import Path

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.backends import getlauncher
from reframe.core.builtins import run_before, sanity_function, variable
from reframe.utility.typecheck import List

RESULTS, VERDICT = "upgrade", "verdict.json"


@rfm.simple_test
class MatchbenchUpgrade(rfm.RunOnlyRegressionTest):
    old = variable(str)  # the full path of each MPI's compiler wrapper
    new = variable(str)
    only = variable(List[str], value=[])  # patterns that narrow the study to some points
    options = variable(List[str], value=[])  # further ones for matchbench run

    valid_systems = ["*"]  # noqa: RUF012 (ReFrame needs lists)
    valid_prog_environs = ["*"]  # noqa: RUF012
    keep_files = [RESULTS, VERDICT]  # noqa: RUF012
    executable = "matchbench"
    # Under a scheduler, two whole hosts, for the study's 15 minutes and the builds before them.
    num_tasks = 2
    num_tasks_per_node = 1
    exclusive_access = True
    time_limit = "30m"

    @run_before("run")
    def spell_commands(self) -> None:
        # The driver runs once, and starts each MPI's ranks itself.
        self.job.launcher = getlauncher("local")()
        only = [f"--only={pattern}" for pattern in self.only]
        mpis = [f"--set=old={self.old}", f"--set=new={self.new}"]
        run = ["run", "upgrade", f"--out={RESULTS}", *mpis, *only, *self.options]
        self.executable_opts = [shlex.join(run)]
        compare = ["compare", RESULTS, *only, f"--json={VERDICT}"]
        self.postrun_cmds = [f"{self.executable} {shlex.join(compare)}"]

    @sanity_function
    def new_mpi_is_no_worse(self) -> object:
        """It reads the verdict's file, because not every scheduler tells a job's exit status."""
        path = Path(self.stagedir, VERDICT)
        sn.assert_true(path.exists(), f"there is no verdict; see {self.stderr}").evaluate()
        verdict = json.loads(path.read_text())
        failure = f"the verdict is '{verdict['verdict']}'; see {RESULTS}/report.html"
        return sn.assert_eq(verdict["exit_status"], 0, failure)
