"""Assignments that only some workers make. The others get the new values with the next training step."""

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
def _count_changes() -> Callable[[tf.Tensor], tf.Tensor]:
    """For each variable, the number of workers that have changed it, and of those among them that still train."""
    flags, total = [_changed(name) for name in weights.shared], _total()

    def count(is_training: tf.Tensor) -> tf.Tensor:
        mine = tf.cast(tf.stack(flags), tf.float64)
        return tf.transpose(tf.reshape(total(tf.concat([mine, mine * is_training], 0)), [2, -1]))

    return tf.function(count, autograph=False).get_concrete_function(tf.TensorSpec([], tf.float64))


def _spread(name: str) -> None:
    """With its optimizer's state. Where several workers have assigned to a variable, the last of them counts."""
    place = tf.one_hot(cluster.task_index, cluster.num_workers, dtype=tf.float64)
    is_mine = tf.where(_total()(place * tf.cast(_changed(name), tf.float64)))[-1, 0] == cluster.task_index
    for variable in [each for its_name, each in weights.shared.items() if f"{its_name}/".startswith(f"{name}/")]:
        mine = tf.reshape(tf.cast(variable, tf.float64), [-1])
        theirs = _total()(tf.where(is_mine, mine, tf.zeros_like(mine)))
        variable.assign(tf.reshape(tf.cast(theirs, variable.dtype), variable.shape))
    _changed(name).assign(False)


@functools.cache
def _then_spreading(step: Callable[..., Any], names: tuple[str, ...]) -> Callable[..., Any]:
    return tf.function(lambda *inputs: (step(*inputs), *map(_spread, names))[0], autograph=False, reduce_retracing=True)


def _spreading(step: Callable[..., Any], is_training: bool) -> Callable[..., Any]:
    """A rate must arrive before the update. A weight arrives with it: the others had begun their step by then."""
    counts = _count_changes()(tf.constant(float(is_training), tf.float64)).numpy()
    changed = {
        name: every == training for name, (every, training) in zip(weights.shared, counts, strict=False) if every
    }
    later = [name for name, is_updated in changed.items() if is_updated and weights.shared[name].trainable]
    for name in [name for name in changed if name not in later]:
        _spread(name)
    return _then_spreading(step, tuple(later)) if later else step


updates.extensions.append(_spreading)
