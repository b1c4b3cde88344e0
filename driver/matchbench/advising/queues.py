"""What built a queue up, what would shorten it, and the peaks as tables."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from matchbench.advising import sites
from matchbench.advising.findings import Remedy
from matchbench.advising.subject import Subject
from matchbench.profiling.backlog import POSTED, QUEUES, UNEXPECTED, Backlog
from matchbench.profiling.summary import Table

NOUNS = {POSTED: "posted receives", UNEXPECTED: "unexpected messages"}
_JOIN = Remedy("join", "Join small messages to one rank into fewer, larger ones")
REMEDIES = {
    POSTED: [
        Remedy("limit", "Keep fewer receives open: post the next ones as the first complete"),
        _JOIN,
    ],
    UNEXPECTED: [
        Remedy("post", "Post the receives before their messages come"),
        Remedy(
            "limit",
            "Limit what is in flight: make every thousandth send an MPI_Ssend, or wait for a reply",
        ),
        _JOIN,
    ],
}
# What the lines do that build a queue up, and those that take it down.
ROLES = {
    POSTED: ("posts the receives that wait", "sends their messages, late"),
    UNEXPECTED: ("sends the messages that wait", "receives them, late"),
}


@dataclass(frozen=True)
class Causes:
    places: list[str]  # those that build it up first
    details: list[str]
    remedies: list[Remedy]


def find_causes(subject: Subject, process: int, queue: str) -> Causes:
    activity, backlog = subject.activity, subject.backlog
    blame = backlog.blame(activity, process, queue) if activity and backlog else None
    if activity is None or blame is None:
        return Causes([], [], REMEDIES[queue])
    places, details = [], []
    for role, weights in zip(ROLES[queue], (blame.rises, blame.falls), strict=True):
        for site, share in sites.list_heaviest(activity, weights):
            (place,) = activity.find_places([site])
            places.append(place.line)
            details.append(
                f"{activity.name_function(site)} at {place} {role}: {share:.0%} of them "
                "(estimated)."
            )
    remedies = REMEDIES[queue]
    if ahead := blame.ahead_in_collectives:
        function = activity.name_function(int(blame.rises.argmax()))
        details += [
            (
                f"Rank {activity.processes[at].rank} ran {calls:,} calls ahead in {function} "
                "(estimated)."
            )
            for at, calls in ahead.items()
        ]
        action = f"Call MPI_Barrier after every thousand or so calls of {function}"
        remedies = [Remedy("synchronise", action)]
    return Causes(list(dict.fromkeys(places)), details, remedies)


def spell_count(value: float) -> str:
    return "unknown" if np.isnan(value) else f"{value:,.0f}"


def _tabulate_ranks(backlog: Backlog, most_rows: int) -> Table:
    posted, unexpected = (backlog.queues[queue] for queue in QUEUES)
    order = np.argsort(-np.nan_to_num(posted.entries + unexpected.entries, nan=-1), kind="stable")
    columns = [
        c for peaks in (posted, unexpected) for c in (peaks.entries, peaks.bounds, peaks.bytes)
    ]
    rows = [
        [
            f"{backlog.processes[at].rank} on {backlog.processes[at].host}",
            *(spell_count(column[at]) for column in columns),
        ]
        for at in order[:most_rows]
    ]
    headings = ["rank", "posted", "bound", "their bytes", "unexpected", "bound", "their bytes"]
    known = f"{len(rows)} of {np.count_nonzero(~np.isnan(posted.entries)):,}"
    return Table(f"Longest queues, {posted.source} ({known})", headings, rows)


def list_backlog_tables(subject: Subject, most_rows: int) -> Iterator[Table]:
    if (backlog := subject.backlog) is None:
        return
    yield _tabulate_ranks(backlog, most_rows)
    rows = [
        [
            each.host,
            *(
                f"{n:,}"
                for n in (each.posted, each.unexpected, each.unexpected_bytes, each.between_hosts)
            ),
        ]
        for each in backlog.hosts[:most_rows]
    ]
    if rows:
        headings = ["host", "posted", "unexpected", "their bytes", "both, from other hosts"]
        yield Table(
            f"Longest queues of a host at one moment, estimated ({len(rows)} of "
            f"{len(backlog.hosts)})",
            headings,
            rows,
        )
