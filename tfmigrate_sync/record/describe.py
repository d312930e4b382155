"""Turns the objects that a script made into facts."""

import inspect
import sys
from collections.abc import Container
from typing import Any, cast

import numpy as np
import tensorflow as tf

from tfmigrate_sync.record.facts import (
    FED,
    OWN,
    PRODUCER,
    RESTART,
    SHARED,
    Entries,
    Function,
    Instance,
    Items,
    Plain,
    Value,
    Variable,
)
from tfmigrate_sync.record.graph import Graphs

MAX_DEPTH = 6
MAX_ITEMS = 2000  # anything longer is data
MAX_TEXT = 200


class Describer:
    def __init__(self, graphs: Graphs, paths: Container[str]) -> None:
        self.graphs, self.paths = graphs, paths
        self.known: dict[int, tuple[Any, Value]] = {}  # holds the object too, so that its id stays its own

    def __call__(self, thing: Any, depth: int = 0) -> Value:
        if id(thing) not in self.known:
            plain = self._plain(thing)
            if depth > MAX_DEPTH:
                return plain
            self.known[id(thing)] = thing, plain  # what an object that holds itself finds
            self.known[id(thing)] = thing, self._structure(thing, plain, depth + 1) or plain
        return self.known[id(thing)][1]

    def _structure(self, thing: Any, plain: Plain, depth: int) -> Value | None:
        kind = type(thing)
        if issubclass(kind, tf.Variable):
            return Variable(self.graphs.origins.get(thing.op, ()), thing.name)
        if issubclass(kind, tf.Operation):
            is_restart = thing.type == "MakeIterator" and not self.graphs.needs_inputs(thing)
            return Plain((RESTART,)) if is_restart else self.graphs.describe(thing, thing.name, "")
        if "DatasetV2" in plain.classes and self.graphs.needs_inputs(getattr(thing._variant_tensor, "op", None)):
            return Plain((*plain.classes, FED))
        if "QueueBase" in plain.classes:
            return Plain((*plain.classes, *_kinds_of_queue(thing.queue_ref.op)))
        if "Iterator" in plain.classes and self.graphs.needs_inputs(getattr(thing, "_initializer", None)):
            return Instance((*plain.classes, FED), (("initializer", self(thing.initializer, depth)),))
        if issubclass(kind, tf.Tensor | tf.IndexedSlices | tf.SparseTensor) and "EagerTensor" not in plain.classes:
            return self.graphs.describe(thing.op, thing.op.name, thing.dtype.base_dtype.name)
        if issubclass(kind, list | tuple) and len(thing) <= MAX_ITEMS:
            return Items(tuple(self(item, depth) for item in thing), tuple(getattr(kind, "_fields", ())))
        if issubclass(kind, dict) and len(thing) <= MAX_ITEMS:
            return Entries(tuple((self(key, depth), self(value, depth)) for key, value in thing.items()))
        if function := self._function(thing):
            return function
        if self._is_users(kind) or {"SimpleNamespace"} & set(plain.classes):
            attributes = getattr(thing, "__dict__", {})
            return Instance(plain.classes, tuple((name, self(value, depth)) for name, value in attributes.items()))
        return None

    def _is_users(self, kind: type) -> bool:
        return any(self._function(member) for base in kind.__mro__ for member in vars(base).values())

    def _function(self, thing: Any) -> Function | None:
        is_bound = not inspect.isfunction(thing)
        if issubclass(type(thing), type):
            thing = inspect.getattr_static(thing, "__init__")
        elif inspect.ismethod(thing):
            thing = thing.__func__
        while inspect.isfunction(thing) and hasattr(thing, "__wrapped__"):
            thing = thing.__wrapped__
        if inspect.isfunction(thing) and thing.__code__.co_filename in self.paths:
            return Function(thing.__code__.co_filename, thing.__code__.co_firstlineno, is_bound)
        return None

    def _label(self, kind: type) -> str:
        """The user's own Graph or Layer must not pass for TensorFlow's. A copy of its MNIST reader is one."""
        is_own = getattr(sys.modules.get(kind.__module__), "__file__", None) in self.paths
        return OWN * (is_own and kind.__name__ not in ("DataSet", "Datasets")) + kind.__name__

    def _plain(self, thing: Any) -> Plain:
        kind = type(thing)
        return cast(Plain, thing) if kind is Plain else _plain(thing, tuple(map(self._label, kind.__mro__[:-1])))


def _plain(thing: Any, classes: tuple[str, ...]) -> Plain:
    kind = type(thing)
    if issubclass(kind, np.ndarray | np.generic):
        kinds = dict.fromkeys("biu", "integers") | {"O": "objects"}
        return Plain((*classes, kinds.get(thing.dtype.kind, "reals")))
    is_short = kind in (int, bool) or (kind is str and len(thing) <= MAX_TEXT)
    return Plain(classes, thing if is_short else None)


def _kinds_of_queue(queue: Any) -> list[str]:
    is_producers = any(
        user.type.startswith("QueueEnqueueMany") and user.name.startswith(f"{queue.name}/")
        for user in queue.outputs[0].consumers()
    )
    return [PRODUCER] if is_producers else [SHARED] * bool(queue.get_attr("shared_name"))
