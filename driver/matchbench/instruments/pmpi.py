"""The PMPI library, which is preloaded and sees a program's calls under any MPI."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from matchbench.errors import InputError
from matchbench.instruments.interface import Attachment, Instrument, Measure, ProfileRequest
from matchbench.shell import ask
from matchbench.stacks.building import build_suite
from matchbench.stacks.stack import Stack

TARGET = "matchbench_pmpi"
VARIABLE = "MATCHBENCH_PROFILE"


def _list_mpi_libraries(path: str | Path, stack: Stack) -> set[str]:
    return set(re.findall(r"\blibmpi(?:ch)?\.so\.\d+", ask(["ldd", str(path)], stack.env)))


class PmpiLibrary(Instrument):
    name = "pmpi"
    measures = frozenset({Measure.CALLS})

    def build(self, stack: Stack, source: Path | None = None) -> Path:
        folder = build_suite(stack, [TARGET]).folder
        found = sorted(folder.glob(f"lib*/**/lib{TARGET}.so"))
        if not found:
            raise InputError(f"{folder} lacks lib{TARGET}.so; build all of it")
        return found[0]

    def check_command(self, stack: Stack, words: Sequence[str]) -> None:
        library = self.build(stack)
        ours = _list_mpi_libraries(library, stack)
        for program in filter(None, map(shutil.which, words)):
            if theirs := _list_mpi_libraries(program, stack) - ours:
                raise InputError(
                    f"{program} uses {theirs.pop()}, which is not {stack.version}; name its MPI "
                    "with --mpicc"
                )
        if re.search(r"[\s:]", str(library)):
            raise InputError(
                f"LD_PRELOAD cannot hold '{library}'; set MATCHBENCH_CACHE to a plain path"
            )

    def attach(self, stack: Stack, request: ProfileRequest) -> Attachment:
        folder, trace_bytes = str(request.folder), str(request.trace_bytes)
        variables = {VARIABLE: folder, f"{VARIABLE}_TRACE_BYTES": trace_bytes}
        return Attachment(variables, preload=self.build(stack))


INSTRUMENT = PmpiLibrary()
