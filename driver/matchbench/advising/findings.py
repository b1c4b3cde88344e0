"""What a check finds, and the verdicts that follow. The terminal, page and JSON render these."""

from dataclasses import dataclass, field

SWITCH, RESTRUCTURE, NO_GAIN, ABSTAIN = "switch", "restructure", "no gain", "abstain"
HANG = "hang"  # a verdict, and the kind of finding that gives it
WORTHWHILE = 0.05  # of the run
MEASURED, SIMULATED, ESTIMATED = "measured", "simulated", "estimated"


@dataclass(frozen=True)
class Remedy:
    name: str
    action: str
    gain: float | None = None  # as a share of the run; never measured
    source: str = ""  # of the gain
    variables: dict[str, str] = field(default_factory=dict)  # that apply it to the program as it is
    speed_up: float | None = None  # of a benchmark on the same MPI; measured


@dataclass(frozen=True)
class CallSite:
    role: str
    address: str  # PROGRAM+OFFSET
    place: str  # its file, line and function, as far as they are known
    share: float  # of the time in matching
    source: str


@dataclass(frozen=True)
class Stance:
    """Where one thread of an unfinished job stood."""

    rank: int
    thread: int  # in the order of their first calls
    function: str  # of its latest call
    place: str
    is_waiting: bool  # in that call; otherwise it was outside MPI
    stalled_seconds: float
    waits_for: str
    unmatched: list[str]  # the messages to its rank that no receive asked for


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str
    share: float  # of the worst rank's run that it costs, by which findings are ranked
    places: list[str]  # such as app.c:12
    remedies: list[Remedy]  # the best first
    details: list[str] = field(default_factory=list)
    ruled_out: list[str] = field(default_factory=list)  # remedies that were tried, and do not help
    untried: list[str] = field(default_factory=list)  # remedies that may help, with the reason
    call_sites: list[CallSite] = field(default_factory=list)
    decides: bool = True  # otherwise it leaves the verdict alone
    cause: str = ""  # of a hang
    threads: list[Stance] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    """Of one check. One that finds nothing must have seen enough to know that."""

    findings: list[Finding] = field(default_factory=list)
    doubt: str = ""  # why it cannot give the all-clear
