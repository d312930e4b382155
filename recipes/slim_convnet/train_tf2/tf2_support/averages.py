"""Moving averages that all the workers share. Each worker moves them once in a step, in worker order."""

from typing import Any

import tensorflow as tf

from . import branches, updates


def move_towards(average: tf.Variable, value: tf.Tensor, decay: Any, when: Any = True) -> None:
    """Moves `average` towards each worker's own `value` when the step ends."""
    rate = branches.taken(average.dtype) * tf.cast(when, average.dtype) * tf.cast(1.0 - decay, average.dtype)

    def apply(theirs: tf.Tensor, their_rate: tf.Tensor) -> None:
        average.assign_sub((average - theirs) * their_rate)

    updates.schedule_in_worker_order(average.name, tf.ensure_shape(value, average.shape), rate, apply)
