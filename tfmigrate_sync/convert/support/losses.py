"""Losses that are averaged over their nonzero weights and collected for `total`."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from . import tracing
from . import weights as variables

Regularizer = Callable[[Any], tf.Tensor | None]


def add(loss: tf.Tensor, loss_collection: str = "losses") -> None:
    tracing.collect(loss_collection, loss)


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


def weighted(losses: tf.Tensor, weights: Any = 1.0, **reduce: Any) -> tf.Tensor:
    return _reduce(losses, weights, **reduce)


def _error(labels: Any, predictions: Any) -> tf.Tensor:
    labels, predictions = tf.cast(labels, tf.float32), tf.cast(predictions, tf.float32)
    predictions.shape.assert_is_compatible_with(labels.shape)
    return predictions - labels


def mean_squared_error(
    labels: Any, predictions: Any, weights: Any = 1.0, scope: str = "mean_squared_error", **reduce: Any
) -> tf.Tensor:
    return _reduce(tf.square(_error(labels, predictions)), weights, scope, **reduce)


def absolute_difference(
    labels: Any, predictions: Any, weights: Any = 1.0, scope: str = "absolute_difference", **reduce: Any
) -> tf.Tensor:
    return _reduce(tf.abs(_error(labels, predictions)), weights, scope, **reduce)


def huber_loss(
    labels: Any, predictions: Any, weights: Any = 1.0, delta: float = 1.0, scope: str = "huber_loss", **reduce: Any
) -> tf.Tensor:
    size = tf.abs(_error(labels, predictions))
    quadratic = tf.minimum(size, delta)
    return _reduce(0.5 * quadratic**2 + delta * (size - quadratic), weights, scope, **reduce)


def hinge_loss(labels: Any, logits: Any, weights: Any = 1.0, scope: str = "hinge_loss", **reduce: Any) -> tf.Tensor:
    return _reduce(
        tf.nn.relu(1 - (2 * tf.cast(labels, tf.float32) - 1) * tf.cast(logits, tf.float32)), weights, scope, **reduce
    )


def log_loss(
    labels: Any, predictions: Any, weights: Any = 1.0, epsilon: float = 1e-7, scope: str = "log_loss", **reduce: Any
) -> tf.Tensor:
    y, p = tf.cast(labels, tf.float32), tf.cast(predictions, tf.float32)
    return _reduce(-y * tf.math.log(p + epsilon) - (1 - y) * tf.math.log(1 - p + epsilon), weights, scope, **reduce)


def sigmoid_cross_entropy(
    multi_class_labels: Any,
    logits: tf.Tensor,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str = "sigmoid_cross_entropy_loss",
    **reduce: Any,
) -> tf.Tensor:
    labels = tf.cast(multi_class_labels, logits.dtype) * (1 - label_smoothing) + 0.5 * label_smoothing
    return _reduce(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits), weights, scope, **reduce)


def softmax_cross_entropy(
    onehot_labels: Any,
    logits: tf.Tensor,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str = "softmax_cross_entropy_loss",
    **reduce: Any,
) -> tf.Tensor:
    labels = tf.cast(onehot_labels, logits.dtype)
    if label_smoothing:
        labels = labels * (1 - label_smoothing) + label_smoothing / tf.cast(tf.shape(labels)[-1], logits.dtype)
    return _reduce(tf.nn.softmax_cross_entropy_with_logits(tf.stop_gradient(labels), logits), weights, scope, **reduce)


def sparse_softmax_cross_entropy(
    labels: Any, logits: tf.Tensor, weights: Any = 1.0, scope: str = "sparse_softmax_cross_entropy_loss", **reduce: Any
) -> tf.Tensor:
    labels = tf.reshape(labels, tf.shape(logits)[:-1])
    return _reduce(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits), weights, scope, **reduce)


def cosine_distance(
    labels: Any, predictions: Any, axis: int, weights: Any = 1.0, scope: str = "cosine_distance_loss", **reduce: Any
) -> tf.Tensor:
    products = tf.cast(labels, tf.float32) * tf.cast(predictions, tf.float32)
    return _reduce(1 - tf.reduce_sum(products, axis, keepdims=True), weights, scope, **reduce)


def added(scope: str | None = None) -> list[tf.Tensor]:
    return tracing.collected("losses", scope)


def regularization_losses(scope: str | None = None) -> list[tf.Tensor]:
    return tracing.collected("regularization_losses", scope)


def regularization_loss(scope: str | None = None) -> tf.Tensor:
    return tf.add_n(regularization_losses(scope) or [tf.constant(0.0)])


def total(add_regularization_losses: bool = True) -> tf.Tensor:
    return tf.add_n(tracing.collected("losses") + (regularization_losses() if add_regularization_losses else []))


def l1_regularizer(scale: Any) -> Regularizer:
    return lambda weight: scale * tf.reduce_sum(tf.abs(weight))


def l2_regularizer(scale: Any) -> Regularizer:
    """Half of what Keras's L2 gives for the same scale."""
    return lambda weight: scale * tf.nn.l2_loss(weight)


def l1_l2_regularizer(scale_l1: Any = 1.0, scale_l2: Any = 1.0) -> Regularizer:
    return lambda weight: scale_l1 * tf.reduce_sum(tf.abs(weight)) + scale_l2 * tf.nn.l2_loss(weight)


def apply_regularization(regularizer: Regularizer, weights_list: Sequence[Any] | None = None) -> tf.Tensor:
    penalty = tf.add_n([regularizer(weight) for weight in weights_list or variables.trainable_variables()])
    tracing.collect("regularization_losses", penalty)
    return penalty
