"""The repairs, a file each.

A rule has `FINDING`, the code that it repairs, `STAGE`, its place in the order, and `apply(editor, findings)`.
Where it cannot be sure it edits nothing, and the finding is reported as left.
"""

from enum import IntEnum, auto
from types import ModuleType

from tfmigrate_sync.registry import modules_of


class Stage(IntEnum):
    CLUSTER = auto()  # from here on the workers differ
    STRATEGY = auto()
    SCOPE = auto()  # from here on the model is shared
    KERAS = auto()
    SHARDING = auto()  # from here on a shuffle may come before it
    CALLS = auto()


def all_rules() -> list[ModuleType]:
    return sorted(modules_of(__name__), key=lambda rule: rule.STAGE)
