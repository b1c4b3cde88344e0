"""Gets our variables to every rank of a user's own command.

A rank without them would be missing from the profile, and the others could not align their clocks
with it. Hydra and srun pass on the whole environment unless told otherwise, but Open MPI's
launcher gives other hosts only Open MPI's own variables.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from matchbench.schedulers.interface import list_launching

EXPORT = "--export"
LAUNCHER = re.compile(r"(mpirun|mpiexec|orterun|oshrun)(\.\w+)?")
PRELOAD = "LD_PRELOAD"
HYDRAS_SETTERS = ("-env", "-genv")  # each is followed by a name and a value
USERS_LIST = "mca_base_env_list"
# Open MPI 4 gathers the -x lines of tuning files here, and gives them to every program.
LIST_OF_OPEN_MPI_4 = "OMPI_MCA_mca_base_env_list_internal"
LIST_OF_OPEN_MPI_5 = "PMIX_MCA_pmdl_ompi_include_envars"
USUAL_IN_OPEN_MPI_5 = "OMPI_*,OPAL_*"

Launch = tuple[list[str], dict[str, str]]  # the command and its environment


def find_launcher(words: Sequence[str]) -> int | None:
    return next((at for at, word in enumerate(words) if LAUNCHER.fullmatch(Path(word).name)), None)


def _is_export_list(words: Sequence[str], at: int) -> bool:
    """Whether that word is a scheduler's list of the variables that ranks get."""
    is_list = words[at].startswith(f"{EXPORT}=") or (at > 0 and words[at - 1] == EXPORT)
    return is_list and any(Path(word).name in list_launching() for word in words[:at])


def keep_in_exports(words: Sequence[str], names: Sequence[str]) -> list[str]:
    """A list without ALL would keep our variables from the ranks."""
    longer = list(words)
    for at in (at for at in range(len(words)) if _is_export_list(words, at)):
        option = f"{EXPORT}=" if words[at].startswith(f"{EXPORT}=") else ""
        listed = words[at].removeprefix(option).split(",")
        if "ALL" not in map(str.upper, listed):
            kept = [entry for entry in listed if entry.upper() != "NONE"]
            given = {entry.partition("=")[0] for entry in kept}
            longer[at] = option + ",".join([*kept, *(n for n in names if n not in given)])
    return longer


def preload(words: Sequence[str], env: Mapping[str, str], library: Path) -> Launch:
    """The command and the variable. A preload in the command would replace ours, so it grows."""

    def add_to(earlier: str) -> str:
        return f"{earlier}:{library}" if earlier else str(library)

    longer, inherited = list(words), env.get(PRELOAD, "")
    for at, word in enumerate(words):
        if _is_export_list(words, at):
            if given := re.search(rf"(?:^|[=,]){PRELOAD}=([^,]*)", word):
                longer[at] = word[: given.start(1)] + add_to(given[1]) + word[given.end(1) :]
                inherited = inherited or given[1]  # with ALL, our variable overrules the list's
        elif word.startswith(f"{PRELOAD}="):
            longer[at] = f"{PRELOAD}={add_to(word.partition('=')[2])}"
        elif at >= 2 and words[at - 2] in HYDRAS_SETTERS and words[at - 1] == PRELOAD:
            longer[at] = add_to(word)
    return longer, {PRELOAD: add_to(inherited)}


def _export_to_each_program(words: list[str], launcher: int, names: Sequence[str]) -> list[str]:
    """A -x holds only as far as the next colon."""
    options = [word for name in names for word in ("-x", name)]
    longer = [*words[: launcher + 1], *options]
    for word in words[launcher + 1 :]:
        longer += [word, *options] if word == ":" else [word]
    return longer


def _forward_in_open_mpi_4(words: list[str], env: dict[str, str], names: Sequence[str]) -> Launch:
    # It refuses any other way beside the user's own list.
    delimiter = env.get(f"OMPI_MCA_{USERS_LIST}_delimiter", ";")
    if USERS_LIST in words[:-1]:
        at = words.index(USERS_LIST) + 1
        return [*words[:at], delimiter.join([words[at], *names]), *words[at + 1 :]], env
    if (variable := f"OMPI_MCA_{USERS_LIST}") in env:
        return words, env | {variable: delimiter.join([env[variable], *names])}
    launcher = find_launcher(words)
    if launcher is not None and not {"--app", "-app"}.intersection(words):
        return _export_to_each_program(words, launcher, names), env
    # The programs are named inside a script or a file.
    return words, env | {LIST_OF_OPEN_MPI_4: ";".join(names)}


def forward(words: list[str], env: dict[str, str], names: Sequence[str], version: str) -> Launch:
    """`version` is such as "Open MPI 4.1.4"."""
    if not names:
        return words, env
    if re.search(r" [1-4]\.", version):
        return _forward_in_open_mpi_4(words, env, names)
    earlier = env.get(LIST_OF_OPEN_MPI_5, USUAL_IN_OPEN_MPI_5)
    return words, env | {LIST_OF_OPEN_MPI_5: ",".join([*names, earlier])}
