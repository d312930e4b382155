"""A tf.function takes longer to find its own trace than a small model takes to run."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def remembered(trace: Callable[..., Any]) -> Callable[..., Any]:
    """Calls `trace` only for a step's inputs of a new type or shape."""
    known: dict[Any, Any] = {}

    def find(inputs: dict[str, tf.Tensor], batches: list[Any], wanted: Any) -> Any:
        tensors = [*inputs.values(), *(tf.nest.flatten(batches, expand_composites=True) if batches else ())]
        kind = (wanted, *inputs, *((tensor.dtype, *tensor.shape) for tensor in tensors))
        if kind not in known:
            known[kind] = trace(inputs, batches, wanted)
        return known[kind]

    return find
