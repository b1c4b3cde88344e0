"""The changes that are worth trying on the new side."""

import re

from matchbench.analysis.settings import UNSET, Difference, list_changed_builds, list_changed_values
from matchbench.explaining.trials import Change
from matchbench.profiling.forwarding import PRELOAD
from matchbench.reading.settings import Settings, is_word_for, name_variable, read_table

OPERATION = "OP"


def list_revertible(old: Settings, new: Settings) -> list[Difference]:
    """Those that a user has set come first. A fact, such as a version, is no setting."""
    table = read_table()
    return [
        each
        for each in list_changed_values(old, new)
        if not table.is_unsafe(each.name) and re.search("_|^[a-z]{2,5}$", each.name)
    ]


def revert(differences: list[Difference]) -> Change:
    def restore(each: Difference) -> str | None:
        cannot_be_set = each.before == UNSET or is_word_for(each.after, each.before)
        return None if cannot_be_set else each.before

    return {name_variable(each.name): restore(each) for each in differences}


def list_reversions(old: Settings, new: Settings) -> list[Change]:
    """Of what someone has set, and then of the changed defaults too."""
    differences = list_revertible(old, new)
    deliberate = [each for each in differences if each.is_deliberate]
    return [
        revert(each)
        for each in (deliberate, differences if differences != deliberate else [])
        if each
    ]


def list_unloadings(old: Settings, new: Settings) -> dict[str, Change]:
    """For each preloaded library that differs, the new side with the old one's or with none."""
    changes: dict[str, Change] = {}
    for name in (each.name for each in list_changed_builds(old, new) if each.name in new.preloads):
        kept = [new.files[other] for other in new.preloads if other != name and other in new.files]
        kept += [old.files[name]] if name in old.preloads and name in old.files else []
        changes[name] = {PRELOAD: ":".join(kept) or None}
    return changes


def list_knobs(label: str, new: Settings, known: set[str]) -> list[Change]:
    """The table's settings for that point, where the new side has them and they would change it."""
    table = read_table()
    changes: list[Change] = []
    for knob in table.knob:
        found = re.search(knob.points, label)
        operation = (found.groupdict().get(OPERATION) or "") if found else ""
        for settings in knob.tries if found else []:
            named = {
                table.translate(_fill_in(name, operation), new.values): value
                for name, value in settings.items()
            }
            is_known = all(name_variable(name) in known for name in named)
            if is_known and any(new.values.get(name) != value for name, value in named.items()):
                changes.append({name_variable(name): value for name, value in named.items()})
    return changes


def _fill_in(name: str, operation: str) -> str:
    spelt = operation if name[0].islower() else operation.upper()
    return re.sub(rf"(?<=_){OPERATION}(?=_|$)", spelt, name)
