"""Flux: a job's hosts.

`flux batch` and `flux alloc` start a Flux instance of the user's own on the job's hosts. No
variable lists those, so the instance has to be asked. `flux run` and `flux submit` start tasks,
which have variables.
"""

import functools
import os
from collections.abc import Mapping

from matchbench.errors import say
from matchbench.schedulers.interface import Allocation, Scheduler
from matchbench.shell import quote_output, run_briefly

ASK_FOR_OWNER = ["flux", "getattr", "security.owner"]
ASK_FOR_HOSTS = ["flux", "hostlist", "--unique", "--count", "instance"]


def _ask_for_number(words: list[str], uri: str, path: str) -> int | None:
    done = run_briefly(words, os.environ | {"FLUX_URI": uri, "PATH": path})
    if done.returncode == 0 and done.stdout.strip().isdecimal():
        return int(done.stdout)
    say(
        f"FLUX_URI is set, but '{' '.join(words)}' failed ({quote_output(done.stderr, 1)}), so "
        "Flux's hosts are not counted; name them with --hosts"
    )
    return None


@functools.cache
def _count_own_hosts(uri: str, path: str) -> int | None:
    """None for the site's own instance, which holds the whole cluster and belongs to no job."""
    is_ours = _ask_for_number(ASK_FOR_OWNER, uri, path) == os.getuid()
    return _ask_for_number(ASK_FOR_HOSTS, uri, path) if is_ours else None


class Flux(Scheduler):
    name = "Flux"
    preference = 20  # it may run inside another scheduler's job, and hides only Slurm's variables
    job_variable_prefixes = ("FLUX_JOB_", "PMI_FD", "PMI_RANK", "PMI_SIZE")

    def find_allocation(self, env: Mapping[str, str]) -> Allocation | None:
        if env.get("FLUX_JOB_NNODES", "").isdecimal():
            return Allocation(env.get("FLUX_JOB_ID"), int(env["FLUX_JOB_NNODES"]))
        if not env.get("FLUX_URI"):
            return None
        hosts = _count_own_hosts(env["FLUX_URI"], env.get("PATH", os.defpath))
        return Allocation(env.get("FLUX_ENCLOSING_ID"), hosts) if hosts else None


SCHEDULER = Flux()
