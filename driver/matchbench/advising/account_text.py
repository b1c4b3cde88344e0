"""Where a profile's time went, as tables for the terminal and the report."""

from collections.abc import Iterator

from matchbench.advising.subject import Subject
from matchbench.profiling import accounts
from matchbench.profiling.functions import Usage
from matchbench.profiling.summary import Table

TITLES = {
    accounts.OUTSIDE: "outside MPI",
    accounts.MATCHING: "matching",
    accounts.LOCKS: "locks",
    accounts.WAITING: "waiting for other ranks",
    accounts.MOVING: "moving data",
    accounts.OTHER: "the rest of MPI",
}
USAGE_HEADINGS = ["all ranks", "least", "most", "on rank", "calls", "bytes"]


def find_overall_share(subject: Subject, name: str) -> float:
    assert subject.activity is not None and subject.accounts is not None
    runs = subject.activity.run_seconds
    return float(subject.accounts.parts[name].shares @ runs / runs.sum()) if runs.any() else 0


def _make_account(subject: Subject) -> Table:
    assert subject.activity is not None and subject.accounts is not None
    worst, rows = subject.worst, []
    for name, title in TITLES.items():
        if part := subject.accounts.parts.get(name):
            error = subject.accounts.find_errors(name)[worst]
            cells = [
                f"{part.shares[worst]:.1%}",
                f"{error:.1%}" if part.source != accounts.PROBE else "-",
            ]
            rows.append([title, *cells, f"{find_overall_share(subject, name):.1%}", part.source])
        else:
            rows.append([title, "-", "-", "-", "unavailable"])
    rank = subject.activity.processes[worst].rank
    headings = ["part", f"rank {rank}, the worst", "give or take", "all ranks", "source"]
    return Table("Where the run's time went (measured)", headings, rows)


def _list_cells(usage: Usage) -> list[str]:
    shares = [f"{share:.1%}" for share in (usage.share, usage.least_share, usage.most_share)]
    return [*shares, str(usage.most_rank), f"{usage.calls:,}", f"{usage.bytes:,}"]


def _make_usage_tables(functions: list[Usage], most_rows: int) -> Iterator[Table]:
    rows = [[usage.name, *_list_cells(usage)] for usage in functions[:most_rows]]
    title = f"Share of the run by function (measured; {len(rows)} of {len(functions)})"
    yield Table(title, ["function", *USAGE_HEADINGS], rows)
    sites = sorted((site for usage in functions for site in usage.sites), key=lambda s: -s.share)
    rows = [[f"{site.name} at {site.place}", *_list_cells(site)] for site in sites[:most_rows]]
    yield Table("The same by call site", ["call", *USAGE_HEADINGS], rows)


def list_time_tables(subject: Subject, most_rows: int) -> Iterator[Table]:
    if subject.activity is None:
        return
    yield _make_account(subject)
    yield from _make_usage_tables(subject.functions, most_rows)
    flows, pairs = subject.activity.list_heaviest_flows(most_rows)
    rows = [
        [f"{flow.sender} to {'others' if flow.target is None else flow.target}"]
        + [f"{count:,}" for count in (flow.messages, flow.bytes)]
        for flow in flows
    ]
    if rows:
        title = f"Sends between ranks (counted; {len(rows)} of {pairs:,} pairs)"
        yield Table(title, ["ranks", "messages", "bytes"], rows)


def name_largest_cost(subject: Subject) -> str:
    """In MPI, over all ranks."""
    if subject.accounts is None or not subject.functions:
        return ""
    inside = [name for name in subject.accounts.parts if name != accounts.OUTSIDE]
    largest = max(inside, key=lambda name: find_overall_share(subject, name))
    function = subject.functions[0]
    return (
        f"MPI took {1 - find_overall_share(subject, accounts.OUTSIDE):.1%} of the ranks' time. Its "
        f"largest part was {TITLES[largest]}, with {find_overall_share(subject, largest):.1%}. The "
        f"costliest function was {function.name}, with {function.share:.1%}, chiefly at "
        f"{function.sites[0].place}."
    )
