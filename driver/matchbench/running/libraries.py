"""Refuses a variant whose programs would run on another MPI than the one that it names."""

from collections.abc import Sequence
from pathlib import Path

from matchbench.errors import UnsupportedError
from matchbench.running.named_files import list_named_programs
from matchbench.running.study import Study
from matchbench.running.study_file import Variant, name_for_variant
from matchbench.stacks.stack import Stack, describe_wrong_library, find_foreign_mpi
from matchbench.stacks.variables import LOADER_VARIABLES


def _list_outside_programs(study: Study, spec: Variant, stack: Stack) -> list[Path]:
    own = (one.name for one in study.benchmarks if one.is_own_program)
    programs = [Path(name_for_variant(name, spec)) for name in own]
    for command in study.commands:
        words = [name_for_variant(word, spec) for word in command.command]
        programs += list_named_programs(words, command.directory, stack.env)
    return programs


def require_own_libraries(study: Study, stacks: Sequence[Stack]) -> None:
    """Under another MPI's launcher each rank would run alone, and under the wrong label."""
    has_one_wrapper = len({stack.library.linked_file for stack in stacks}) == 1
    for spec, stack in zip(study.variants, stacks, strict=True):
        # That is how a study compares libraries of one binary interface.
        is_meant = has_one_wrapper and not spec.env.keys().isdisjoint(LOADER_VARIABLES)
        if (wrong := describe_wrong_library(stack)) and not is_meant:
            raise UnsupportedError(f"variant '{spec.name}': {wrong}")
        for path in _list_outside_programs(study, spec, stack):
            if foreign := find_foreign_mpi(path, stack):
                raise UnsupportedError(
                    f"variant '{spec.name}' is {stack.version}, but {path} is linked to "
                    f"{foreign}; build it with {stack.mpicc}"
                )
