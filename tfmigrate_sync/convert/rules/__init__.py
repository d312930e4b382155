"""The rules of conversion, a file each. A rule has `STAGE`, its place in the order, and `apply(conversion)`."""

import pkgutil
from importlib import import_module
from types import ModuleType


def all_rules() -> list[ModuleType]:
    rules = [import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    return sorted(rules, key=lambda rule: (rule.STAGE, rule.__name__))
