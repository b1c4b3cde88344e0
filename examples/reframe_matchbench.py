"""A ReFrame test of latency behind a queue.

reframe -c examples/reframe_matchbench.py -S programs=/path/to/build/bin -r

On a cluster, add `num_tasks_per_node = 1`, and a `reference` for each depth.
"""

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import (
    parameter,
    performance_function,
    run_before,
    sanity_function,
    variable,
)


@rfm.simple_test
class MatchbenchLatency(rfm.RunOnlyRegressionTest):
    programs = variable(str)
    depth = parameter([0, 1024])
    valid_systems = ["*"]  # noqa: RUF012 (ReFrame needs lists)
    valid_prog_environs = ["*"]  # noqa: RUF012
    num_tasks = 2
    time_limit = "2m"

    @run_before("run")
    def spell_command(self) -> None:
        self.executable = f"{self.programs}/tagmatch_latency"
        self.executable_opts = ["-m 8 -x 10 -i 1000 -c --prepost", f"--depth {self.depth}"]

    @sanity_function
    def data_arrived_intact(self) -> object:
        return sn.assert_found(r"^8.*Pass", self.stdout)

    @performance_function("us")
    def latency(self) -> object:
        return sn.extractsingle(r"^8\s+(\S+)", self.stdout, 1, float)
