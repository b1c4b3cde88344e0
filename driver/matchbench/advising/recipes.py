"""Applies a remedy's variables to the user's own command."""

from collections.abc import Mapping, Sequence

from matchbench.instruments.interface import ENGINE_VARIABLE
from matchbench.stacks import pml


def set_engine(words: Sequence[str], old: str, new: str) -> list[str]:
    """Where the command itself names the engine, a variable would not change it."""
    flags = ["--engine", ENGINE_VARIABLE.removeprefix("OMPI_MCA_")]
    joined = {f"{name}={old}": f"{name}={new}" for name in ("--engine", ENGINE_VARIABLE)}
    return [
        new if word == old and before in flags else joined.get(word, word)
        for before, word in zip(["", *words], words, strict=False)
    ]


def _set_pml(words: Sequence[str], new: str) -> list[str]:
    changed = list(words)
    for at, word in enumerate(words):
        if word.startswith(f"{pml.VARIABLE}="):
            changed[at] = f"{pml.VARIABLE}={new}"
        elif at >= 2 and words[at - 2].endswith("mca") and words[at - 1] == "pml":
            changed[at] = new
    return changed


def apply_variables(words: Sequence[str], engine: str, variables: Mapping[str, str]) -> list[str]:
    """The command, without what would overrule the variables. `engine` is the one that it ran."""
    changed = set_engine(words, engine, variables.get(ENGINE_VARIABLE, engine))
    return _set_pml(changed, variables[pml.VARIABLE]) if pml.VARIABLE in variables else changed
