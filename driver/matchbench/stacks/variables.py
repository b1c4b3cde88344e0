"""The environment that every stack starts from, and which of its variables matter to a job."""

import os
import re
import shlex
from collections.abc import Mapping

from matchbench.files import find_suite
from matchbench.shell import environment_after
from matchbench.tuning import select_tuning

# These choose the libraries that a rank runs on.
LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT")
OF_THIS_SHELL = re.compile(r"_.*|BASH_FUNC_.*|PWD|OLDPWD|SHLVL")


def list_forwarded(env: Mapping[str, str], shell: Mapping[str, str]) -> list[str]:
    """What every rank needs: the tuning variables, ours, and whatever differs from the shell's."""
    names = {*select_tuning(env), *(name for name in LOADER_VARIABLES if name in env)}
    names |= {name for name in env if name.startswith("MATCHBENCH_")}
    names |= {name for name, value in env.items() if shell.get(name) != value}
    return sorted(name for name in names if not OF_THIS_SHELL.fullmatch(name))


def base_environment() -> dict[str, str]:
    """The user's, without a probe that they have sourced: the study says which to use."""
    unload = f". {shlex.quote(str(find_suite() / 'scripts/lib/unload-probes.sh'))}"
    # Bash would run the start-up file in BASH_ENV, which on many clusters loads modules again.
    start_up = {name: value for name, value in os.environ.items() if name == "BASH_ENV"}
    rest = {name: value for name, value in os.environ.items() if name not in start_up}
    env = environment_after([unload], rest, "unloading the probes") | start_up
    if os.geteuid() == 0:
        env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return env
