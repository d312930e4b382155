"""Losses that are averaged over their nonzero weights and collected for `total`."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import tracing

Regularizer = Callable[[Any], tf.Tensor | None]


def add(loss: tf.Tensor) -> None:
    tracing.collect("losses", loss)


def weighted(losses: tf.Tensor, weights: Any = 1.0, scope: str = "weighted_loss") -> tf.Tensor:
    dtype, losses = losses.dtype, tf.cast(losses, tf.float32)
    spread = tf.cast(weights, tf.float32) * tf.ones_like(losses)
    counted = tf.reduce_sum(tf.cast(spread != 0, tf.float32))
    with tf.name_scope(scope):  # scripts make tags of a loss's name
        loss = tf.cast(tf.math.divide_no_nan(tf.reduce_sum(losses * spread), counted, "value"), dtype)
    add(loss)
    return loss


def sparse_softmax_cross_entropy(
    labels: Any, logits: tf.Tensor, weights: Any = 1.0, scope: str = "sparse_softmax_cross_entropy_loss"
) -> tf.Tensor:
    labels = tf.reshape(labels, tf.shape(logits)[:-1])
    return weighted(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits), weights, scope)


def regularization_losses(scope: str | None = None) -> list[tf.Tensor]:
    return tracing.collected("regularization_losses", scope)


def total(add_regularization_losses: bool = True) -> tf.Tensor:
    return tf.add_n(tracing.collected("losses") + (regularization_losses() if add_regularization_losses else []))


def l2_regularizer(scale: Any) -> Regularizer:
    """Half of what Keras's L2 gives for the same scale."""
    return lambda weight: scale * tf.nn.l2_loss(weight)
