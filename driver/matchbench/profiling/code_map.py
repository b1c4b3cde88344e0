"""Which of an MPI's instructions search, take locks, wait or move data, as src/map_code found."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from matchbench.errors import UnsupportedError, say
from matchbench.files import read_text
from matchbench.profiling import surveys
from matchbench.profiling.conditions import Conditions, parse_conditions
from matchbench.profiling.times import Array
from matchbench.reading.documents import build, read_document
from matchbench.schema import Count, Number
from matchbench.shell import quote_output
from matchbench.stacks import trial
from matchbench.stacks.building import CODE_MAPPER, build_helper
from matchbench.stacks.launchers import Launcher
from matchbench.stacks.site import Site

KIND, FORMAT = "matchbench code map", 1
LIMIT_SECONDS = 60
# Some transports have room for only about a thousand open receives.
OPEN_RECEIVES = [8192, 896]
OFFSET_BITS = 32
LINE_BITS = 6  # code other than a search is known to the nearest 64 bytes
# Below this for each entry, a call does not pass the queue. No list is walked so quickly.
LEAST_NS_FOR_AN_ENTRY = 0.2
GROWTH = 8  # of an instruction's time behind the long queue, for it to be part of the search
LARGEST_GAP = 32  # bytes between sampled instructions of one loop
LEAST_SAMPLES_OF_A_LOOP = 5
LEAST_EXPLAINED = 0.5  # of the time that the long queue adds
LEAST_FAMILIAR_SHARE = 0.01
LEAST_SHARE_OF_CONTENTION, GROWTH_UNDER_CONTENTION = 0.02, 5


class Role(IntEnum):
    UNKNOWN = 0
    BOOKKEEPING = 1
    MOVING = 2
    CONTENDED = 3  # slow only while another thread is inside too
    WAITING = 4
    LOCK = 5
    POSTED_SEARCH = 6
    UNEXPECTED_SEARCH = 7


Offset = Annotated[int, Field(strict=True, ge=0, lt=1 << OFFSET_BITS)]
Samples = dict[Annotated[str, Field(pattern="^[0-9a-f]{16}$")], list[Offset]]


def make_address(build: int | Array, offset: int | Array) -> int | Array:
    """One number for an instruction, in which neighbours stay neighbours."""
    return build >> OFFSET_BITS << OFFSET_BITS | offset


def _count(samples: Samples) -> Counter[int]:
    return Counter(
        int(make_address(int(build, 16), offset))
        for build, offsets in samples.items()
        for offset in offsets
    )


def _count_lines(samples: Samples) -> Counter[int]:
    return Counter(address >> LINE_BITS for address in _count(samples).elements())


@dataclass(frozen=True)
class _Run:
    calls: Annotated[int, Field(gt=0)]
    samples: Samples
    quickest_ns: Number = 0


@dataclass(frozen=True)
class _Search:
    queue: Literal["posted", "unexpected"]
    fillers: str
    entrance: str
    depth: Count
    behind: _Run
    without: _Run


@dataclass(frozen=True)
class _Sharing:
    alone: _Run
    together: _Run


@dataclass(frozen=True)
class _Document:
    period_ns: Count
    small_calls: Samples
    waiting: Samples
    moving: Samples
    searches: list[_Search]
    plain_locks: list[_Run]
    sharing: _Sharing | None
    stack: str
    transport: dict[str, str] = field(default_factory=dict)
    hosts: Count = 1


@dataclass(frozen=True)
class CodeMap:
    searches: dict[int, Role]  # by address
    lines: dict[int, Role]  # the rest, by the address of a line
    familiar: set[int]  # the lines that were hot with no long queue, and so hide no search
    shallow_ns: float  # that a message spends in those loops behind no other
    unexplained: list[str]  # calls that a long queue slows down in code that was not found
    builds: set[int]  # of the files of MPI that were loaded
    hosts: int

    def find_roles(self, addresses: Array) -> Array:
        distinct, positions = np.unique(addresses, return_inverse=True)
        roles = [
            self.searches.get(address) or self.lines.get(address >> LINE_BITS, Role.UNKNOWN)
            for address in distinct.tolist()
        ]
        found: Array = np.array(roles, dtype=int)[positions]
        return found


def _join_neighbours(addresses: Iterable[int]) -> list[range]:
    stretches: list[range] = []
    for address in sorted(addresses):
        is_near = stretches and address - stretches[-1].stop < LARGEST_GAP
        stretches.append(range(stretches.pop().start if is_near else address, address + 1))
    return stretches


def _find_loops(search: _Search, idle: Counter[int]) -> list[range]:
    """A card's search, or a partner that has lost its CPU, makes only the idle code grow."""
    behind, without = _count(search.behind.samples), _count(search.without.samples)
    scale = GROWTH * search.behind.calls / search.without.calls
    grown = (a for a, count in behind.items() if count > scale * without[a] and not idle[a])
    return [
        loop
        for loop in _join_neighbours(grown)
        if (count := sum(behind[address] for address in loop)) >= LEAST_SAMPLES_OF_A_LOOP
        and count > scale * (1 + sum(without[address] for address in loop))
        and not any(idle[address] for address in loop)
    ]


def _find_ns_in(addresses: dict[int, Role], runs: list[_Run], period_ns: int) -> float:
    """For each call."""
    counts = (count for run in runs for a, count in _count(run.samples).items() if a in addresses)
    return sum(counts) * period_ns / max(sum(run.calls for run in runs), 1)


def _find_added_ns(search: _Search) -> float:
    """Zero for a call that does not pass the queue."""
    added = search.behind.quickest_ns - search.without.quickest_ns
    least = max(LEAST_NS_FOR_AN_ENTRY * search.depth, search.without.quickest_ns)
    return added if added > least else 0


def _find_contended_lines(sharing: _Sharing) -> list[int]:
    alone, together = _count_lines(sharing.alone.samples), _count_lines(sharing.together.samples)
    scale = GROWTH_UNDER_CONTENTION * sharing.together.calls / sharing.alone.calls
    least = LEAST_SHARE_OF_CONTENTION * together.total()
    return [line for line, count in together.items() if count > max(least, scale * alone[line])]


def _map_lines(document: _Document) -> dict[int, Role]:
    """Nearly every experiment waits and takes locks too, so the later roles overrule."""
    shallow = [document.small_calls, *(search.without.samples for search in document.searches)]
    shallow += [document.sharing.alone.samples] if document.sharing else []
    lines = {line: Role.BOOKKEEPING for samples in shallow for line in _count_lines(samples)}
    lines |= dict.fromkeys(_count_lines(document.moving), Role.MOVING)
    if document.sharing:
        lines |= dict.fromkeys(_find_contended_lines(document.sharing), Role.CONTENDED)
    lines |= dict.fromkeys(_count_lines(document.waiting), Role.WAITING)
    locks = (line for run in document.plain_locks for line in _count_lines(run.samples))
    return lines | dict.fromkeys(locks, Role.LOCK)


def _find_familiar_lines(document: _Document) -> set[int]:
    """A search behind no other entry leaves a sample or two in its loop."""
    runs = [search.without for search in document.searches]
    runs += [document.sharing.alone, document.sharing.together] if document.sharing else []
    experiments = [document.small_calls, document.waiting, document.moving]
    return {
        line
        for counts in map(_count_lines, [*experiments, *(run.samples for run in runs)])
        for line, count in counts.items()
        if count >= max(LEAST_SAMPLES_OF_A_LOOP, LEAST_FAMILIAR_SHARE * counts.total())
    }


def _read(path: Path) -> _Document:
    return build(_Document, read_document(path, KIND, FORMAT), path)


def read_code_map(path: Path) -> CodeMap:
    document = _read(path)
    idle = _count(document.waiting)
    slowed = [search for search in document.searches if _find_added_ns(search)]
    searches: dict[int, Role] = {}
    for role in (Role.POSTED_SEARCH, Role.UNEXPECTED_SEARCH):
        own = (search for search in document.searches if role.name.startswith(search.queue.upper()))
        found = (
            address for search in own for loop in _find_loops(search, idle) for address in loop
        )
        searches |= {address: role for loop in _join_neighbours(found) for address in loop}
    unexplained = [
        f"{search.entrance} behind {search.fillers}"
        for search in slowed
        if _find_ns_in(searches, [search.behind], document.period_ns)
        < LEAST_EXPLAINED * _find_added_ns(search)
    ]
    shallow = [search.without for search in document.searches]
    builds = parse_conditions(document.stack, {}, "", path).builds.values()
    return CodeMap(
        searches,
        _map_lines(document),
        _find_familiar_lines(document),
        _find_ns_in(searches, shallow, document.period_ns),
        unexplained,
        {int(build, 16) for build in builds},
        document.hosts,
    )


@dataclass
class CodeSurvey:
    level: Literal["single", "multiple"]
    is_probed: bool  # then it need not find the searches
    name: str = "code-map.json"
    title: str = "map of MPI's code"

    @property
    def kind(self) -> str:
        return f"{self.title} {self.level} {self.is_probed}"

    def take(self, launcher: Launcher, site: Site, job: Conditions) -> tuple[str, bool]:
        stack, layout = launcher.stack, site.lay_out(surveys.RANKS, self.level == "multiple")
        program = build_helper(stack, CODE_MAPPER)
        say(f"finding the code in which {stack.version} searches and waits; that takes seconds")
        with surveys.make_scratch(launcher) as scratch:
            path = scratch / self.name
            for receives in [0] if self.is_probed else OPEN_RECEIVES:
                words = [str(program), self.level, str(receives), str(path)]
                output = surveys.launch(launcher, layout, words, scratch, LIMIT_SECONDS)
                if path.exists():
                    break
            if not path.exists():  # it may be the stack that is at fault
                trial.try_launch(launcher, layout, stack.env | launcher.list_controls(layout), [])
                raise UnsupportedError(f"no {self.title}: {quote_output(output)}")
            is_good = not read_code_map(path).unexplained
            origin = {"transport": job.transport, "hosts": layout.hosts_used}
            return json.dumps(json.loads(read_text(path)) | origin), is_good

    def find_misfit(self, path: Path, job: Conditions) -> str:
        """The same instructions search on any processor, so a login node's map will do."""
        document = _read(path)
        own = parse_conditions(document.stack, document.transport, "", path)
        if not (self.is_probed or document.searches):
            return "a probe"
        return ("" if self.is_probed else job.find_other_build(own)) or job.find_other_setting(own)
