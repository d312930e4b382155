"""Assignments that only some workers make. The others get the new values before the next training step."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import cluster, updates, weights


@functools.cache
def _changed(name: str) -> tf.Variable:
    """Whether this worker has assigned to the variable since the last training step."""
    with tf.init_scope():
        return tf.Variable(False, trainable=False, name="changed")


def assign(variable: tf.Variable, value: Any) -> Any:
    _changed(weights.name_of(variable)).assign(True)
    return variable.assign(value)


@functools.cache
def _total() -> Callable[[tf.Tensor], tf.Tensor]:
    return cluster.collective(cluster.total, tf.TensorSpec([None], tf.float64))


@functools.cache
def _count_changes() -> Callable[[], tf.Tensor]:
    flags, total = [_changed(name) for name in weights.shared], _total()
    return tf.function(lambda: total(tf.cast(tf.stack(flags), tf.float64)), autograph=False).get_concrete_function()


def _spread() -> None:
    """Where several workers have assigned to a variable, the last of them counts."""
    for name, count in zip(weights.shared, _count_changes()().numpy(), strict=False):
        if count:
            variable, is_mine = weights.shared[name], tf.cast(_changed(name), tf.float64)
            givers = _total()(is_mine * tf.one_hot(cluster.task_index, cluster.num_workers, dtype=tf.float64))
            mine = tf.reshape(tf.cast(variable, tf.float64), [-1])
            theirs = _total()(mine if tf.where(givers)[-1, 0] == cluster.task_index else tf.zeros_like(mine))
            variable.assign(tf.reshape(tf.cast(theirs, variable.dtype), variable.shape))
            _changed(name).assign(False)


updates.preludes.append(_spread)
