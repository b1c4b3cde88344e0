"""What differs between the settings of two sides, the likely causes of a change first."""

from dataclasses import dataclass

from matchbench.reading.settings import SYNONYMS, Settings, read_table

UNSET, NOT_LOADED = "(unset)", "(not loaded)"


@dataclass(frozen=True)
class Difference:
    name: str  # as B has it
    before: str
    after: str
    sources: tuple[str, str] = ("", "")  # the variable or file that set it on each side

    @property
    def is_deliberate(self) -> bool:
        return any(self.sources)


def is_same_value(a: str, b: str) -> bool:
    return SYNONYMS.get(a.lower(), a.lower()) == SYNONYMS.get(b.lower(), b.lower())


def list_changed_values(a: Settings, b: Settings) -> list[Difference]:
    """A default that only one side has belongs to another component, and is left out."""
    table = read_table()
    in_a = {table.translate(name, b.values): name for name in a.values}
    changes = []
    for name in sorted(in_a.keys() | b.values.keys()):
        before, after = a.values.get(in_a.get(name, "")), b.values.get(name)
        sources = a.sources.get(in_a.get(name, ""), ""), b.sources.get(name, "")
        if before is None or after is None:
            is_change = any(sources)
        else:
            is_change = not is_same_value(before, after)
        if is_change:
            shown = (UNSET if value is None else value for value in (before, after))
            changes.append(Difference(name, next(shown), next(shown), sources))
    return sorted(changes, key=lambda each: (not each.is_deliberate, table.is_unsafe(each.name)))


def list_changed_builds(a: Settings, b: Settings) -> list[Difference]:
    """The preloads first."""

    def describe(side: Settings, name: str) -> str:
        return (
            f"{side.files.get(name, name)} ({side.builds[name]})"
            if name in side.builds
            else NOT_LOADED
        )

    names = [
        n for n in sorted(a.builds.keys() | b.builds.keys()) if a.builds.get(n) != b.builds.get(n)
    ]
    names.sort(key=lambda name: name not in a.preloads + b.preloads)
    return [Difference(name, describe(a, name), describe(b, name)) for name in names]


def list_setting_differences(a: Settings, b: Settings) -> list[Difference]:
    values, builds = list_changed_values(a, b), list_changed_builds(a, b)
    preloads = [each for each in builds if each.name in a.preloads + b.preloads]
    return [*preloads, *values, *builds[len(preloads) :]]
