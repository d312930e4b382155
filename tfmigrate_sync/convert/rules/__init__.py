"""The rules of conversion, a file each. A rule has `STAGE`, its place in the order, and `apply(conversion)`."""

from types import ModuleType

from tfmigrate_sync.registry import modules_of


def all_rules() -> list[ModuleType]:
    return sorted(modules_of(__name__), key=lambda rule: (rule.STAGE, rule.__name__))
