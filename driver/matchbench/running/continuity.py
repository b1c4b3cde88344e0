"""Compares each launch with earlier ones, in what only a running rank can see.

The folder's definition covers what is known before a launch. A new UCX beneath the same MPI, or
another processor, shows only here.
"""

from dataclasses import dataclass, field
from typing import Any

from matchbench.running.definition import find_change
from matchbench.running.folder import ResultFolder, refuse_mixing
from matchbench.running.outcomes import Record
from matchbench.running.pairing import Slot
from matchbench.stacks.placement import parse_cpus

Environment = dict[str, Any]
OF_EVERY_POINT = ["mpi_library", "cpu_model"]
OF_LIKE_POINTS = ["pml", "ucx_version"]  # other ranks or threads may get another transport
OF_ONE_PROGRAM = ["compiler", "compiler_flags"]


def _compare(names: list[str], old: Environment, new: Environment) -> str:
    known = [name for name in names if old.get(name) and new.get(name)]
    before, after = ({name: str(seen[name]) for name in known} for seen in (old, new))
    return find_change(before, after)


def _count_cpus(environment: Environment) -> dict[str, str]:
    counts = sorted({len(parse_cpus(cpus)) for cpus in environment.get("cpu_sets", [])})
    return {"the number of CPUs of a rank": ", ".join(map(str, counts))}


@dataclass
class Continuity:
    folder: ResultFolder
    _references: dict[str, Record | None] = field(default_factory=dict)  # a run of each variant

    def _compare_with_own_point(self, old: Environment, new: Environment) -> str:
        change = _compare(OF_EVERY_POINT + OF_LIKE_POINTS + OF_ONE_PROGRAM, old, new)
        return change or find_change(_count_cpus(old), _count_cpus(new))

    def _compare_with_another_point(self, variant: str, new: Environment) -> str:
        if self._references.get(variant) is None:
            self._references[variant] = self.folder.find_any_success(variant)
        old = (self._references[variant] or {}).get("environment", {})
        is_alike = all(old.get(name) == new.get(name) for name in ("ranks", "thread_level"))
        return _compare(OF_EVERY_POINT + OF_LIKE_POINTS if is_alike else OF_EVERY_POINT, old, new)

    def check(self, slot: Slot, run: Record) -> None:
        """Of a good launch. Raises where it must not join the folder."""
        new = run["environment"]
        if earlier := self.folder.find_earlier_success(slot):
            change = self._compare_with_own_point(earlier.get("environment", {}), new)
        else:
            change = self._compare_with_another_point(slot.variant, new)
        if change:
            raise refuse_mixing(self.folder.path, f"under '{slot.variant}', {change}")
