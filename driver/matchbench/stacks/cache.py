"""Where builds are kept. A cache that this user cannot write, such as a site's, is only read."""

import hashlib
import os
from pathlib import Path

from matchbench.errors import InputError

VARIABLE = "MATCHBENCH_CACHE"


def make_key(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


def _find_home() -> Path:
    try:
        return Path.home()
    except RuntimeError:  # a user without an account entry, as in some containers
        return Path("/nonexistent")


def list_caches() -> list[Path]:
    """The one that was named, and the user's own for what a read-only one lacks."""
    own = Path(os.environ.get("XDG_CACHE_HOME") or _find_home() / ".cache") / "matchbench"
    named = Path(os.environ.get(VARIABLE) or own).absolute()
    return [named, own.absolute()]


def can_write(folder: Path) -> bool:
    nearest = next(path for path in [folder, *folder.parents] if os.access(path, os.F_OK))
    return os.access(nearest, os.W_OK | os.X_OK)


def find_finished(folder: str, marks: list[str]) -> Path | None:
    """That folder in a cache where it holds all the marks. It takes no lock and writes nothing."""
    for cache in list_caches():
        if all(os.access(cache / folder / mark, os.R_OK) for mark in marks):
            return cache / folder
        if can_write(cache / folder):
            break  # what the named cache lacks is built there
    return None


def choose_writable(folder: str) -> Path:
    for cache in list_caches():
        if can_write(cache / folder):
            return cache / folder
    raise InputError(
        f"cannot write to {list_caches()[0]}, which lacks this build; set {VARIABLE} to a folder "
        "of your own that every host can read"
    )
