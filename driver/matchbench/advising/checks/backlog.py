"""Do so many receives or messages wait that they matter, even if no search has to pass them?"""

import numpy as np

from matchbench.advising.findings import Finding, Outcome
from matchbench.advising.queues import NOUNS, find_causes
from matchbench.advising.subject import Subject
from matchbench.profiling.backlog import MEASURED, POSTED, QUEUES, Backlog

# Not many more fill a card's list, and in software they take megabytes.
LEAST_ENTRIES = 10000
MEGABYTE = 10**6


def _describe(backlog: Backlog, queue: str) -> str:
    peaks = backlog.queues[queue]
    at, source = peaks.worst, "measured by the probe" if peaks.source == MEASURED else peaks.source
    process = backlog.processes[at]
    if peaks.source != MEASURED and not np.isnan(peaks.bounds[at]):
        source += f"; the bound is {peaks.bounds[at]:,.0f}"
    text = f"Rank {process.rank} had up to {peaks.entries[at]:,.0f} {NOUNS[queue]} ({source})."
    if queue == POSTED:
        return text
    if not np.isnan(peaks.bytes[at]):
        text += (
            f" They held {peaks.bytes[at] / MEGABYTE:,.1f} MB of data (estimated), beside MPI's "
            "own memory for each."
        )
    if process.timing and process.timing.peak_resident_bytes:
        peak = process.timing.peak_resident_bytes / MEGABYTE
        text += f" The process's memory peaked at {peak:,.0f} MB (measured)."
    return text


def _make_finding(subject: Subject, text: str, process: int, queue: str) -> Finding:
    causes = find_causes(subject, process, queue)
    return Finding("backlog", text, 0, causes.places, causes.remedies, causes.details)


def _check_hosts(subject: Subject, backlog: Backlog) -> list[Finding]:
    """Its ranks share its cards, so queues that are short enough one by one may not be."""
    host = backlog.hosts[0] if backlog.hosts else None
    if host is None or host.between_hosts < LEAST_ENTRIES:
        return []
    queue = max(QUEUES, key=lambda name: getattr(host, name))
    is_there = np.array([process.host == host.host for process in backlog.processes])
    fullest = int(np.where(is_there, backlog.queues[queue].entries, -1).argmax())
    text = (
        f"The ranks on {host.host} together had up to {host.between_hosts:,} entries for messages "
        f"from other hosts, mostly {NOUNS[queue]} (estimated)."
    )
    return [_make_finding(subject, text, fullest, queue)]


def check(subject: Subject) -> Outcome:
    if (backlog := subject.backlog) is None:
        return Outcome()
    findings = [
        _make_finding(subject, _describe(backlog, queue), peaks.worst, queue)
        for queue, peaks in backlog.queues.items()
        if peaks.entries[peaks.worst] >= LEAST_ENTRIES
    ]
    return Outcome(findings or _check_hosts(subject, backlog))
