"""The model's code runs again for each tf.function that uses it. This keeps those passes alike."""

import re
import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Pass:
    """What has been named and collected so far, in one pass through the model or outside the model."""

    in_model: bool = False
    counts: Counter[Hashable] = field(default_factory=Counter)
    collections: dict[str, list[Any]] = field(default_factory=dict)

    def branch(self, in_model: bool) -> "Pass":
        return Pass(in_model, self.counts.copy(), {key: list(items) for key, items in self.collections.items()})


current = Pass()
_tracing = threading.RLock()


@contextmanager
def apart() -> Iterator[None]:
    """For a pass through the model that leaves nothing behind. Threads take turns."""
    global current
    with _tracing:
        outside = current
        try:
            yield
        finally:
            current = outside


def occurrence(key: Hashable) -> int:
    """How often this pass has met `key` before."""
    current.counts[key] += 1
    return current.counts[key] - 1


def unique_name(name: str, kind: str) -> str:
    """`name`, then `name_1`, `name_2` and so on."""
    repeats = occurrence((kind, name))
    return f"{name}_{repeats}" if repeats else name


def collect(name: str, value: Any) -> None:
    current.collections.setdefault(name, []).append(value)


def take(name: str) -> list[Any]:
    """Empties a collection, and returns what it held."""
    return current.collections.pop(name, [])


def collected(key: str, scope: str | None = None) -> list[Any]:
    """What was collected under `key`; with `scope`, only the items whose names start with that pattern."""
    return [item for item in current.collections.get(key, []) if not scope or re.match(scope, item.name)]
