"""Sizes and times, as users type them and as pages show them."""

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


def parse_duration(text: str) -> float:
    """Seconds, from such as 90s, 15m or 1h30m. Raises ValueError."""
    number = r"([0-9]{1,6}(?:\.[0-9]+)?)"
    found = re.fullmatch(f"(?:{number}h)?(?:{number}m(?:in)?)?(?:{number}s)?", text.lower())
    parts = zip(found.groups("0"), (3600, 60, 1), strict=True) if found else []
    seconds = sum(float(count) * length for count, length in parts)
    if seconds <= 0:
        raise ValueError("is not a time such as 90s, 15m or 1h30m")
    return seconds


def format_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
