"""Advice as JSON. A figure that is unavailable is null."""

import math
from dataclasses import asdict
from typing import Any

from matchbench.advising.account_text import find_overall_share
from matchbench.advising.advice import Advice
from matchbench.advising.estimates import USUAL_ENGINE
from matchbench.advising.findings import ABSTAIN, MEASURED, SIMULATED
from matchbench.advising.subject import Subject
from matchbench.advising.wildcards import sort_by_wildcards
from matchbench.profiling.accounts import LOCKS, MATCHING, PROBE
from matchbench.profiling.backlog import QUEUES, Backlog
from matchbench.profiling.times import Array

FORMAT = 1
MOST_FLOWS = 1000


def _describe_accounts(subject: Subject) -> dict[str, Any]:
    names = ["account", "account_errors", "account_sources", "account_of_all", "accounts"]
    activity, accounts = subject.activity, subject.accounts
    if activity is None or accounts is None:
        return dict.fromkeys([*names, "traffic"])
    parts, worst = accounts.parts, subject.worst
    unknown = dict.fromkeys({MATCHING, LOCKS} - parts.keys())
    by_rank = {name: part.shares.round(4).tolist() for name, part in parts.items()}
    return {
        "account": {name: float(part.shares[worst]) for name, part in parts.items()} | unknown,
        "account_errors": {name: float(accounts.find_errors(name)[worst]) for name in parts},
        "account_sources": {name: part.source for name, part in parts.items()},
        "account_of_all": {name: find_overall_share(subject, name) for name in parts} | unknown,
        "accounts": {"rank": [process.rank for process in activity.processes]} | by_rank,
        "traffic": list(map(asdict, activity.list_heaviest_flows(MOST_FLOWS)[0])),
    }


def _describe_threads(subject: Subject) -> dict[str, Any] | None:
    """Of the process with the most."""
    timings = [process.timing for process in subject.profile.processes if process.timing]
    if not timings:
        return None
    whole = asdict(max(timings, key=lambda timing: timing.threads))
    return {name: whole[name] for name in ("level_asked", "level_given", "threads", "sharing")}


def _list_known(values: Array) -> list[int | None]:
    return [None if math.isnan(value) else round(value) for value in values.tolist()]


def _describe_backlog(backlog: Backlog | None) -> dict[str, Any]:
    if backlog is None:
        names = [f"peak_{queue}{part}" for queue in QUEUES for part in ("", "_bound")]
        return dict.fromkeys([*names, "peak_source", "queues", "host_queues"])
    found: dict[str, Any] = {"host_queues": list(map(asdict, backlog.hosts))}
    by_rank: dict[str, Any] = {"rank": [process.rank for process in backlog.processes]}
    for queue, peaks in backlog.queues.items():
        by_rank[queue], by_rank[f"{queue}_bytes"] = (
            _list_known(peaks.entries),
            _list_known(peaks.bytes),
        )
        by_rank[f"{queue}_bound"] = bounds = _list_known(peaks.bounds)
        found[f"peak_{queue}"], found["peak_source"] = by_rank[queue][peaks.worst], peaks.source
        found[f"peak_{queue}_bound"] = bounds[int(peaks.bounds.argmax())]
    return found | {"queues": by_rank}


def _describe_entries(subject: Subject, advice: Advice) -> dict[str, Any]:
    if advice.matching and advice.matching.source == PROBE:
        entries = sum(process.entries for process in subject.profile.processes)
        return {"source": MEASURED, "entries_examined": entries}
    if subject.replays:
        entries = sum(rank.entries for rank in subject.replays.as_it_ran.ranks)
        return {"source": SIMULATED, "entries_examined": entries}
    return {"source": MEASURED if advice.matching else None, "entries_examined": None}


def make_document(subject: Subject, advice: Advice) -> dict[str, Any]:
    profile, worst = subject.profile, advice.matching.worst if advice.matching else None
    source = advice.matching.source if advice.matching else None
    hint_candidates, wildcard_users = sort_by_wildcards(profile)
    return {
        "format": FORMAT,
        "verdict": advice.verdict,
        "reason": advice.doubts[0] if advice.verdict == ABSTAIN else "",
        "doubts": advice.doubts,
        "decided_by": "" if advice.verdict == ABSTAIN else source,
        "engine": USUAL_ENGINE if profile.pml else "",
        "estimated_gain": worst.avoidable_share if worst else None,
        **_describe_entries(subject, advice),
        "worst_rank": worst.process.rank if worst else None,
        "matching_share": worst.share if worst else None,
        "matching_share_source": source,
        "mpi_share": worst.mpi_share if worst else None,
        "coverage": worst.coverage if worst else None,
        **_describe_accounts(subject),
        **_describe_backlog(subject.backlog),
        "card": subject.card_account and asdict(subject.card_account),
        "functions": list(map(asdict, subject.functions)),
        "threads": _describe_threads(subject),
        "findings": list(map(asdict, advice.findings)),
        "caveats": advice.caveats,
        "remedies": list(map(asdict, advice.remedies)),
        "call_sites": [asdict(site) for each in advice.findings for site in each.call_sites],
        "votes": {},
        "hint_candidates": hint_candidates,
        "wildcard_users": wildcard_users,
        "partial": bool(profile.why_partial),
    }
