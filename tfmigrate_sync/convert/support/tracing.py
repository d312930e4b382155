"""The model's code runs again for each tf.function that uses it. This keeps those passes alike."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import tensorflow as tf

T = TypeVar("T")


@dataclass
class Pass:
    """What has been named and collected so far, in one pass through the model or outside the model."""

    in_model: bool = False
    counts: Counter[Hashable] = field(default_factory=Counter)
    collections: dict[str, list[Any]] = field(default_factory=dict)

    def branch(self, in_model: bool) -> "Pass":
        return Pass(in_model, self.counts.copy(), {key: list(items) for key, items in self.collections.items()})


current = Pass()
_made: dict[Hashable, Any] = {}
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


@contextmanager
def names_anew() -> Iterator[None]:
    """Numbers layers from the start again, so that a network which is built a second time finds its variables."""
    counts = current.counts
    named = [key for key in counts if isinstance(key, tuple) and key[0] in ("scope", "name", "variable")]
    earlier = {key: counts.pop(key) for key in named}
    lists = {
        key: take(key) for key in ("variables", "trainable_variables", "losses", "regularization_losses", "summaries")
    }
    try:
        yield
    finally:
        counts |= Counter(earlier)
        current.collections |= lists


def occurrence(key: Hashable) -> int:
    """How often this pass has met `key` before."""
    current.counts[key] += 1
    return current.counts[key] - 1


def unique_name(name: str, kind: str) -> str:
    """`name`, then `name_1`, `name_2` and so on."""
    repeats = occurrence((kind, name))
    return f"{name}_{repeats}" if repeats else name


def once(make: Callable[[], T]) -> T:
    """Runs `make` eagerly in the first pass through the model, and gives later passes the same result."""
    if not current.in_model:
        return make()
    key = (make.__code__, occurrence(make.__code__))
    if key not in _made:
        with tf.init_scope():
            _made[key] = make()
    return _made[key]


def everything_made() -> list[Any]:
    return [each for made in _made.values() for each in (made.values() if isinstance(made, dict) else [made])]


def is_first_pass() -> bool:
    """For a statement that changes an array which all the passes share."""
    key = ("first pass", occurrence("first pass"))
    is_first = key not in _made
    _made[key] = None
    return is_first or not current.in_model


def collect(name: str, value: Any) -> None:
    current.collections.setdefault(name, []).append(value)


def take(name: str) -> list[Any]:
    """Empties a collection, and returns what it held."""
    return current.collections.pop(name, [])


def collected(key: str, scope: str | None = None) -> list[Any]:
    """What was collected under `key`; with `scope`, only the items whose names start with that pattern."""
    return [item for item in current.collections.get(key, []) if not scope or re.match(scope, item.name)]
