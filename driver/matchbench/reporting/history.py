"""A history for people and for programs."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from matchbench.analysis.rows import VERDICTS
from matchbench.analysis.stalls import MOST_WIDENING
from matchbench.reporting.answer import NO_NETWORK, QUICK, Answer, state_gaps
from matchbench.reporting.verdicts import MOST_DIFFERENCES, describe_move, name_some
from matchbench.watching.history import Differences, History, Trouble
from matchbench.watching.tracks import Change, Track

MOST_LISTED = 8
Step = tuple[Track, Change]


def _describe_move(track: Track, before: float, after: float) -> str:
    latest, change = track.latest, 100 * (after / before - 1) if before > 0 else None
    return f"{describe_move(latest.name, before, after, latest.unit, change)} ({latest.source})"


def _rank(step: Step) -> tuple[bool, float]:
    """Losses first, and the largest first."""
    change = step[1]
    low, high = sorted([abs(change.before), abs(change.after)])
    return not change.is_loss, low / high if high else 0


def group_changes(history: History) -> dict[int, list[Step]]:
    """By the run with which they began, the oldest first."""
    steps = defaultdict(list)
    for track in history.tracks:
        for change in track.changes:
            steps[change.first_run].append((track, change))
    return {first: sorted(steps[first], key=_rank) for first in sorted(steps)}


def describe_step(step: Step) -> str:
    track, change = step
    aside = "" if track.gates else ", which does not gate"
    kind = "Worse" if change.is_loss else "Better"
    return f"{kind}: {_describe_move(track, change.before, change.after)}{aside}."


def describe_system(history: History, first: int) -> str:
    """The line above what changed on the system between that run and the one before."""
    before, after = history.runs[first - 1 : first + 1]
    if history.differences[first]:
        return f"What differs between {before.name} and {after.name}, the likely causes first:"
    if before.is_recorded and after.is_recorded:
        return f"Nothing that was recorded differs between {before.name} and {after.name}."
    return f"The conditions of {before.name} and {after.name} were not recorded, and may differ."


def _describe_trouble(history: History, trouble: Trouble) -> str:
    since = history.runs[trouble.first_run].name
    return f"Since {since}, {trouble.name} {trouble.text}."


def list_doubts(history: History) -> list[Track]:
    tracks = (track for track in history.tracks if track.gates and not track.runs_needed)
    doubts = (track for track in tracks if track.verdict == "inconclusive")
    return sorted(doubts, key=lambda track: -abs(track.shift or 0))


def _state_losses(history: History) -> Iterator[str]:
    troubles = sorted(history.troubles, key=lambda trouble: VERDICTS[trouble.verdict])
    yield from (_describe_trouble(history, trouble) for trouble in troubles[:3])
    if len(troubles) > 3:
        yield f"{len(troubles) - 3} more points failed, are missing or are in doubt."
    losses = [
        (t, t.loss) for t in history.tracks if t.gates and t.loss and t.verdict == "regression"
    ]
    if losses:
        track, change = min(losses, key=_rank)
        since = history.runs[change.first_run].name
        rest = f" It is the worst of {len(losses)} figures." * (len(losses) > 1)
        alone = " Only that run shows it so far." * (change.first_run == len(history.runs) - 1)
        move = _describe_move(track, change.before, change.after)
        yield f"The system has been worse since {since}: {move}.{rest}{alone}"


def _state_open_questions(history: History) -> Iterator[str]:
    if doubts := list_doubts(history):
        moves = [_describe_move(track, track.level or 0, track.latest.value) for track in doubts]
        yield f"The spread between runs leaves this undecided: {name_some(moves)}."
    if history.gaps:
        yield f"This cannot pass without: {name_some(history.gaps)}."
    if needed := history.runs_needed:
        young = sum(track.gates and track.runs_needed > 0 for track in history.tracks)
        whose = "" if young == len(history.tracks) else f" for {young} of the figures"
        yield (
            f"There are too few runs to know their spread{whose}: it takes {needed} more "
            f"run{'s' * (needed > 1)}."
        )


def _state_conditions(history: History) -> str:
    runs, latest = history.runs, history.runs[-1]
    days = [run.started.partition("T")[0] for run in (runs[0], latest)]
    span = f"on {days[0]}" if days[0] == days[1] else f"from {days[0]} to {days[1]}"
    order = span if history.is_by_date else "in the order of their names"
    library = " and ".join(latest.libraries) or "an unrecorded MPI"
    hosts = ", ".join(latest.hosts[:2]) + f" and {len(latest.hosts) - 2} more" * (
        len(latest.hosts) > 2
    )
    return (
        f"{len(runs)} run{'s' * (len(runs) > 1)}, {order}. The latest is {latest.name}, of "
        f"{library} on {hosts or 'unrecorded hosts'}."
    )


def state_answer(history: History) -> Answer:
    latest = history.runs[-1]
    lines = [
        f"Verdict: {history.verdict}.",
        *_state_losses(history),
        *_state_open_questions(history),
    ]
    if history.status == 0:
        tolerance = 100 * history.tolerance
        lines.append(
            f"The latest run, {latest.name}, is no worse than those before it. A loss of less than "
            f"{MOST_WIDENING * tolerance:g}% may hide in their spread, until more runs show it."
        )
    gaps = state_gaps([NO_NETWORK] * latest.on_one_host + history.left_out)
    conditions = [_state_conditions(history), *gaps, *[QUICK] * latest.is_quick]
    return Answer(lines, conditions, history.status)


def list_events(history: History) -> Iterator[tuple[int, list[str]]]:
    """Each run with which something began, and what that was."""
    steps = group_changes(history)
    for first in sorted(history.differences):
        troubles = (each for each in history.troubles if each.first_run == first)
        lines = [f"{each.name} {each.text}." for each in troubles]
        yield first, lines + list(map(describe_step, steps.get(first, [])))


def _indent_some(texts: list[str], most: int, indent: str) -> list[str]:
    rest = [f"and {len(texts) - most} more, which the report shows"] * (len(texts) > most)
    return [indent + text for text in texts[:most] + rest]


def format_history(history: History) -> str:
    blocks = []
    for first, events in list_events(history):
        differences = [f"{n}: {a}  ->  {b}" for n, (a, b) in history.differences[first].items()]
        lines = [f"From {history.runs[first].name}:", *_indent_some(events, MOST_LISTED, "  ")]
        lines.append(f"  {describe_system(history, first)}")
        blocks.append("\n".join(lines + _indent_some(differences, MOST_DIFFERENCES, "    ")))
    return state_answer(history).format(*blocks)


def _in_percent(share: float | None) -> float | None:
    return None if share is None else 100 * share


def _describe_differences(differences: Differences) -> dict[str, dict[str, str]]:
    return {name: {"a": a, "b": b} for name, (a, b) in differences.items()}


def _identify(track: Track) -> dict[str, Any]:
    outcome, latest = track.outcome, track.latest
    point = {"point": outcome.label, "benchmark": outcome.benchmark, "params": outcome.params}
    figure = {"metric": track.metric, "unit": latest.unit, "source": latest.source}
    return point | figure | {"gates": track.gates}


def format_json(history: History) -> str:
    names = [run.name for run in history.runs]
    changes = [
        _identify(track)
        | {
            "first_run": names[first],
            "change": _in_percent(change.share),
            "level_before": change.before,
            "level_after": change.after,
            "is_loss": change.is_loss,
            "differences": _describe_differences(history.differences[first]),
        }
        for first, steps in group_changes(history).items()
        for track, change in steps
    ]
    troubles = [
        {
            "point": trouble.outcome.label,
            "verdict": trouble.verdict,
            "first_run": names[trouble.first_run],
            "text": trouble.text,
            "differences": _describe_differences(history.differences.get(trouble.first_run, {})),
        }
        for trouble in history.troubles
    ]
    figures = [
        _identify(track)
        | {
            "verdict": track.verdict,
            "latest": track.latest.value,
            "level": track.level,
            "spread_percent": _in_percent(track.spread),
            "lone_runs": [names[run] for run in track.lone_runs],
        }
        for track in history.tracks
    ]
    document = {
        "format": 1,
        "verdict": history.verdict,
        "exit_status": history.status,
        "tolerance_percent": 100 * history.tolerance,
        "runs": names,
        "runs_needed": history.runs_needed,
        "changes": changes,
        "troubles": troubles,
        "points": figures,
        "unread": history.gaps,
        "not_run": history.left_out,
    }
    return json.dumps(document, indent=2) + "\n"
