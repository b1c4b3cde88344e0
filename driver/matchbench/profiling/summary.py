"""A profile in sentences and tables, for the terminal and for the report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from matchbench.profiling.profile import HITS, Communicator, Profile, add_searches

SEARCH_HEADINGS = ["searches", "hits", "misses", "entries examined", "for each hit", "deepest"]
QUEUE_HEADINGS = ["longest posted", "longest unexpected"]
CALL_HEADINGS = ["receives", "probe calls", "any source", "any tag", "mean bytes"]
TRACE_TROUBLES = {
    "capped": "reached their cap (--trace-cap)",
    "disk-full": "stopped when the disk was full",
    "revoked": "stopped when a communicator was revoked",
}


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        lines = [self.headings, *self.rows]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        laid_out = (
            "  ".join([line[0].ljust(first), *map(str.rjust, line[1:], widths)]) for line in lines
        )
        return "\n".join([f"{self.title}:", *laid_out])


def _list_cells(rows: Sequence[Communicator], from_probe: bool) -> list[str]:
    messages = sum(sum(row.sizes) for row in rows)
    counted = ("receives", "probes", "any_source", "any_tag")
    calls = [f"{sum(getattr(row, name) for row in rows):,}" for name in counted]
    calls.append(f"{sum(row.bytes for row in rows) / messages:,.0f}" if messages else "-")
    if not from_probe:
        return [f"{max((row.most_open_receives or 0 for row in rows), default=0):,}", *calls]
    every, hits = add_searches(rows), add_searches(rows, HITS)
    counts = [every.count, hits.count, every.count - hits.count, every.items]
    peaks = [every.max_depth] + [
        max((getattr(row, name) or 0 for row in rows), default=0)
        for name in ("longest_posted", "longest_unexpected")
    ]
    depth = f"{hits.items / hits.count:,.1f}" if hits.count else "-"
    return [*(f"{n:,}" for n in counts), depth, *(f"{n:,}" for n in peaks), *calls]


def _weigh(rows: Sequence[Communicator]) -> tuple[int, int, int]:
    return (
        sum(part.time_ns for row in rows for part in row.searches.values()),
        sum(row.entries for row in rows),
        max((r.most_open_receives or 0 for r in rows), default=0),
    )


def list_tables(profile: Profile, most_rows: int) -> list[Table]:
    from_probe = profile.was_probed
    if from_probe:
        headings = ["time in matching", *SEARCH_HEADINGS, *QUEUE_HEADINGS, *CALL_HEADINGS]
    else:
        headings = ["most open receives", *CALL_HEADINGS]
    all_seconds = sum(process.seconds for process in profile.processes)

    def make(noun: str, groups: list[tuple[str, list[Communicator], float]], title: str) -> Table:
        rows = []
        for label, members, seconds in sorted(groups, key=lambda g: _weigh(g[1]), reverse=True):
            share = add_searches(members).time_ns / 1e9 / seconds if seconds else 0
            lead = [label, f"{share:.2%}"] if from_probe else [label]
            rows.append(lead + _list_cells(members, from_probe))
            if len(rows) == most_rows:
                break
        return Table(f"{title} ({len(rows)} of {len(groups)})", [noun, *headings], rows)

    ranks = [(f"{p.rank} on {p.host}", p.communicators, p.seconds) for p in profile.processes]
    groups = [(label, rows, all_seconds) for label, rows in profile.group_communicators().items()]
    return [
        make("rank", ranks, "Worst ranks"),
        make("communicator", groups, "Worst communicators, over all ranks"),
    ]


def describe(profile: Profile) -> Iterator[str]:
    seconds = max((process.timing or process).seconds for process in profile.processes)
    count = len(profile.processes)
    noun = "processes" if count > 1 else "process"
    yield f"{count} {noun} ran for {seconds:.3g} s in {profile.library}."
    if profile.why_partial:
        yield f"This profile is partial: {profile.why_partial}."
    if profile.was_probed:
        yield (
            f"Measured inside the library, under the {profile.engine_in_effect} engine of pml "
            f"{profile.pml}. Counts are exact and include collectives; time in "
            "matching comes from a sample of the searches."
        )
    else:
        yield (
            "Measured from outside the library, through PMPI. Counts of searches and of entries "
            f"are unavailable, because {profile.why_no_probe}."
        )
    if timings := [process.timing for process in profile.processes if process.timing]:
        most = max(timings, key=lambda timing: timing.threads)
        callers = f"Up to {most.threads} threads" if most.threads > 1 else "One thread"
        yield f"{callers} of a process called MPI, at MPI_THREAD_{most.level_given.upper()}."
    if profile.why_some_unprofiled:
        yield f"This is not the whole command, because {profile.why_some_unprofiled}."
    states = Counter(process.trace_state for process in profile.processes)
    states.update(process.calls.state for process in profile.processes if process.calls)
    for state, trouble in TRACE_TROUBLES.items():
        if states[state]:
            yield f"{states[state]} of the traces {trouble}. The counts go on to the end."
