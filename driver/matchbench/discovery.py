"""Finds the back ends in a package, so that a new one is a new file and has no list to join."""

import importlib
import pkgutil
from typing import Any


def list_definitions(package: str, attribute: str) -> list[Any]:
    """That attribute of each module that has it."""
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    found = (getattr(importlib.import_module(module.name), attribute, None) for module in modules)
    return list(filter(None, found))


def find_back_ends(package: str, attribute: str) -> list[Any]:
    """The lowest `preference` comes first."""
    found = list_definitions(package, attribute)
    return sorted(found, key=lambda back_end: (back_end.preference, back_end.name))
