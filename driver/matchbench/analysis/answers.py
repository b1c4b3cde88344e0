"""Whether an outside command gave the same answer on both sides. Its time means nothing if not."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from matchbench.analysis.rows import Row
from matchbench.reading.command_output import ANSWER, OUTPUT_LINES, parse_number
from matchbench.reading.launches import Point

MOST_LINES_SHOWN = 3
HOW_TO_CHECK = (
    "if that is harmless, give the command a 'check', a pattern for its answer (under upgrade, "
    "--set app_check=PATTERN), and run it into a new folder"
)


def _list_observed(point: Point, key: str) -> list[object]:
    return [case.observed[key] for _, case in point.good_runs if key in case.observed]


def agree(first: str, second: str, tolerance: float) -> bool:
    left, right = parse_number(first), parse_number(second)
    if left is None or right is None:
        return first == second
    return math.isclose(left, right, rel_tol=tolerance / 100)


def _compare_answers(a: Point, b: Point) -> Row | None:
    before, after = ({*map(str, _list_observed(side, ANSWER))} for side in (a, b))
    tolerance = a.policy.check_tolerance

    def find_discord(answers: set[str]) -> tuple[str, str] | None:
        pairs = ((old, new) for old in sorted(before) for new in sorted(answers))
        return next((pair for pair in pairs if not agree(*pair, tolerance)), None)

    if own := find_discord(before):
        note = (
            f"A's own launches answer both {own[0]} and {own[1]}; choose a steadier 'check', or a "
            f"'check_tolerance' above {tolerance:g}%"
        )
        return Row(a, "unverified", notes=[note])
    if discord := find_discord(after):
        return Row(a, "wrong-answer", notes=[f"A answers {discord[0]}, and B {discord[1]}"])
    return None


def _quote(lines: Iterable[str]) -> str:
    ordered = sorted(lines)
    rest = f" and {len(ordered) - MOST_LINES_SHOWN} more" * (len(ordered) > MOST_LINES_SHOWN)
    return ", ".join(f"'{line}'" for line in ordered[:MOST_LINES_SHOWN]) + rest


def _count_lines(point: Point) -> list[Counter[str]]:
    """For each launch."""
    found = (lines for lines in _list_observed(point, OUTPUT_LINES) if isinstance(lines, dict))
    return [Counter({line: n for line, n in each.items() if type(n) is int}) for each in found]


def _name_difference(before: list[int], after: list[int]) -> str:
    """From how often each launch printed one line. B may vary somewhat more than A does."""
    spread = max(before) - min(before)
    if not max(before):
        return "only B prints"
    if min(before) and not min(after):
        return "B leaves out"
    if min(after) < min(before) - spread:
        return "B prints fewer of"
    return "B prints more of" if max(after) > max(before) + spread else ""


def _compare_output(a: Point, b: Point) -> Row | None:
    before, after = _count_lines(a), _count_lines(b)
    if not before or not after:
        return None
    differences = defaultdict(list)
    for line in {line for counts in before + after for line in counts}:
        if what := _name_difference(*([each[line] for each in side] for side in (before, after))):
            differences[what].append(line)
    said = [f"{what} {_quote(lines)}" for what, lines in sorted(differences.items(), reverse=True)]
    note = f"the output differs in more than its numbers (shown as #): {'; '.join(said)}"
    return Row(a, "unverified", notes=[note, HOW_TO_CHECK]) if said else None


def judge_answers(a: Point, b: Point) -> Row | None:
    """None where they agree, or are no outside command's."""
    return _compare_answers(a, b) or _compare_output(a, b)
