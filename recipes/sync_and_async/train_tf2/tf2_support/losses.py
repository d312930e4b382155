"""Losses that are averaged over their nonzero weights and collected for `total`."""

from typing import Any

import tensorflow as tf

from . import tracing


class Reduction:
    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"


def _reduce(
    losses: tf.Tensor,
    weights: Any = 1.0,
    scope: str = "weighted_loss",
    loss_collection: str | None = "losses",
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> tf.Tensor:
    dtype, losses = losses.dtype, tf.cast(losses, tf.float32)
    spread = tf.cast(weights, tf.float32) * tf.ones_like(losses)
    counts = {Reduction.MEAN: spread, Reduction.SUM_OVER_BATCH_SIZE: tf.ones_like(spread), Reduction.SUM: 1.0}
    counted = tf.reduce_sum(counts.get(reduction, tf.cast(spread != 0, tf.float32)))
    with tf.name_scope(scope):  # scripts make tags of a loss's name
        each = losses * spread
        loss = tf.cast(
            each if reduction == Reduction.NONE else tf.math.divide_no_nan(tf.reduce_sum(each), counted, "value"), dtype
        )
    if loss_collection:
        tracing.collect(loss_collection, loss)
    return loss


def _error(labels: Any, predictions: Any) -> tf.Tensor:
    labels, predictions = tf.cast(labels, tf.float32), tf.cast(predictions, tf.float32)
    predictions.shape.assert_is_compatible_with(labels.shape)
    return predictions - labels


def mean_squared_error(
    labels: Any, predictions: Any, weights: Any = 1.0, scope: str = "mean_squared_error", **reduce: Any
) -> tf.Tensor:
    return _reduce(tf.square(_error(labels, predictions)), weights, scope, **reduce)
