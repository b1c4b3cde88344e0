"""From a profile to a verdict: runs every check, and accounts for what none of them could see."""

from dataclasses import dataclass

from matchbench.advising import checks
from matchbench.advising.assessment import Assessment, assess, list_replay_caveats
from matchbench.advising.findings import (
    ABSTAIN,
    HANG,
    NO_GAIN,
    RESTRUCTURE,
    SWITCH,
    Finding,
    Remedy,
)
from matchbench.advising.remedies import ENGINE
from matchbench.advising.subject import Subject
from matchbench.discovery import list_definitions
from matchbench.profiling.profile import Profile


@dataclass(frozen=True)
class Advice:
    verdict: str
    findings: list[Finding]  # the worst first
    doubts: list[str]  # each alone rules out an all-clear
    caveats: list[str]
    matching: Assessment | None

    @property
    def deciding(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.decides]

    @property
    def remedies(self) -> list[Remedy]:
        return [remedy for finding in self.deciding for remedy in finding.remedies]


def _list_failures(profile: Profile) -> list[str]:
    ending = (
        "was killed, or is still running" if profile.status is None else f"exited {profile.status}"
    )
    troubles = [f"the command {ending}" if profile.status != 0 else "", profile.why_partial]
    said = "; ".join(filter(None, troubles))
    return [f"This rests on a run that went wrong: {said}."] if said else []


def _decide(findings: list[Finding], doubts: list[str]) -> str:
    deciding = next((each for each in findings if each.decides), None)
    if deciding is None:
        return ABSTAIN if doubts else NO_GAIN
    if deciding.kind == HANG:
        return HANG
    return SWITCH if deciding.remedies and deciding.remedies[0].name == ENGINE else RESTRUCTURE


def advise(subject: Subject) -> Advice:
    profile = subject.profile
    outcomes = [check(subject) for check in list_definitions(checks.__name__, "check")]
    findings = [finding for outcome in outcomes for finding in outcome.findings]
    findings.sort(key=lambda finding: (not finding.decides, -finding.share))
    doubts = [f"the profile is partial: {profile.why_partial}"] if profile.why_partial else []
    doubts += [profile.why_some_unprofiled] if profile.why_some_unprofiled else []
    doubts += sorted((outcome.doubt for outcome in outcomes if outcome.doubt), reverse=True)
    caveats = _list_failures(profile)
    is_replayed = subject.simulates or not profile.was_probed or any(f.call_sites for f in findings)
    if is_replayed and subject.replays:
        caveats += list_replay_caveats(subject, subject.replays)
    return Advice(_decide(findings, doubts), findings, doubts, caveats, assess(subject))
