"""The verdict of a sweep of hardware matching: where it wins, what it loses, what to set."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from matchbench.analysis import card
from matchbench.analysis.comparison import Comparison
from matchbench.analysis.rows import ANSWER_TROUBLES, FAILURES, Row
from matchbench.reading.launches import Launch
from matchbench.units import format_size

BLOCKING = (*FAILURES, *ANSWER_TROUBLES, "missing")
MOST_NAMED = 3
UNTIL_ALL_RUN_WELL = (
    "Nothing is suggested until the points that failed or are missing have run well."
)


@dataclass(frozen=True)
class SizeVerdict:
    size: int
    speedup: float  # the geometric mean over those of its points that count
    wins: bool  # at half of them or more, and loses at none
    loses: bool


@dataclass(frozen=True)
class OffloadVariant:
    name: str
    evidence: str
    settings: dict[str, str]
    sizes: list[SizeVerdict]
    window: list[SizeVerdict]
    counted: list[Row]  # the times that have a size and did not run in software
    in_software: list[Row]
    without_size: list[Row]

    @property
    def undecided(self) -> bool:
        """A point that is no worse may yet be better."""
        return any(row.verdict in ("inconclusive", "no-worse") for row in self.counted)

    @property
    def lone_wins(self) -> list[Row]:
        """Points that win at a size that does not, such as those with the deepest queues."""
        winning_sizes = {verdict.size for verdict in self.window}
        wins = (row for row in self.counted if row.verdict == "improvement")
        return [row for row in wins if row.point.params["size"] not in winning_sizes]

    @property
    def unknown_count(self) -> int:
        return sum(row.cards[1] is None or row.cards[1].value is None for row in self.counted)


def _is_timed(row: Row) -> bool:
    # A probe cannot see the card's searches, so by its figures the card would always win.
    is_probed = row.metric is None or row.metric.needs_probe != "off"
    return bool(row.effect and row.effect.relative and not is_probed)


def _ran_in_software(row: Row) -> bool:
    return row.cards[1] is not None and row.cards[1].in_software


def _has_size(row: Row) -> bool:
    return isinstance(row.point.params.get("size"), int)


def _find_why_same(launches: Sequence[Launch]) -> list[str]:
    """Nothing, unless every launch with figures has proof that no card took part."""
    if any(card.read_share(case) for launch in launches for case in launch.cases):
        return []
    reasons = [card.find_why_no_card(run) for run in launches if _has_figures(run)]
    return list(dict.fromkeys(reasons)) if all(reasons) else []


def _has_figures(launch: Launch) -> bool:
    return any(case.status == "ok" for case in launch.cases)


def _judge_size(size: int, all_rows: list[Row]) -> SizeVerdict:
    rows = [row for row in all_rows if not _ran_in_software(row)]
    if not rows or any(row.verdict in BLOCKING for row in all_rows):
        return SizeVerdict(size, 1, wins=False, loses=False)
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


def _judge_variant(comparison: Comparison, launches: Sequence[Launch]) -> OffloadVariant:
    timed = [row for row in comparison.rows if _is_timed(row)]
    sized = [row for row in timed if _has_size(row)]
    by_size = defaultdict(list)
    for row in comparison.rows:  # a failure breaks a range of winning sizes
        if _has_size(row) and (_is_timed(row) or row.verdict in BLOCKING):
            by_size[row.point.params["size"]].append(row)
    sizes = [_judge_size(size, rows) for size, rows in sorted(by_size.items())]
    variables = card.read_variables(launches[0])
    return OffloadVariant(
        name=comparison.names[1],
        evidence=card.find_evidence(launches),
        settings={name: value for name, value in variables.items() if "_TM_" in name},
        sizes=sizes,
        window=_find_window(sizes),
        counted=[row for row in sized if not _ran_in_software(row)],
        in_software=[row for row in sized if _ran_in_software(row)],
        without_size=[row for row in timed if not _has_size(row)],
    )


def _describe_sizes(variant: OffloadVariant) -> str:
    if not variant.counted:
        return "no point of a known size ran on the card, so offload is not judged"
    subject = "requesting offload" if variant.unknown_count else "offload"
    if not variant.window:
        if variant.lone_wins:
            text = f"{subject} wins at some points, but at no size as a whole"
        elif variant.undecided:
            text = f"{subject} is not shown to win at any size"
        else:
            text = f"{subject} never wins"
        above = variant.sizes
    else:
        first, last = variant.window[0], variant.window[-1]
        best = max(variant.window, key=lambda verdict: verdict.speedup)
        text = f"{subject} wins from {format_size(first.size)} to {format_size(last.size)}"
        text += " (the largest size run)" if last == variant.sizes[-1] else ""
        text += f", at best {best.speedup:.2f}x at {format_size(best.size)}"
        above = [verdict for verdict in variant.sizes if verdict.size > last.size]
    losses = [verdict for verdict in above if verdict.loses]
    if losses:
        worst = min(losses, key=lambda verdict: verdict.speedup)
        text += f"; it loses from {format_size(losses[0].size)}, and is {1 / worst.speedup:.2f}x"
        text += f" slower at {format_size(worst.size)}"
    return text


def _describe_software(variant: OffloadVariant) -> str:
    rows = variant.in_software
    low, high = (format_size(end(row.point.params["size"] for row in rows)) for end in (min, max))
    text = f"{len(rows)} of {len(rows) + len(variant.counted)} points ran in software"
    text += f" (at {low})" if low == high else f" (from {low} to {high})"
    text += ", and count as neither a win nor a loss"
    if slower := sum(row.verdict == "regression" for row in rows):
        text += f"; {slower} of them were slower all the same"
    return f"{text}."


def _describe_lone_wins(variant: OffloadVariant) -> str:
    gains = {row.point_name: row.effect.speedup for row in variant.lone_wins if row.effect}
    best = sorted(gains, key=gains.__getitem__, reverse=True)[:MOST_NAMED]
    named = "; ".join(f"{gains[label]:.2f}x at {label}" for label in best)
    where = "elsewhere" if variant.window else "alone"
    return f"Points that win {where}: {len(gains)}, at best {named}."


def _describe_failures(comparison: Comparison) -> list[str]:
    """Empty only if every launch of both variants ran well to its end, and was read."""
    baseline, name = comparison.names
    rows = [row for row in comparison.rows if row.verdict in BLOCKING]
    points = {row.point_name: f"{row.point_name} [{', '.join(row.notes)}]" for row in rows}
    lists = {
        "Points that failed or are missing": list(points.values()),
        "Results that are unread": comparison.losses,
        "Sides with a crash or hang after measuring": comparison.shutdowns,
    }
    sentences = [
        f"{title}: {len(texts)}, such as {'; '.join(texts[:MOST_NAMED])}."
        for title, texts in lists.items()
        if texts
    ]
    return [f"{name} (B) against {baseline} (A). {' '.join(sentences)}"] if sentences else []


def _describe_variant(variant: OffloadVariant) -> str:
    sentences = [f"{variant.name}: {_describe_sizes(variant)}. Evidence: {variant.evidence}."]
    if variant.unknown_count:
        sentences.append(
            f"The card's share of the matches is unknown at {variant.unknown_count} of "
            f"{len(variant.counted) + len(variant.in_software)} points."
        )
    if variant.lone_wins:
        sentences.append(_describe_lone_wins(variant))
    if variant.in_software:
        sentences.append(_describe_software(variant))
    for row in variant.without_size[:MOST_NAMED]:
        assert row.effect is not None
        sentences.append(
            f"{row.name}: {row.verdict}, a speed-up of "
            f"{row.effect.speedup:.2f}x [{', '.join(row.notes)}]."
        )
    if len(variant.without_size) > MOST_NAMED:
        sentences.append(
            f"The report has {len(variant.without_size) - MOST_NAMED} more such figures."
        )
    return " ".join(sentences)


def _advise_without_win(variants: list[OffloadVariant]) -> str:
    if any(variant.unknown_count for variant in variants):
        return "The card may not have matched; repeat this with the UCX probe before deciding."
    if not any(variant.counted for variant in variants):
        return (
            "Nothing is suggested. The card takes only pre-posted receives of UCX_TM_THRESH or "
            "more, behind no wildcard, while its list has room."
        )
    if any(variant.lone_wins for variant in variants):
        return (
            "Size alone does not decide: use it only for programs that are like the winning points."
        )
    if any(variant.undecided for variant in variants):
        return "Add launches before deciding."
    return "Leave hardware matching off."


def _advise(variants: list[OffloadVariant]) -> str:
    best = max(variants, key=lambda variant: _sum_gain(variant.window))
    if not best.window:
        return _advise_without_win(variants)
    settings = " ".join(f"{name}={value}" for name, value in sorted(best.settings.items()))
    low, high = format_size(best.window[0].size), format_size(best.window[-1].size)
    advice = f"For programs whose messages are mostly {low} to {high}, use: {settings}."
    if any(verdict.loses and verdict.size > best.window[-1].size for verdict in best.sizes):
        advice += " UCX has no upper threshold, so leave it off where larger messages dominate."
    if any(row.verdict == "regression" for row in best.in_software):
        advice += " It also slowed some messages that stayed in software."
    if best.unknown_count:
        advice += " The gain is not known to be the card's; confirm that with the UCX probe first."
    return advice


def judge_offload(variants: dict[str, list[Launch]], comparisons: list[Comparison]) -> list[str]:
    """Sentences, or none where no variant sets offload against a baseline without it."""

    def list_requesting(name: str) -> list[Launch]:
        return [launch for launch in variants[name] if card.requests_offload(launch)]

    lines, judged = [], []
    for comparison in comparisons:
        baseline, name = comparison.names
        launches = list_requesting(name)
        if not launches or list_requesting(baseline):
            continue
        if any(row.cards[0] for row in comparison.rows):
            conclusion = (
                f"the card matched under {baseline} too, so there is no baseline and nothing is "
                "suggested. Look for a request in UCX's configuration files."
            )
        elif reasons := _find_why_same(launches):
            conclusion = (
                f"the two variants were the same, because {' and '.join(reasons)}. No difference "
                f"comes from a card, and nothing is suggested. Evidence: "
                f"{card.find_evidence(launches)}."
            )
        else:
            judged.append(_judge_variant(comparison, launches))
            lines.append(_describe_variant(judged[-1]))
            continue
        lines.append(f"{name}: {conclusion}")
    if not lines:
        return []
    # Of every variant: one that always died early never recorded that it asked for offload.
    failures = [text for comparison in comparisons for text in _describe_failures(comparison)]
    if judged:
        lines.append(UNTIL_ALL_RUN_WELL if failures else _advise(judged))
    sources = {row.metric.source for c in comparisons for row in c.rows if row.metric} - {
        "measured"
    }
    labels = [f"These figures are {' and '.join(sorted(sources))}."] if sources else []
    return failures + lines + labels
