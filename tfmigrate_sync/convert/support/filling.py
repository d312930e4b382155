"""Queues that the script fills itself, often from a thread."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import tensorflow as tf

from . import batches, steps, tracing


class _Reader(batches.Reader):
    def __init__(self, take: Callable[[], Any]) -> None:
        self.take, self.arrived = tf.function(take, autograph=False).get_concrete_function(), {}
        specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, self.take.structured_outputs)
        self.dataset = SimpleNamespace(element_spec=specs)

    def read(self) -> Any:
        return self.take()


def take(dequeue: Callable[..., Any], n: int | None = None, needed: bool = True) -> Any:
    """What a queue's method gives. It is called before the step, so that a closed queue stops no other worker."""
    count = [] if n is None else [tf.get_static_value(n)]
    return tracing.once(lambda: _Reader(lambda: dequeue(*count))).get_next(needed)


class _Here:
    """Runs a step in the calling thread, apart from the strategy."""

    def __init__(self, compute: Callable[..., Any]) -> None:
        self.function = tf.function(lambda *inputs: compute(*inputs)[0], autograph=False, reduce_retracing=True)
        self.trace = self.function.get_concrete_function

    def __call__(self, *inputs: Any) -> Any:
        return self.function(*inputs)


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a step that fills or closes a queue. Any thread may call it, and callbacks are not told."""
    return steps.step(function, _Here, [])
