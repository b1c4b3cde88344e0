"""What a reader has to say about a file."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    text: str
    loses_result: bool = True  # or may have; a comparison cannot pass then


TakeNote = Callable[[Note], None]
