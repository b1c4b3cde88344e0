"""How a library keeps its two queues, and what each entry costs that a search examines."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from matchbench.errors import InputError, UnsupportedError
from matchbench.files import read_text
from matchbench.instruments.interface import Structure, find_probe
from matchbench.profiling.profile import BINS, MIDDLES
from matchbench.reading.documents import build
from matchbench.schema import Count, Number

# Behind fewer entries, the fingerprint's rise in time is lost in the noise of the message itself.
LEAST_TIMED_DEPTH = 256


@dataclass(frozen=True)
class Queue:
    """As src/calls/queues.h models it. The costs are by the histogram bin of a search's depth."""

    structure: Structure
    stride: int = 0
    passes_wildcards: bool = True
    plain_ns: list[float] = field(default_factory=lambda: [1.0] * BINS)
    by_wildcard_ns: list[float] = field(default_factory=lambda: [1.0] * BINS)


@dataclass(frozen=True)
class Matching:
    posted: Queue
    unexpected: Queue

    def describe(self) -> str:
        if self.posted.structure == self.unexpected.structure:
            return f"both queues {self.posted.structure}"
        return f"posted queue {self.posted.structure}, unexpected {self.unexpected.structure}"

    def reshape(self, known: Queue) -> "Matching":
        """Another structure, at the same cost for each entry."""
        posted, unexpected = (
            replace(known, plain_ns=queue.plain_ns, by_wildcard_ns=queue.by_wildcard_ns)
            for queue in (self.posted, self.unexpected)
        )
        return Matching(posted, unexpected)


def find_known_queue(pml: str, engine: str) -> Queue | None:
    """As its source code has it, with a cost of 1 ns for each entry."""
    probe = find_probe(pml)
    known = probe.matcher.structures.get(engine) if probe else None
    return Queue(*known) if known else None


@dataclass(frozen=True)
class _Timing:
    depth: Count
    entry_ns: Annotated[Number, Field(ge=0)]


@dataclass(frozen=True)
class _Kind:
    verdict: str
    timings: list[_Timing]

    def list_costs(self) -> list[float]:
        """Empty unless searches pass entries of this kind."""
        timed = sorted((t.depth, t.entry_ns) for t in self.timings if t.depth >= LEAST_TIMED_DEPTH)
        if self.verdict != "passed" or not timed:
            return []
        depths, costs = zip(*timed, strict=True)
        return list(map(float, np.interp(np.log1p(MIDDLES), np.log1p(depths), costs)))


@dataclass(frozen=True)
class _Findings:
    colliding_tag: Count | None
    other_tags: _Kind
    colliding_tags: _Kind
    wildcards: _Kind

    def make_queue(self, structure: Literal[Structure, "unknown"], path: Path) -> Queue:
        """What the fingerprint left unknown must not be replayed as if it cost nothing."""
        in_a_table = (self.colliding_tags.verdict, self.wildcards.verdict)
        if structure == "unknown" or (structure == "hashed" and "unknown" in in_a_table):
            raise UnsupportedError(
                f"{path} leaves part of this MPI's matching unknown; replace it by the output of "
                "matchbench fingerprint --json on a quieter machine"
            )
        plain = self.other_tags.list_costs() or self.colliding_tags.list_costs()
        if not plain and structure not in ("hashed", "indexed"):
            raise InputError(f"{path} is damaged: its {structure} has no timings")
        # In a list, a wildcard's entry is like any other.
        by_wildcard = plain if self.wildcards.verdict == "unknown" else self.wildcards.list_costs()
        free = [0.0] * BINS
        # Where a hash has no stride, the first colliding tag is about its number of buckets.
        stride = self.colliding_tag or 0
        return Queue(structure, stride, bool(by_wildcard), plain or free, by_wildcard or free)


@dataclass(frozen=True)
class _Observed:
    posted_structure: Literal[Structure, "unknown"]
    unexpected_structure: Literal[Structure, "unknown"]
    posted: _Findings
    unexpected: _Findings


@dataclass(frozen=True)
class Origin:
    """What a fingerprint was taken with."""

    mpi_library: str
    pml: str | None
    variables: dict[str, str]
    stack: str = ""


def _read_records(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The run and the case. A user may have saved them, with a banner or blank lines."""
    lines = [line for line in read_text(path).split("\n") if line.lstrip().startswith("{")]
    try:
        run, case, _ = map(json.loads, lines)
    except (ValueError, RecursionError):
        run, case = {}, {}
    parts = (run.get("environment"), case.get("observed"))
    if case.get("status") != "ok" or not all(isinstance(part, dict) for part in parts):
        raise InputError(f"{path} is no whole fingerprint; remove it, and a new one is taken")
    return run, case


def read_origin(path: Path) -> Origin:
    run, case = _read_records(path)
    return build(Origin, run["environment"] | {"stack": case["observed"].get("stack", "")}, path)


def read_fingerprint(path: Path) -> Matching:
    observed = build(_Observed, _read_records(path)[1]["observed"], path)
    return Matching(
        observed.posted.make_queue(observed.posted_structure, path),
        observed.unexpected.make_queue(observed.unexpected_structure, path),
    )
