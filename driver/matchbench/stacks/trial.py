"""A trial launch of identify_mpi, which shows whether a stack starts and where its ranks land."""

import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path

from matchbench.errors import UnsupportedError
from matchbench.files import read_text
from matchbench.rank_layout import Layout
from matchbench.schedulers.interface import leave_job
from matchbench.shell import quote_output, run_briefly
from matchbench.stacks.identity import Rank, name_start, read_ranks
from matchbench.stacks.launchers import Launcher
from matchbench.stacks.placement import Observation
from matchbench.stacks.processes import MARK, Outcome, run_launch
from matchbench.stacks.stack import Stack

TRIAL_RANKS = 2
TRIAL_SECONDS = 120


class FailedTrialError(UnsupportedError):
    """A launch ended without its ranks. The next one may not."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.cause = cause


def _quote_ends(output: str) -> str:
    """A launcher gives its cause first, and MPICH's stack of errors gives it last."""
    start = quote_output(output, 3)
    end = quote_output("\n".join(reversed(output.splitlines())), 1)
    return start if end in start else f"{start} ... {end}"


def launch_identifier(
    launcher: Launcher,
    layout: Layout,
    env: Mapping[str, str],
    extra: list[str],
    argument: str,
    directory: str | None = None,
    limit: float = TRIAL_SECONDS,
) -> tuple[Outcome, str]:
    """With its output."""
    env = {**env, MARK: uuid.uuid4().hex}
    words = [*launcher.spell(layout, env, extra), str(launcher.stack.library.identifier), argument]
    with tempfile.TemporaryDirectory(prefix="matchbench-") as folder:
        log = Path(folder) / "log"
        return run_launch(words, env, directory, log, limit), read_text(log)


def run_identifier_alone(stack: Stack, argument: str) -> str:
    return run_briefly([stack.library.identifier, argument], leave_job(stack.env)).stdout


def try_launch(
    launcher: Launcher,
    layout: Layout,
    env: Mapping[str, str],
    extra: list[str],
    directory: str | None = None,
) -> list[Rank]:
    """Raises UnsupportedError, with the next step, unless that many ranks start as one job.

    Returns no rank where the user's arguments, `extra`, have sent the job's output elsewhere.
    """
    stack = launcher.stack
    outcome, output = launch_identifier(
        launcher, layout, env, extra, name_start(layout.threaded), directory
    )
    ranks = read_ranks(output)
    if len(ranks) == layout.ranks or (extra and not ranks and outcome.status == 0):
        return ranks
    if len(ranks) == 1:
        advice = f", or {launcher.scheduler.pmi_advice}" if launcher.scheduler else ""
        raise UnsupportedError(
            f"{launcher.name} started {layout.ranks} separate processes and not one job, so it "
            f"does not fit {stack.version}; choose that MPI's own launcher with --launcher{advice}"
        )
    cause = f"no end after {TRIAL_SECONDS} s" if outcome.status is None else _quote_ends(output)
    message = (
        f"{launcher.name} cannot start {layout.ranks} ranks of {stack.version} ({cause}); mend "
        "that, or choose another way with --launcher"
    )
    raise UnsupportedError(message) if outcome.status is None else FailedTrialError(message, cause)


def observe(ranks: list[Rank]) -> Observation:
    return Observation(
        hosts=[rank.host for rank in ranks],
        cpu_sets=[rank.cpus for rank in ranks],
        cores=[rank.cores for rank in ranks],
        host_cpus=[rank.host_cpus for rank in ranks],
        host_cores=[rank.host_cores for rank in ranks],
    )
