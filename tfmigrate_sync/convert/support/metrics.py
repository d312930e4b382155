"""Running totals. Each metric returns its value before and after this step.

With `update=True` a step adds to this worker's own totals. With `update="shared"` a training step adds to everyone's.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import cluster, tracing, updates

Values = tuple[tf.Tensor, tf.Tensor]

_totals: dict[str, tf.Variable] = {}  # by the metric's scope


def _running(name: str, amounts: tf.Tensor, result: Callable[[tf.Tensor], tf.Tensor], update: Any) -> Values:
    with tf.name_scope(name) as scope:
        zeros = tracing.once(lambda: tf.Variable(tf.zeros(amounts.shape), trainable=False, name="metric"))
    totals = _totals.setdefault(scope.rstrip("/"), zeros)
    before = totals.read_value()
    if update == "shared":
        return result(before), _add_in_turn(totals, amounts, result)
    return result(before), result(totals.assign_add(amounts) if update else before)


def _add_in_turn(totals: tf.Variable, amounts: tf.Tensor, result: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Every worker adds to the totals when the step ends, and sees the value that its own turn leaves."""
    shape = result(totals).shape
    own = tracing.once(lambda: tf.Variable(tf.zeros(shape), trainable=False, name="metric"))

    def add(theirs: tf.Tensor, turn: tf.Tensor) -> None:
        own.assign(tf.where(turn == cluster.task_index + 1, result(totals.assign_add(theirs)), own))

    updates.schedule_in_worker_order("metric", amounts, cluster.task_index + 1.0, add)
    estimate = tf.identity(result(totals + amounts))
    tracing.collect("settled later", (estimate, own))
    return estimate


def _spread(values: tf.Tensor, weights: Any) -> tf.Tensor:
    return tf.ones_like(values) * (1.0 if weights is None else tf.cast(weights, tf.float32))


def _alike(labels: Any, predictions: Any, dtype: tf.DType = tf.float32) -> Values:
    return tf.cast(labels, dtype), tf.reshape(tf.cast(predictions, dtype), tf.shape(labels))


def mean(values: Any, weights: Any = None, name: str = "mean", update: Any = True) -> Values:
    values = tf.cast(values, tf.float32)
    amounts = tf.stack([tf.reduce_sum(values * _spread(values, weights)), tf.reduce_sum(_spread(values, weights))])
    return _running(name, amounts, lambda totals: tf.math.divide_no_nan(totals[0], totals[1]), update)


def accuracy(labels: Any, predictions: Any, weights: Any = None, name: str = "accuracy", update: Any = True) -> Values:
    return mean(tf.equal(*_alike(labels, predictions, labels.dtype)), weights, name, update)


def mean_absolute_error(
    labels: Any, predictions: Any, weights: Any = None, name: str = "mean_absolute_error", update: Any = True
) -> Values:
    return mean(tf.abs(tf.subtract(*_alike(labels, predictions))), weights, name, update)


def mean_squared_error(
    labels: Any, predictions: Any, weights: Any = None, name: str = "mean_squared_error", update: Any = True
) -> Values:
    return mean(tf.math.squared_difference(*_alike(labels, predictions)), weights, name, update)


def root_mean_squared_error(
    labels: Any, predictions: Any, weights: Any = None, name: str = "root_mean_squared_error", update: Any = True
) -> Values:
    before, after = mean_squared_error(labels, predictions, weights, name, update)
    return tf.sqrt(before), tf.sqrt(after)


def _outcomes(labels: Any, predictions: Any, weights: Any, thresholds: list[float]) -> tf.Tensor:
    """For each threshold, the weight of the true positives, false positives, false negatives and true negatives."""
    labels, predictions = _alike(labels, predictions)
    spread, is_true = tf.reshape(_spread(labels, weights), [-1]), tf.reshape(labels, [-1]) != 0
    is_positive = tf.reshape(predictions, [-1]) > tf.reshape(thresholds, [-1, 1])
    kinds = [is_positive & is_true, is_positive & ~is_true, ~is_positive & is_true, ~is_positive & ~is_true]
    return tf.reduce_sum(tf.cast(tf.stack(kinds), tf.float32) * spread, -1)


def _of_outcomes(default_name: str, result: Callable[..., tf.Tensor]) -> Callable[..., Values]:
    def metric(
        labels: Any, predictions: Any, weights: Any = None, name: str = default_name, update: Any = True
    ) -> Values:
        outcomes = _outcomes(labels, tf.cast(predictions, tf.bool), weights, [0.5])[:, 0]
        return _running(name, outcomes, lambda totals: result(*tf.unstack(totals)), update)

    return metric


precision = _of_outcomes("precision", lambda tp, fp, fn, tn: tf.math.divide_no_nan(tp, tp + fp))
recall = _of_outcomes("recall", lambda tp, fp, fn, tn: tf.math.divide_no_nan(tp, tp + fn))
true_positives = _of_outcomes("true_positives", lambda tp, fp, fn, tn: tp)
false_positives = _of_outcomes("false_positives", lambda tp, fp, fn, tn: fp)
false_negatives = _of_outcomes("false_negatives", lambda tp, fp, fn, tn: fn)
true_negatives = _of_outcomes("true_negatives", lambda tp, fp, fn, tn: tn)


def auc(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    curve: str = "ROC",
    name: str = "auc",
    update: Any = True,
) -> Values:
    """By the trapezoidal rule, with TensorFlow 1's thresholds and epsilons."""
    inner = [at / (num_thresholds - 1) for at in range(1, num_thresholds - 1)]

    def area(totals: tf.Tensor) -> tf.Tensor:
        tp, fp, fn, tn = tf.unstack(totals)
        found = (tp + 1e-6) / (tp + fn + 1e-6)
        x, y = (fp / (fp + tn + 1e-6), found) if curve == "ROC" else (found, (tp + 1e-6) / (tp + fp + 1e-6))
        return tf.reduce_sum((x[:-1] - x[1:]) * (y[:-1] + y[1:]) / 2)

    return _running(name, _outcomes(labels, predictions, weights, [-1e-7, *inner, 1 + 1e-7]), area, update)


def reset(*scopes: str) -> None:
    """The metrics of these scopes, or all."""
    for scope in scopes or _totals:
        _totals[scope].assign(tf.zeros_like(_totals[scope]))


def mean_iou(
    labels: Any, predictions: Any, num_classes: int, weights: Any = None, name: str = "mean_iou", update: Any = True
) -> Values:
    """Gives the value before this step, and the confusion matrix after it."""
    flat = [None if each is None else tf.reshape(each, [-1]) for each in (labels, predictions, weights)]
    counts = tf.math.confusion_matrix(flat[0], flat[1], num_classes, flat[2], tf.float32)
    before, after = _running(name, tf.ensure_shape(counts, [num_classes] * 2), tf.identity, update)
    shared = tf.linalg.diag_part(before)
    either = tf.reduce_sum(before, 0) + tf.reduce_sum(before, 1) - shared
    present = tf.math.count_nonzero(either, dtype=tf.float32)
    return tf.math.divide_no_nan(tf.reduce_sum(tf.math.divide_no_nan(shared, either)), present), after


def recall_at_k(
    labels: Any, predictions: Any, k: int, weights: Any = None, name: str = "recall_at_k", update: Any = True
) -> Values:
    """For one label in each example."""
    is_found = tf.cast(tf.math.top_k(predictions, k).indices, tf.int64) == tf.reshape(
        tf.cast(labels, tf.int64), [-1, 1]
    )
    return mean(tf.reduce_any(is_found, 1), weights, name, update)
