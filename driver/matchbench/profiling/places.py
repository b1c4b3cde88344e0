"""From an address in the user's program to its file, line and function."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from matchbench.shell import ask


@dataclass(frozen=True)
class Place:
    address: str  # PROGRAM+OFFSET, or a Python file and its line
    line: str  # such as app.c:12, or else the address without its folder
    function: str = ""

    def __str__(self) -> str:
        return f"{self.line} in {self.function}" if self.function else self.line


class PlaceFinder:
    def __init__(self, written_in_the_run: Path) -> None:
        self._run_ended = written_in_the_run.stat().st_mtime
        self._known: dict[str, Place] = {}

    def _look_up(self, program: str, offsets: list[str]) -> None:
        # A program that was built again since then would give another line. Path.is_file would
        # raise for one in another user's closed folder.
        if not os.path.isfile(program) or Path(program).stat().st_mtime > self._run_ended:  # noqa: PTH113
            return
        words = ["addr2line", "--functions", "--demangle", "--basenames", f"--exe={program}"]
        answers = ask([*words, *offsets], os.environ).splitlines()
        for offset, function, line in zip(offsets, answers[::2], answers[1::2], strict=False):
            plain, known = self._known[f"{program}+{offset}"], re.match(r"[^?].*?:[1-9]\d*", line)
            self._known[plain.address] = Place(
                plain.address, known[0] if known else plain.line, function.replace("??", "")
            )

    def find(self, addresses: Sequence[str]) -> list[Place]:
        wanted: dict[str, list[str]] = {}
        for address in set(addresses) - self._known.keys():
            self._known[address] = Place(address, Path(address).name)
            if found := re.fullmatch(r"(.*)\+(0x[0-9a-f]+)", address):
                wanted.setdefault(found[1], []).append(found[2])
        for program, offsets in wanted.items():
            self._look_up(program, offsets)
        return [self._known[address] for address in addresses]
