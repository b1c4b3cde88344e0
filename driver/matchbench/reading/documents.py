"""JSON files of our own that say what they are, read into dataclasses with every type checked."""

import functools
import gc
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from matchbench.errors import InputError
from matchbench.files import read_text
from matchbench.schema import Count, name_wrong_field

MAX_BYTES = 1 << 30
Built = TypeVar("Built")


@dataclass(frozen=True)
class Versioned:
    format: Count


_make_validator: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Results hold no cycles, yet the collector would search all of them again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def build(wanted: type[Built], document: Any, where: object) -> Built:
    try:
        built: Built = _make_validator(wanted).validate_python(document)
    except ValidationError as error:
        name = name_wrong_field(error)
        raise InputError(f"{where} is damaged: '{name}' is missing or wrong") from None
    return built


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
    if (number := build(Versioned, document, path).format) > newest_format:
        raise InputError(f"{path}: format {number} is newer than this matchbench")
    return document
