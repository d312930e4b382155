"""The rules, a file for each finding.

A rule has `CODE` and `find(subject)`, which yields findings. If it has `SYMPTOM`, a pattern for the error that the
fault leads to or for the word "stalled", `run` shows the finding when that happens on its line.
"""

from types import ModuleType

from tfmigrate_sync.registry import modules_of


def all_rules() -> list[ModuleType]:
    return sorted(modules_of(__name__), key=lambda rule: rule.CODE)
