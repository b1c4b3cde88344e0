"""Typed access to one TOML table, with messages that name the file and the key."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matchbench.errors import InputError, suggest

Options = dict[str, list[str]]


class Table:
    """Keys are read without regard to letter case. A key that nothing has read is a typo."""

    def __init__(
        self, path: Path, place: str, data: Mapping[str, Any], parameters: Mapping[str, str]
    ) -> None:
        self._path, self._place, self._parameters = path, place, parameters
        self._data = {key.lower(): value for key, value in data.items()}
        self._known: list[str] = []
        self._missing: list[str] = []
        if len(self._data) < len(data):
            raise self.error("two keys differ only in letter case")

    def error(self, problem: str) -> InputError:
        return InputError(f"{self._path}: in {self._place}: {problem}")

    def peek(self, key: str) -> object:
        return self._data.get(key)

    def skip(self, key: str) -> Options:
        self._known.append(key)
        return {}

    def _take(self, key: str, kinds: tuple[type, ...], expected: str, default: Any) -> Any:
        self._known.append(key)
        value = self._data.get(key, default)
        if type(value) not in kinds:
            raise self.error(f"'{key}' must be {expected}")
        return value

    def _expand(self, key: str, value: object, yes: str = "on", no: str = "off") -> str:
        """A scalar as it would be typed, with the study's {parameters} filled in."""
        if isinstance(value, bool):
            return yes if value else no
        if not isinstance(value, str | int | float) or "\0" in str(value):
            raise self.error(f"'{key}' must hold text, numbers or booleans")
        return re.sub(r"\{(\w+)\}", lambda m: self._parameters.get(m[1], m[0]), str(value))

    def text(self, key: str, default: str | None = None) -> str:
        if default is None and key not in self._data:
            self._missing.append(key)
        return self._expand(key, self._take(key, (str,), "text", default or ""))

    def flag(self, key: str) -> bool:
        return bool(self._take(key, (bool,), "true or false", False))

    def choice(self, key: str, choices: Sequence[str]) -> str:
        value = self.text(key, choices[0]).lower()
        if value not in choices:
            raise self.error(
                f"'{key}' must be one of {', '.join(choices)}{suggest(value, choices)}"
            )
        return value

    def count(self, key: str, default: int, least: int = 1) -> int:
        value = self._expand(key, self._take(key, (int, str), "a whole number", default))
        if key in self._data and not (re.fullmatch(r"[0-9]{1,18}", value) and int(value) >= least):
            raise self.error(f"'{key}' must be a whole number of at least {least}")
        return int(value)

    def counts(self, key: str, default: list[int]) -> list[int]:
        """One count, or a list of them."""
        values = self._take(key, (int, str, list), "a whole number, or a list of them", default)
        if key not in self._data:
            return default
        if values == []:
            raise self.error(f"'{key}' is an empty list")
        each = values if isinstance(values, list) else [values]
        tables = (Table(self._path, self._place, {key: one}, self._parameters) for one in each)
        return [table.count(key, 0) for table in tables]

    def seconds(self, key: str, default: float) -> float:
        value = float(self._take(key, (int, float), "a number of seconds", default))
        if not 0 < value < math.inf:
            raise self.error(f"'{key}' must be more than 0 seconds")
        return value

    def words(self, key: str) -> list[str]:
        return [self._expand(key, word) for word in self._take(key, (list,), "a list", [])]

    def variables(self, key: str) -> dict[str, str]:
        variables = self._take(key, (dict,), "a table", {})
        for name in variables:
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise self.error(f"'{name}' in '{key}' is not a variable name")
        return {name: self._expand(name, value, "1", "0") for name, value in variables.items()}

    def options(self, key: str) -> Options:
        options = {}
        for name, value in self._take(key, (dict,), "a table", {}).items():
            if value == []:
                raise self.error(f"'{name}' is an empty list")
            values = value if isinstance(value, list) else [value]
            options[name.lower().replace("_", "-")] = [self._expand(name, one) for one in values]
        return options

    def tables(self, key: str) -> list["Table"]:
        rows = self._take(key, (list, dict), f"written as [[{key}]]", [])
        rows = [rows] if isinstance(rows, dict) else rows
        if not all(isinstance(row, dict) for row in rows):
            raise self.error(f"'{key}' must be written as [[{key}]]")
        return [
            Table(self._path, f"[[{key}]] number {number}", row, self._parameters)
            for number, row in enumerate(rows, 1)
        ]

    def finish(self) -> None:
        for key in self._data:
            if key not in self._known:
                raise self.error(f"unknown key '{key}'{suggest(key, self._known)}")
        if self._missing:
            raise self.error(f"'{self._missing[0]}' is missing")
