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
def _total(purpose: str) -> Callable[[tf.Tensor], tf.Tensor]:
    """One function may use each collective only once."""
    return cluster.collective(cluster.total, tf.TensorSpec([None], tf.float64))


@functools.cache
def _count_changes() -> Callable[[tf.Tensor], tf.Tensor]:
    """For each variable, the number of workers that have changed it, and of those among them that still train."""
    flags, total = [_changed(name) for name in weights.shared], _total("changes")

    def count(is_training: tf.Tensor) -> tf.Tensor:
        mine = tf.cast(tf.stack(flags), tf.float64)
        return tf.transpose(tf.reshape(total(tf.concat([mine, mine * is_training], 0)), [2, -1]))

    return tf.function(count, autograph=False).get_concrete_function(tf.TensorSpec([], tf.float64))


def _spread(names: tuple[str, ...]) -> None:
    """With their optimizer's state. Where several workers have assigned to a variable, the last of them counts."""
    flags, places = [_changed(name) for name in names], tf.range(1.0, cluster.num_workers + 1, dtype=tf.float64)
    mine = tf.cast(tf.stack(flags), tf.float64)[:, None] * tf.cast(places == cluster.task_index + 1, tf.float64)
    is_mine = (
        tf.reduce_max(tf.reshape(_total("givers")(tf.reshape(mine, [-1])), mine.shape) * places, 1)
        == cluster.task_index + 1
    )
    sent = [
        (at, v)
        for at, name in enumerate(names)
        for its, v in weights.shared.items()
        if f"{its}/".startswith(f"{name}/")
    ]
    values = [
        tf.where(is_mine[at], tf.reshape(tf.cast(variable, tf.float64), [-1]), tf.zeros([], tf.float64))
        for at, variable in sent
    ]
    for (_, variable), theirs in zip(
        sent, tf.split(_total("values")(tf.concat(values, 0)), [each.shape[0] for each in values]), strict=True
    ):
        variable.assign(tf.reshape(tf.cast(theirs, variable.dtype), variable.shape))
    for flag in flags:
        flag.assign(False)


@functools.cache
def _then_spreading(step: Callable[..., Any], names: tuple[str, ...]) -> Callable[..., Any]:
    def both(*step_inputs: Any) -> Any:
        values = step(*step_inputs)
        _spread(names)
        return values

    return tf.function(both, autograph=False, reduce_retracing=True)


def _spreading(step: Callable[..., Any], is_training: bool) -> Callable[..., Any]:
    """A rate must arrive before the update. A weight arrives with it: the others had begun their step by then."""
    counts = _count_changes()(tf.constant(float(is_training), tf.float64)).numpy()
    changed = {
        name: every == training for name, (every, training) in zip(weights.shared, counts, strict=False) if every
    }
    later = [name for name, is_updated in changed.items() if is_updated and weights.shared[name].trainable]
    if now := [name for name in changed if name not in later]:
        _spread(tuple(now))
    return _then_spreading(step, tuple(later)) if later else step


updates.extensions.append(_spreading)
