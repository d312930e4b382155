"""A `cond` whose branches move shared statistics. What they schedule must leave the branch, so both are computed."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

_conditions: list[tf.Tensor] = []


def cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    pred = tf.reshape(pred, [])
    if_true, if_false = _under(pred, true_fn), _under(tf.logical_not(pred), false_fn)
    return tf.cond(pred, lambda: if_true, lambda: if_false)


def _under(condition: tf.Tensor, branch: Callable[[], Any]) -> Any:
    _conditions.append(condition)
    try:
        return tf.nest.map_structure(lambda each: each if each is None else tf.convert_to_tensor(each), branch())
    finally:
        _conditions.pop()


def taken(dtype: tf.DType) -> tf.Tensor:
    """1 if the code that asks is in branches that this step takes, else 0."""
    return tf.cast(tf.reduce_all([True, *_conditions]), dtype)
