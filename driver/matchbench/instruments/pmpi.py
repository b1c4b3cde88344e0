"""The PMPI library, which is preloaded and sees a program's calls under any MPI."""

import re
from pathlib import Path

from matchbench.errors import InputError
from matchbench.instruments.interface import Attachment, Instrument, Measure, ProfileRequest
from matchbench.stacks.building import build_suite
from matchbench.stacks.stack import Stack

TARGET = "matchbench_pmpi"
VARIABLE = "MATCHBENCH_PROFILE"


class PmpiLibrary(Instrument):
    name = "pmpi"
    measures = frozenset({Measure.CALLS})

    def build(self, stack: Stack, source: Path | None = None) -> Path:
        folder = build_suite(stack, [TARGET]).folder
        found = sorted(folder.glob(f"lib*/**/lib{TARGET}.so"))
        if not found:
            raise InputError(f"{folder} lacks lib{TARGET}.so; build all of it")
        if re.search(r"[\s:]", str(found[0])):
            raise InputError(
                f"LD_PRELOAD cannot hold '{found[0]}'; set MATCHBENCH_CACHE to a plain path"
            )
        return found[0]

    def attach(self, stack: Stack, request: ProfileRequest) -> Attachment:
        variables = {
            VARIABLE: str(request.folder),
            f"{VARIABLE}_TRACE_BYTES": str(request.trace_bytes),
            f"{VARIABLE}_MPI": Path(stack.library.file).name,
        }
        return Attachment(variables, preload=self.build(stack))


INSTRUMENT = PmpiLibrary()
