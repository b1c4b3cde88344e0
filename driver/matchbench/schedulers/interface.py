"""What the driver asks of a batch system.

A module of this package defines SCHEDULER, an instance of a subclass of Scheduler. Only
find_allocation is required. One that names a `launcher` or a `submitter` also defines the methods
under that heading.
"""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from matchbench.discovery import find_back_ends
from matchbench.rank_layout import Layout


@dataclass(frozen=True)
class Allocation:
    job: str | None = None  # its id
    hosts: int = 1
    cpus_per_host: int | None = None  # of unlike hosts, the fewest; None for those of this process


@dataclass(frozen=True)
class JobRequest:
    """For whole hosts, which no other job shares."""

    name: str
    account: str | None
    partition: str | None
    nodes: int
    time: str  # as the scheduler spells it
    extra: list[str]  # further options, in its own words
    log_folder: str  # inside the folder from which the job is submitted
    warning_seconds: int  # how long before its limit the script is to get SIGUSR1; 0 for never


class Scheduler:
    name: str
    preference = 50  # where several claim a job or can submit one, the lowest number is used
    # The prefixes of the variables by which a lone MPI process would take itself for a job's rank.
    job_variable_prefixes: tuple[str, ...] = ()

    def find_allocation(self, env: Mapping[str, str]) -> Allocation | None:
        """None outside its jobs."""
        raise NotImplementedError

    def list_sharing_variables(self, layout: Layout, env: Mapping[str, str]) -> dict[str, str]:
        """These let several such jobs run side by side, whatever launches them."""
        return {}

    def call_roll(self, hosts: list[str], env: Mapping[str, str]) -> dict[str, bool]:
        """Whether each of those hosts, or else of the job's, still works. Empty if unknown."""
        return {}

    # Starting ranks

    launcher = ""  # its own program for that, which is also its name for --launcher
    input_options: tuple[str, ...] = ()  # that give the standard input to rank 0 alone
    pmi_advice = ""  # how a user chooses the interface by which ranks find each other

    def spell_launch(
        self, layout: Layout, pmi: str, variables: list[str], env: Mapping[str, str]
    ) -> list[str]:
        """Every rank must get all of `env`, and `variables`, which are NAME=VALUE."""
        raise NotImplementedError

    def can_bind(self) -> bool:
        """Whether this site's launcher binds ranks when it is told to."""
        return True

    def find_pmi_library(self, env: Mapping[str, str]) -> str:
        """Its own, for an MPI that has to be shown it. Empty if there is none."""
        return ""

    # Submitting

    submitter = ""  # the program that takes a job script
    script_name = "job.sh"

    def count_minutes(self, time: str) -> int:
        """Of a time limit; 0 for none. Raises InputError where it would refuse the text."""
        raise NotImplementedError

    def spell_directives(self, request: JobRequest) -> list[str]:
        """The lines at the top of a job script."""
        raise NotImplementedError

    def submit(self, folder: Path, wait: bool) -> int:
        """Queues that folder's script. With `wait`, returns the job's exit status."""
        raise NotImplementedError


@functools.cache
def list_schedulers() -> list[Scheduler]:
    return find_back_ends(__package__, "SCHEDULER")


def find_allocation() -> Allocation:
    """The one that this process is in. Outside any job, that is this host."""
    found = (scheduler.find_allocation(os.environ) for scheduler in list_schedulers())
    return next(filter(None, found), Allocation())


def list_launching() -> dict[str, Scheduler]:
    """By the name of the launcher."""
    return {each.launcher: each for each in list_schedulers() if each.launcher}


def list_submitting() -> list[Scheduler]:
    return [scheduler for scheduler in list_schedulers() if scheduler.submitter]


def list_sharing_variables(layout: Layout, env: Mapping[str, str]) -> dict[str, str]:
    found = (scheduler.list_sharing_variables(layout, env) for scheduler in list_schedulers())
    return {name: value for variables in found for name, value in variables.items()}


def call_roll(hosts: list[str]) -> dict[str, bool]:
    answers = (scheduler.call_roll(hosts, os.environ) for scheduler in list_schedulers())
    return next(filter(None, answers), {})


def leave_job(env: Mapping[str, str]) -> dict[str, str]:
    """The environment for an MPI program that runs without a launcher."""
    prefixes = tuple(prefix for each in list_schedulers() for prefix in each.job_variable_prefixes)
    return {name: value for name, value in env.items() if not name.startswith(prefixes)}
