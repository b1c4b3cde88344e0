"""JSON files of our own that say what they are, read into dataclasses with every type checked."""

import functools
import json
import types
import typing
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, TypeVar

from matchbench.errors import InputError
from matchbench.files import read_text

MAX_BYTES = 1 << 30
LARGEST = 1 << 64
Built = TypeVar("Built")
_list_fields = functools.cache(typing.get_type_hints)


class _MisfitError(Exception):
    pass


def read_document(path: Path, kind: str, newest_format: int) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a {kind} holds at most 1 GiB")
    text = read_text(path)
    try:
        # From the first brace, so that a banner above it does no harm.
        document, _ = json.JSONDecoder().raw_decode(text[max(text.find("{"), 0) :])
    except (ValueError, RecursionError):
        problem = "is cut off or damaged" if kind in text[:4096] else f"is not a {kind}"
        raise InputError(f"{path} {problem}") from None
    if not isinstance(document, dict) or document.get("kind") != kind:
        raise InputError(f"{path} is not a {kind}")
    if (number := build(int, document.get("format"), path, "format")) > newest_format:
        raise InputError(f"{path}: format {number} is newer than this matchbench")
    return document


def _convert(wanted: Any, value: Any, name: str) -> Any:
    origin, parts = typing.get_origin(wanted), typing.get_args(wanted)
    if origin is types.UnionType:
        return None if value is None else _convert(parts[0], value, name)
    if origin is list and isinstance(value, list):
        return [_convert(parts[0], item, name) for item in value]
    if origin is dict and isinstance(value, dict):
        return {key: _convert(parts[1], item, key) for key, item in value.items()}
    if wanted is float and type(value) in (int, float) and abs(value) < LARGEST:
        return value
    if wanted is int and type(value) is int and 0 <= value < LARGEST:
        return value
    if wanted in (str, bool) and type(value) is wanted:
        return value
    if isinstance(wanted, type) and is_dataclass(wanted) and isinstance(value, dict):
        fields = _list_fields(wanted).items()
        return wanted(**{key: _convert(kind, value.get(key), key) for key, kind in fields})
    raise _MisfitError(name)


def build(wanted: type[Built], document: Any, where: object, name: str = "record") -> Built:
    try:
        return typing.cast(Built, _convert(wanted, document, name))
    except _MisfitError as misfit:
        raise InputError(f"{where} is damaged: '{misfit}' is missing or wrong") from None
