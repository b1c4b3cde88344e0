"""An explanation as sentences, as JSON, and as a script that sets its cure."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from matchbench.analysis.rows import Row
from matchbench.explaining.explanation import Cure, Explanation, Mystery
from matchbench.explaining.trials import Change, Loss
from matchbench.reading.settings import FROM_ARGUMENTS, OPEN_MPI_PREFIX, name_setting
from matchbench.reporting.verdicts import describe_shift, to_change

FORMAT = 1
SCRIPT = "cure.sh"
MOST_NAMED = 4
PARAMETER_FILES = {OPEN_MPI_PREFIX: "Open MPI's openmpi-mca-params.conf", "UCX_": "UCX's ucx.conf"}


def _describe_harm(row: Row) -> str:
    return describe_shift(row) if row.effect else f"{row.point_name} is {row.verdict}"


def _list_some(losses: list[Loss]) -> Iterator[str]:
    yield from (f"  {describe_shift(loss.row)}" for loss in losses[:MOST_NAMED])
    if len(losses) > MOST_NAMED:
        yield f"  and {len(losses) - MOST_NAMED} more"


def _spell_settings(variables: Change) -> str:
    return " and ".join(
        f"{name_setting(n)}={v}" if v is not None else f"unsetting {n}"
        for n, v in variables.items()
    )


def _state_cure(cure: Cure) -> Iterator[str]:
    yield "\nThe new side is worse in:"
    yield from _list_some([recovery.loss for recovery in cure.recoveries])
    for cause in cure.causes:
        before, after = (
            (value or "empty") + (f", set by {source}" if source else "")
            for value, source in zip((cause.before, cause.after), cause.sources, strict=True)
        )
        comma = "," if cause.sources[0] else ""
        yield f"Cause: {cause.name} was {before}{comma} and is now {after}."
        if cause.sources[1] == FROM_ARGUMENTS:
            yield "Remove it from those arguments, which overrule any variable."
    if not cure.causes:
        yield "Cause: no setting that differs, but another one makes up for it."
    first = cure.recoveries[0]
    yield (
        f"Cure: {_spell_settings(cure.variables)} wins back {first.share:.0%} of the first loss "
        f"(measured on fresh launches; 95% interval {first.low:.0%} to {first.high:.0%})."
    )


def _state_side_effects(explanation: Explanation) -> Iterator[str]:
    if explanation.side_effects is None:
        yield "\nSide effects: unknown, because the budget ran out before the whole study had run."
        return
    rest = f"; {explanation.undecided} figures are undecided" if explanation.undecided else ""
    count = len(explanation.side_effects) or "none"
    yield f"\nSide effects in the whole study: {count} found{rest}."
    yield from (f"  {_describe_harm(row)}" for row in explanation.side_effects)


def _state_use(variables: Change, script: Path) -> Iterator[str]:
    yield f"To use it: . {shlex.quote(str(script))}"
    for prefix, file in PARAMETER_FILES.items():
        lines = [
            f"  {name_setting(n)}={v}"
            for n, v in variables.items()
            if n.startswith(prefix) and v is not None
        ]
        if lines:
            yield f"Or put this in {file}, in place of any line or variable that sets the same:"
        yield from lines


def _give_reason(mystery: Mystery) -> str:
    if mystery.rival:
        return f"{_spell_settings(mystery.rival)} mends this, but would undo a cure above."
    if not mystery.recurs:
        return "Fresh launches did not show this loss again, so no cure could be confirmed."
    if mystery.preload:
        return (
            f"Cause: the preloaded {mystery.preload.library}. Without it, "
            f"{mystery.preload.share:.0%} of the first loss is gone (measured on fresh launches)."
        )
    if len(mystery.losses) == 1:
        return f"No setting mends it in {mystery.tries} tries."
    return (
        f"No setting mends the first in {mystery.tries} tries, and reverting the settings that "
        "differ does not mend the others."
    )


def _state_mystery(mystery: Mystery, libraries: tuple[str, str]) -> Iterator[str]:
    yield "\nThe new side is worse in:"
    yield from _list_some(mystery.losses)
    yield _give_reason(mystery)
    if not mystery.commands:
        return
    for place in mystery.places:
        where = f"{place.library}: {place.function}" if place.function else place.library
        yield f"  {place.share:4.0%} of the extra time (sampled) is in {where}"
    if mystery.why_no_places:
        yield f"Where its time goes is unknown, because {mystery.why_no_places}."
    yield "To send to the vendor:"
    yield f"  From {libraries[0]} to {libraries[1]}: {describe_shift(mystery.losses[0].row)}."
    yield from (
        f"  {side}: {line}"
        for side, line in zip(("Before", "After"), mystery.commands, strict=True)
    )


def state(explanation: Explanation, libraries: tuple[str, str], script: Path) -> Iterator[str]:
    for cure in explanation.cures:
        yield from _state_cure(cure)
    if explanation.cures:
        yield from _state_side_effects(explanation)
        yield from _state_use(explanation.variables, script)
    for mystery in explanation.mysteries:
        yield from _state_mystery(mystery, libraries)
    if explanation.open_losses:
        yield "\nThe budget ran out before these were explained:"
        yield from _list_some(explanation.open_losses)
    if explanation.status == 3:
        yield "The same command goes on from here."


def make_script(variables: Change) -> str:
    lines = (
        f"export {n}={shlex.quote(v)}" if v is not None else f"unset {n}"
        for n, v in variables.items()
    )
    return "\n".join(
        ["# The settings that matchbench explain confirmed. Source this file.", *lines, ""]
    )


def _label(losses: list[Loss]) -> list[str]:
    return list(dict.fromkeys(loss.row.point.label for loss in losses))


def _describe_exactly(row: Row) -> str:
    change = to_change(row.effect, row.effect.interval.estimate) if row.effect else None
    amount = f" {change:+.1f}%" if row.effect and row.effect.relative else ""
    return f"{row.metric_name}{amount} at {row.point.label}: {row.verdict}".strip()


def make_document(explanation: Explanation) -> dict[str, Any]:
    harms = explanation.side_effects
    cures = [
        {
            "settings": {name_setting(name): value for name, value in cure.variables.items()},
            "variables": cure.variables,
            "causes": list(map(asdict, cure.causes)),
            "points": _label([recovery.loss for recovery in cure.recoveries]),
            "recovered": cure.recoveries[0].share,
            "recovered_interval": [cure.recoveries[0].low, cure.recoveries[0].high],
            "confirmed": True,
            "side_effects": None if harms is None else [_describe_exactly(row) for row in harms],
        }
        for cure in explanation.cures
    ]
    unexplained = [
        {
            "points": _label(mystery.losses),
            "tries": mystery.tries,
            "reason": _give_reason(mystery),
            "where": [asdict(each) for each in (mystery.preload, *mystery.places) if each],
            "commands": mystery.commands,
        }
        for mystery in explanation.mysteries
    ]
    return {
        "format": FORMAT,
        "exit_status": explanation.status,
        "cures": cures,
        "undecided_side_effects": explanation.undecided,
        "unexplained": unexplained,
        "not_reached": _label(explanation.open_losses),
    }
