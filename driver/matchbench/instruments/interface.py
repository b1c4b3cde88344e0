"""What the driver asks of an instrument: a probe inside an MPI, or a library preloaded beside it.

A module of this package defines INSTRUMENT, an instance of a subclass of Instrument. The rest of
the driver chooses among them by what they can do, and never by name.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Literal

from matchbench.discovery import find_back_ends
from matchbench.errors import UnsupportedError
from matchbench.stacks.stack import Stack

PARAMETER_PREFIX = "OMPI_MCA_pml_ob1_match_"
# Every probe takes its engine from the first of these, or else from the second.
ENGINE_VARIABLE = f"{PARAMETER_PREFIX}engine"
OWN_ENGINE_VARIABLE = "MATCHBENCH_ENGINE"
# The benchmarks take their --probe from this, under any probe.
LEVEL_VARIABLE = "OMPI_MCA_pml_ob1_match_probe"
STOCK_ENGINE = "stock"  # the library's own matching

Structure = Literal["global-list", "per-communicator-list", "per-peer-list", "hashed", "indexed"]
Check = tuple[str, bool | None, str]  # its subject, whether it holds if known, and the detail
Sources = Mapping[str, Path]  # that the user has named, by the instrument that is built from each


class Measure(Enum):
    SEARCHES = "each search's depth and time, which makes the instrument a probe"
    CALLS = "the program's calls of MPI, and their order"


@dataclass(frozen=True)
class ProfileRequest:
    folder: Path  # in which each rank writes its files
    engine: str
    trace_bytes: int  # 0 for no trace
    counts: bool  # otherwise only the run time is wanted


@dataclass(frozen=True)
class Attachment:
    """What each rank of a profiled command needs."""

    variables: dict[str, str]
    preload: Path | None = None


@dataclass(frozen=True)
class Matcher:
    """The layer of Open MPI whose searches a probe sees, and the engines that it puts there."""

    engines: Sequence[str] = (STOCK_ENGINE,)
    has_every_engine: bool = False  # of src/match, so that `engines` need not list them
    # How each engine that can be simulated keeps its queues, and the stride of its hash.
    structures: Mapping[str, tuple[Structure, int]] = field(default_factory=dict)
    # Further variables, for where naming the PML is not enough to make Open MPI take it.
    insisting: Mapping[str, str] = field(default_factory=dict)


class Instrument:
    name: str
    measures: frozenset[Measure]
    matcher = Matcher(engines=())

    @property
    def preference(self) -> int:
        """Where several can do a job, the lowest number is used."""
        return 50

    @property
    def pml(self) -> str:
        """The PML of Open MPI that a probe is inside."""
        return ""

    @property
    def variables(self) -> list[str]:
        """The settings that a program would ignore in silence without this instrument."""
        return []

    # Do I fit this stack?

    def check_fit(self, stack: Stack) -> str:
        """What it would be built for. Raises UnsupportedError with the reason if it cannot be."""
        return stack.version

    def examine(self, stack: Stack) -> Iterator[Check]:
        """For doctor: what else a user should know of the library that it goes into."""
        yield from ()

    def explain_lack_of_threads(self, stack: Stack) -> str:
        """Why its PML declines MPI_THREAD_MULTIPLE on any host, and the cure. Else nothing."""
        return ""

    def identify_library(self, stack: Stack) -> dict[str, str]:
        """What can change beneath an MPI that has not, by a name for messages."""
        return {}

    def list_parameter_files(self, stack: Stack) -> list[Path]:
        """The files of NAME=VALUE lines that this library reads unasked, even absent ones."""
        return []

    def read_settings(
        self, stack: Stack, libraries: Sequence[str]
    ) -> tuple[dict[str, str], set[str]]:
        """Of its library, if a job has loaded that: the values, and all the names that it reads."""
        return {}, set()

    # How am I built and loaded?

    def build(self, stack: Stack, source: Path | None = None) -> Path:
        """The file that loads it. Raises UnsupportedError where it cannot be had."""
        raise NotImplementedError

    def load(self, stack: Stack, source: Path | None = None) -> dict[str, str]:
        """The stack's environment with it built and loaded. A probe also selects its PML."""
        return stack.env

    def is_in_shell(self, stack: Stack) -> bool:
        """Whether the user has loaded it for this stack already."""
        return False

    def attach(self, stack: Stack, request: ProfileRequest) -> Attachment:
        """Makes it write a profile, once it is loaded."""
        raise NotImplementedError

    # Which engines do I offer?

    def offers(self, engine: str) -> bool:
        return self.matcher.has_every_engine or engine in self.matcher.engines

    def list_engines(self, stack: Stack, loaded: Mapping[str, str]) -> Sequence[str]:
        """Those of the build that is loaded in that environment."""
        return self.matcher.engines

    def would_give_way(self, env: Mapping[str, str], has_given_way: bool) -> bool:
        """Whether its engines would leave matching to a card. One may have done so in a profile."""
        return False

    def warn_of_selecting(self) -> None:
        """Called where its PML replaces the one that a command would have used."""


@functools.cache
def list_instruments() -> list[Instrument]:
    return find_back_ends(__package__, "INSTRUMENT")


def list_probes() -> dict[str, Instrument]:
    """By name, the preferred one first."""
    return {each.name: each for each in list_instruments() if Measure.SEARCHES in each.measures}


def find_probe(pml: str) -> Instrument | None:
    return next((probe for probe in list_probes().values() if probe.pml == pml), None)


def require_probe(pml: str) -> Instrument:
    if probe := find_probe(pml):
        return probe
    known = " and ".join(probe.pml for probe in list_probes().values())
    raise UnsupportedError(f"the probes see pml {known}, and this stack uses pml {pml}")


def require_open_mpi(stack: Stack) -> None:
    if not stack.family.has_pml:
        raise UnsupportedError(f"the probes need Open MPI, and this is {stack.version}")


def find_probe_with_every_engine() -> Instrument:
    """The models and the replays of the advice are made for this one."""
    return next(probe for probe in list_probes().values() if probe.matcher.has_every_engine)


def find_call_tracer() -> Instrument:
    return next(each for each in list_instruments() if Measure.CALLS in each.measures)
