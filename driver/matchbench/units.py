"""Sizes, as users type them and as pages show them."""

import re

POWERS = {"": 0, "k": 10, "m": 20, "g": 30}


def parse_size(text: str) -> int:
    """Such as 8, 16K or 16KiB. Raises ValueError."""
    found = re.fullmatch(r"([0-9]{1,12})(?:([kmg])(?:ib)?|b)?", text.lower())
    if found is None:
        raise ValueError(text)
    return int(found[1]) << POWERS[found[2] or ""]


def format_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size < 1024 or size % 1024:
            return f"{size:.0f} {unit}"
        size /= 1024
    return f"{size:.0f} GiB"
