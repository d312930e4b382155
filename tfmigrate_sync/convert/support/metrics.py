"""Running means. Each returns its value before this step and its value after it."""

from typing import Any

import tensorflow as tf

from . import tracing

_totals: list[tf.Variable] = []


def _zeros() -> tf.Variable:
    _totals.append(tf.Variable([0.0, 0.0], trainable=False, name="metric"))
    return _totals[-1]


def mean(values: Any, weights: Any = None, update: bool = True) -> tuple[tf.Tensor, tf.Tensor]:
    totals = tracing.once(_zeros)
    before = after = totals.read_value()
    if update:
        values = tf.cast(values, tf.float32)
        spread = tf.ones_like(values) * (1.0 if weights is None else tf.cast(weights, tf.float32))
        after = totals.assign_add([tf.reduce_sum(values * spread), tf.reduce_sum(spread)])
    return tf.math.divide_no_nan(before[0], before[1]), tf.math.divide_no_nan(after[0], after[1])


def accuracy(labels: Any, predictions: Any, weights: Any = None, update: bool = True) -> tuple[tf.Tensor, tf.Tensor]:
    return mean(tf.reshape(tf.cast(predictions, labels.dtype), tf.shape(labels)) == labels, weights, update)


def mean_squared_error(
    labels: Any, predictions: Any, weights: Any = None, update: bool = True
) -> tuple[tf.Tensor, tf.Tensor]:
    return mean(tf.square(tf.reshape(predictions, tf.shape(labels)) - labels), weights, update)


def reset() -> None:
    for totals in _totals:
        totals.assign([0.0, 0.0])
