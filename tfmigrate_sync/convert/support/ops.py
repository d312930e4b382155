"""Small operations that have no counterpart with the same meaning."""

from typing import Any

import numpy as np
import tensorflow as tf


def divide(x: Any, y: Any) -> Any:
    """Python 2's `/`: it floors integers."""

    def is_integer(value: Any) -> bool:
        return value.dtype.is_integer if tf.is_tensor(value) else np.asarray(value).dtype.kind in "biu"

    return x // y if is_integer(x) and is_integer(y) else x / y


def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> tf.Tensor:
    return tf.nn.bias_add(tf.matmul(x, weights), biases, name=name)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> tf.Tensor:
    """A vector condition picks whole rows; tf.where would pick columns."""
    return tf.where(condition, name=name) if x is None else tf.raw_ops.Select(condition=condition, x=x, y=y, name=name)


def seed_pair(op_seed: int | None, graph_seed: int | None = None) -> tuple[int | None, int | None]:
    """The two seeds that TensorFlow 1 derived for an operation."""
    if graph_seed is None:
        return (None, None) if op_seed is None else (87654321, op_seed)
    return graph_seed, op_seed or 0
