"""Names points as a person would, such as "latency, 1 KiB". Files keep their exact labels."""

import re
from collections import defaultdict
from collections.abc import Iterable

from matchbench.reading.launches import Metric, Point
from matchbench.units import format_size

PLACEHOLDER = re.compile(r"\{(\w+)\}")
SIZE = "size"  # a latency or a bandwidth means nothing without it, so it is always named
MOST_WORDS_JOINED = 2  # a metric's longer title is set off by a comma


def _spell_param(name: str, value: object) -> str:
    words = name.replace("_", " ")
    if name.endswith(SIZE) and type(value) is int:
        return words.removesuffix(SIZE) + format_size(value)
    return words if value is True else f"{words} {value}"


class Names:
    """Each name has only the params in which those points of its benchmark differ."""

    def __init__(self, points: Iterable[Point]) -> None:
        siblings = defaultdict(list)
        for point in points:
            siblings[point.benchmark].append(point.descriptor.drop_plain(point.params))
        self._varying = {
            (benchmark, name)
            for benchmark, every in siblings.items()
            for name in {name for params in every for name in params}
            if len({str(params.get(name)) for params in every}) > 1
        }

    def name_subject(self, point: Point, metric: Metric | None = None, fallback: str = "") -> str:
        """Without its params. `fallback` names a metric that has no title."""
        title = point.descriptor.title
        is_usable = title and point.params.keys() >= set(PLACEHOLDER.findall(title))
        subject = (
            PLACEHOLDER.sub(lambda found: str(point.params[found[1]]), title)
            if is_usable
            else point.benchmark
        )
        what = (metric.title or fallback) if metric else ""
        if what in subject:
            return subject
        return f"{subject}{',' * (len(what.split()) > MOST_WORDS_JOINED)} {what}"

    def list_params(self, point: Point) -> dict[str, str]:
        """In words, by their names. The size comes first."""
        in_title = PLACEHOLDER.findall(point.descriptor.title)
        shown = {
            name: _spell_param(name, value)
            for name, value in point.descriptor.drop_plain(point.params).items()
            if name == SIZE or ((point.benchmark, name) in self._varying and name not in in_title)
        }
        return dict(sorted(shown.items(), key=lambda item: item[0] != SIZE))

    def name(self, point: Point, metric: Metric | None = None, fallback: str = "") -> str:
        subject = self.name_subject(point, metric, fallback)
        return ", ".join([subject, *self.list_params(point).values()])
