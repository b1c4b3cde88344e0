"""The verdict of a sweep of hardware matching: where it wins, what it loses, what to set."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matchbench.analysis.comparison import Comparison, Row
from matchbench.reading.launches import Launch
from matchbench.units import format_size

EVIDENCE = ["unknown", "requested", "capable", "activated", "matched"]


@dataclass(frozen=True)
class SizeVerdict:
    size: int
    speedup: float  # the geometric mean over the points of that size
    wins: bool  # at half of them or more, and loses at none
    loses: bool


@dataclass(frozen=True)
class OffloadArm:
    name: str
    evidence: str
    settings: dict[str, str]
    sizes: list[SizeVerdict]
    window: list[SizeVerdict]
    undecided: bool


def _offload_of(launch: Launch) -> dict[str, Any]:
    offload = launch.environment.get("offload")
    return offload if isinstance(offload, dict) else {}


def _find_evidence(launches: Sequence[Launch]) -> str:
    """The weakest of any launch."""
    levels = (_offload_of(launch).get("evidence") for launch in launches)
    return min((level if level in EVIDENCE else "unknown" for level in levels), key=EVIDENCE.index)


def _find_why_same(launches: Sequence[Launch]) -> list[str]:
    reasons = []
    if any(len(set(map(str, launch.environment.get("hosts") or []))) < 2 for launch in launches):
        reasons.append("the ranks were on one host, so no message crossed a card")
    pmls = {str(launch.environment.get("pml") or "not Open MPI's") for launch in launches} - {"ucx"}
    if pmls:
        reasons.append(f"the PML was {', '.join(sorted(pmls))} and not ucx")
    elif EVIDENCE.index(_find_evidence(launches)) < EVIDENCE.index("capable"):
        reasons.append("no capable card was found")
    elif any(_offload_of(launch).get("activated") is False for launch in launches):
        reasons.append("UCX did not activate the card")
    return reasons


def _judge_size(size: int, rows: list[Row]) -> SizeVerdict:
    speedup = statistics.geometric_mean(row.effect.speedup for row in rows if row.effect)
    wins, losses = (sum(r.verdict == v for r in rows) for v in ("improvement", "regression"))
    return SizeVerdict(size, speedup, 2 * wins >= len(rows) and not losses, losses > wins)


def _find_window(sizes: list[SizeVerdict]) -> list[SizeVerdict]:
    """The unbroken range of winning sizes that gains most."""
    runs: list[list[SizeVerdict]] = [[]]
    for verdict in sizes:
        if verdict.wins:
            runs[-1].append(verdict)
        else:
            runs.append([])
    return max(runs, key=_sum_gain)


def _sum_gain(sizes: list[SizeVerdict]) -> float:
    return sum(math.log(verdict.speedup) for verdict in sizes)


def _judge_arm(comparison: Comparison, launches: Sequence[Launch]) -> OffloadArm:
    by_size = defaultdict(list)
    for row in comparison.rows:
        # A probe cannot see the card's searches, so by its figures the card would always win.
        is_probed = row.metric is None or row.metric.needs_probe != "off"
        is_timed = row.effect and row.effect.relative and not is_probed
        if is_timed and isinstance(row.point.params.get("size"), int):
            by_size[row.point.params["size"]].append(row)
    sizes = [_judge_size(size, rows) for size, rows in sorted(by_size.items())]
    variables = launches[0].environment.get("variables") or {}
    settings = {name: str(value) for name, value in variables.items() if "_TM_" in name}
    undecided = any(row.verdict == "inconclusive" for rows in by_size.values() for row in rows)
    evidence = _find_evidence(launches)
    return OffloadArm(
        comparison.names[1], evidence, settings, sizes, _find_window(sizes), undecided
    )


def _describe_arm(arm: OffloadArm) -> str:
    if not arm.window:
        text = "offload is not shown to win at any size" if arm.undecided else "offload never wins"
        above = arm.sizes
    else:
        first, last = arm.window[0], arm.window[-1]
        best = max(arm.window, key=lambda verdict: verdict.speedup)
        text = f"offload wins from {format_size(first.size)} to {format_size(last.size)}"
        text += " (the largest size run)" if last == arm.sizes[-1] else ""
        text += f", at best {best.speedup:.2f}x at {format_size(best.size)}"
        above = [verdict for verdict in arm.sizes if verdict.size > last.size]
    losses = [verdict for verdict in above if verdict.loses]
    if losses:
        worst = min(losses, key=lambda verdict: verdict.speedup)
        text += f"; it loses from {format_size(losses[0].size)}, and is {1 / worst.speedup:.2f}x"
        text += f" slower at {format_size(worst.size)}"
    return f"{arm.name}: {text}. Evidence: {arm.evidence}."


def _advise(arms: list[OffloadArm]) -> str:
    best = max(arms, key=lambda arm: _sum_gain(arm.window))
    if not best.window:
        undecided = any(arm.undecided for arm in arms)
        return "Add launches before deciding." if undecided else "Leave hardware matching off."
    settings = " ".join(f"{name}={value}" for name, value in sorted(best.settings.items()))
    low, high = format_size(best.window[0].size), format_size(best.window[-1].size)
    advice = f"For programs whose messages are mostly {low} to {high}, use: {settings}."
    if any(verdict.loses and verdict.size > best.window[-1].size for verdict in best.sizes):
        advice += " UCX has no upper threshold, so leave it off where larger messages dominate."
    if best.evidence != "matched":
        advice += " No match by the card was seen; confirm one with the UCX probe first."
    return advice


def judge_offload(variants: dict[str, list[Launch]], comparisons: list[Comparison]) -> list[str]:
    """Sentences, or none where no variant sets offload against a baseline without it."""

    def list_requesting(name: str) -> list[Launch]:
        return [launch for launch in variants[name] if _offload_of(launch).get("requested")]

    lines, arms = [], []
    for comparison in comparisons:
        baseline, name = comparison.names
        launches = list_requesting(name)
        if not launches or list_requesting(baseline):
            continue
        if reasons := _find_why_same(launches):
            lines.append(
                f"{name}: the two arms were the same, because {' and '.join(reasons)}. Any "
                "difference is noise, and nothing is suggested. "
                f"Evidence: {_find_evidence(launches)}."
            )
        else:
            arms.append(_judge_arm(comparison, launches))
            lines.append(_describe_arm(arms[-1]))
    sources = {row.metric.source for c in comparisons for row in c.rows if row.metric} - {
        "measured"
    }
    labels = [f"These figures are {' and '.join(sorted(sources))}."] if lines and sources else []
    return lines + ([_advise(arms)] if arms else []) + labels
