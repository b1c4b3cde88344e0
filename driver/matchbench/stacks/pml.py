"""Which of Open MPI's PMLs a command asks for, and which one a stack then really uses."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from matchbench.errors import UnsupportedError
from matchbench.stacks.shell import quote_output, run_briefly
from matchbench.stacks.stack import Stack
from matchbench.stacks.witness import read_ranks, spell_start

VARIABLE = "OMPI_MCA_pml"


def find_request(words: Sequence[str], env: Mapping[str, str]) -> str:
    """Such as "ob1", "ucx,ob1" or "^ucx". Empty where the library is left to choose."""
    requests = [value for key, value in pairwise(words) if key == "pml"]
    requests += [word.partition("=")[2] for word in words if word.startswith(f"{VARIABLE}=")]
    return requests[-1] if requests else env.get(VARIABLE, "")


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
    env = {name: value for name, value in stack.env.items() if not name.startswith("SLURM_")}
    if request:
        env[VARIABLE] = request
    done = run_briefly(spell_start(stack.library, threaded), env)
    ranks = read_ranks(done.stdout)
    if not ranks:
        raise UnsupportedError(
            f"{stack.version} does not start on this host ({quote_output(done.stderr)}), so its "
            "PML is unknown"
        )
    return ranks[0].pml
