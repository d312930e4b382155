"""Rules are the modules of a package, a file each, and are found by themselves."""

import pkgutil
from functools import cache
from importlib import import_module
from types import ModuleType


@cache
def modules_of(package: str) -> tuple[ModuleType, ...]:
    found = pkgutil.iter_modules(import_module(package).__path__)
    return tuple(import_module(f"{package}.{each.name}") for each in found)
