"""The figures that a study asks of its report. Its folder keeps them in the manifest."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from matchbench.units import parse_size

# What a figure can name beside the params.
VARIANT, BENCHMARK = "variant", "benchmark"
CORE_HOURS = "core_hours"  # a metric that no program records: the report works it out
HISTOGRAMS = [
    f"{queue}_{outcome}_{measure}"
    for queue in ("posted", "unexpected")
    for outcome in ("hit", "miss")
    for measure in ("depth", "time")
]


def _make_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _spell(value: object) -> str:
    """So that "16K" is 16384, 4.0 is 4, and "on" is true."""
    text = str(value).lower().removesuffix(".0")
    text = {"true": "on", "false": "off"}.get(text, text)
    with suppress(ValueError):
        return str(parse_size(text))
    return text


Name = Annotated[str, AfterValidator(lambda name: name.lower().replace("-", "_"))]
Names = Annotated[list[Name], BeforeValidator(_make_list)]
Values = Annotated[list[Annotated[str, BeforeValidator(str)]], BeforeValidator(_make_list)]
Kind = Literal["lines", "bars", "speed-up", "map", "histogram", "table"]


class DeclaredFigure(BaseModel, frozen=True, use_attribute_docstrings=True):
    """A plot or table for the top of the report."""

    title: str
    """Its title."""
    kind: Annotated[Kind, BeforeValidator(lambda kind: str(kind).lower())] = "lines"
    """`lines`, `bars`, `table`, `speed-up` over the first variant, a `map` of the time saved over
    it, or a `histogram` of a metric such as `posted_hit_depth`."""
    metric: Annotated[Names, Field(min_length=1)]
    """One metric or a list. `core_hours` is a separate launch's wall time times its cores."""
    x: Name = ""
    """A benchmark's parameter, or `variant`. A histogram has none."""
    y: Name = ""
    """The second parameter of a map."""
    where: dict[Name, Values] = {}
    """A value or a list for any parameter, `variant` or `benchmark`. Whatever else varies makes the
    lines."""
    apart: Names = []
    """Parameters whose values each get a plot."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        is_histogram = self.kind == "histogram"
        for key, is_needed in [("x", not is_histogram), ("y", self.kind == "map")]:
            if bool(getattr(self, key)) != is_needed:
                raise ValueError(
                    f"the kind {self.kind} {'needs' if is_needed else 'has no'} '{key}'"
                )
        if is_histogram and not set(self.metric) <= set(HISTOGRAMS):
            raise ValueError(f"a histogram's 'metric' is one of {', '.join(HISTOGRAMS)}")
        if self.x == BENCHMARK or (self.x == VARIANT and self.kind in ("speed-up", "map")):
            raise ValueError(f"the kind {self.kind} cannot have the {self.x} as 'x'")
        of_own_kind = {CORE_HOURS: ("lines", "bars")} | dict.fromkeys(HISTOGRAMS, ("histogram",))
        for name in self.metric:
            if self.kind not in of_own_kind.get(name, [self.kind]):
                raise ValueError(f"'{name}' needs the kind {' or '.join(of_own_kind[name])}")
        return self

    def selects(self, variant: str, benchmark: str, params: Mapping[str, Any]) -> bool:
        found = {VARIANT: variant, BENCHMARK: benchmark, **params}
        return all(
            name in found and _spell(found[name]) in map(_spell, wanted)
            for name, wanted in self.where.items()
        )
