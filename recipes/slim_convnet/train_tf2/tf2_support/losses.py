"""Losses that are averaged over their nonzero weights and collected for `total`."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import tracing

Regularizer = Callable[[Any], tf.Tensor | None]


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


def sparse_softmax_cross_entropy(
    labels: Any, logits: tf.Tensor, weights: Any = 1.0, scope: str = "sparse_softmax_cross_entropy_loss", **reduce: Any
) -> tf.Tensor:
    labels = tf.reshape(labels, tf.shape(logits)[:-1])
    return _reduce(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits), weights, scope, **reduce)


def regularization_losses(scope: str | None = None) -> list[tf.Tensor]:
    return tracing.collected("regularization_losses", scope)


def total(add_regularization_losses: bool = True) -> tf.Tensor:
    return tf.add_n(tracing.collected("losses") + (regularization_losses() if add_regularization_losses else []))


def l2_regularizer(scale: Any) -> Regularizer:
    """Half of what Keras's L2 gives for the same scale."""
    return lambda weight: scale * tf.nn.l2_loss(weight)
