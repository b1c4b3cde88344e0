"""What a benchmark declares about its params, in --describe and in every run record."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

Params = dict[str, Any]


class Traits(BaseModel):
    """Of one param. mb_param_traits_t in include/matchbench/options.h explains each."""

    model_config = ConfigDict(frozen=True)

    role: str = "workload"
    title: str = ""
    plain: Any = None
    axis: bool = False
    alongside: bool = False
    in_curve_name: bool = False
    apart_on: str = ""
    order_by: str = ""

    @property
    def is_treatment(self) -> bool:
        return self.role == "treatment"


NEUTRAL = Traits()


class Descriptor(BaseModel):
    model_config = ConfigDict(frozen=True)

    title: str = ""  # how reports name its points; "{op}" stands for that param's value
    family: str = ""  # programs of one family share their figures
    baseline: bool = False  # of its family
    params: dict[str, Traits] = {}

    def traits(self, name: str) -> Traits:
        return self.params.get(name, NEUTRAL)

    def _is_plain(self, name: str, value: object) -> bool:
        plain = self.traits(name).plain
        return value is False or (plain is not None and value == plain)

    def drop_plain(self, params: Mapping[str, Any]) -> Params:
        return {name: value for name, value in params.items() if not self._is_plain(name, value)}

    def drop_treatments(self, params: Mapping[str, Any]) -> Params:
        return {name: v for name, v in params.items() if not self.traits(name).is_treatment}

    def describe(self, params: Mapping[str, Any]) -> str:
        shown = self.drop_plain(params).items()
        return " ".join(name if value is True else f"{name}={value}" for name, value in shown)

    def describe_treatments(self, params: Mapping[str, Any]) -> str:
        return self.describe({k: v for k, v in params.items() if self.traits(k).is_treatment})

    def make_key(self, benchmark: str, params: Mapping[str, Any]) -> str:
        """Without plain params, so that a later release's new options match older results."""
        return repr((benchmark, sorted(self.drop_plain(params).items())))
