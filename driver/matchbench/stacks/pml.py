"""Which of Open MPI's PMLs a command asks for, and which one a stack then really uses."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from matchbench.errors import UnsupportedError
from matchbench.schedulers.interface import leave_job
from matchbench.shell import ask, quote_output, run_briefly
from matchbench.stacks.identity import name_start, read_ranks
from matchbench.stacks.stack import Stack

VARIABLE = "OMPI_MCA_pml"
MCA_OPTION = re.compile(r"--?(g|omp)?mca")
TUNING_FILE_OPTIONS = {"tune": "mca_base_envar_file_prefix", "am": "mca_base_param_file_prefix"}
STEERING_ASSIGNMENT = re.compile(r"((?:OMPI_MCA|UCX|FI|PSM\d?)_\w+)=(.*)", re.DOTALL)


def find_request(words: Sequence[str], env: Mapping[str, str]) -> str:
    """Such as "ob1", "ucx,ob1" or "^ucx". Empty where the library is left to choose."""
    requests = [value for key, value in pairwise(words) if key == "pml"]
    requests += [word.partition("=")[2] for word in words if word.startswith(f"{VARIABLE}=")]
    return requests[-1] if requests else env.get(VARIABLE, "")


def read_request(stack: Stack) -> str:
    """As find_request, but Open MPI itself is asked, so its parameter files count too."""
    words = [stack.find_tool("ompi_info"), "--param", "pml", "all", "--level", "9", "--parsable"]
    found = re.search(r':param:pml:value:"?([^"\n]*)', ask(words, stack.env))
    return found[1] if found else find_request([], stack.env)


def excludes(request: str, pml: str) -> bool:
    names = request.removeprefix("^").split(",")
    if request.startswith("^"):
        return pml in names
    return bool(request) and pml not in names


def observe_without_launcher(
    stack: Stack, launcher_args: Sequence[str], threaded: bool = True
) -> str:
    """What one process on this host chooses. A login node may choose otherwise than a job."""
    request = find_request(launcher_args, stack.env)
    env = leave_job(stack.env)
    if request:
        env[VARIABLE] = request
    done = run_briefly([stack.library.identifier, name_start(threaded)], env)
    ranks = read_ranks(done.stdout)
    if not ranks:
        raise UnsupportedError(
            f"{stack.version} does not start on this host ({quote_output(done.stderr)}), so its "
            "PML is unknown"
        )
    return ranks[0].pml


def read_settings(words: Sequence[str]) -> dict[str, str]:
    """As variables, whatever a command line sets that can sway the choice of PML."""
    assignments = map(STEERING_ASSIGNMENT.fullmatch, words)
    settings = {found[1]: found[2] for found in assignments if found}
    for option, name, value in zip(words, words[1:], [*words[2:], ""], strict=False):
        if MCA_OPTION.fullmatch(option):
            settings[f"OMPI_MCA_{name}"] = value
        elif option.startswith("-") and option.lstrip("-") in TUNING_FILE_OPTIONS:
            settings[f"OMPI_MCA_{TUNING_FILE_OPTIONS[option.lstrip('-')]}"] = name
    return settings


def predict(words: Sequence[str], stack: Stack) -> str:
    """The PML of a user's own command: the one that it names, or else this host's choice."""
    request = find_request(words, stack.env)
    if re.fullmatch(r"\w+", request):
        return request
    as_typed = replace(stack, env=stack.env | read_settings(words))
    return observe_without_launcher(as_typed, words, threaded=False)
