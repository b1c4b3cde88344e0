"""Do so many messages wait that their memory matters, even if no search has to pass them?"""

from matchbench.advising.findings import Finding, Outcome, Remedy
from matchbench.advising.subject import Subject

# A card holds about so many entries, and in software they take tens of megabytes.
LEAST_MESSAGES = 16384
MEGABYTE = 10**6
REMEDIES = [
    Remedy("limit", "Limit what is in flight: let the sender wait for a reply now and then"),
    Remedy("post", "Post the receives before their messages come"),
    Remedy("join", "Join small messages to one rank into fewer, larger ones"),
]


def check(subject: Subject) -> Outcome:
    rows = [
        (process, row) for process in subject.profile.processes for row in process.communicators
    ]
    if not rows:
        return Outcome()
    process, row = max(rows, key=lambda pair: pair[1].longest_unexpected or 0)
    waiting = row.longest_unexpected or 0
    if waiting < LEAST_MESSAGES:
        return Outcome()
    size = row.bytes / max(sum(row.sizes), 1)
    text = (
        f"Rank {process.rank} had a backlog of up to {waiting:,} messages on {row.label} (measured "
        f"by the probe). At their mean size of {size:,.0f} bytes that is "
        f"{waiting * size / MEGABYTE:,.0f} MB of data, beside MPI's own memory for each."
    )
    if process.timing and process.timing.peak_resident_bytes:
        peak = process.timing.peak_resident_bytes / MEGABYTE
        text += f" The process's memory peaked at {peak:,.0f} MB (measured)."
    return Outcome([Finding("backlog", text, 0, [], REMEDIES)])
