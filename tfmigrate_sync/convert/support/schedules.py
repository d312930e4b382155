"""Learning rates as functions of the step."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf


def _progress(global_step: Any, decay_steps: Any, staircase: bool = False) -> tf.Tensor:
    progress = tf.cast(global_step, tf.float32) / tf.cast(decay_steps, tf.float32)
    return tf.floor(progress) if staircase else progress


def exponential_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, decay_rate: Any, staircase: bool = False
) -> tf.Tensor:
    return learning_rate * tf.pow(tf.cast(decay_rate, tf.float32), _progress(global_step, decay_steps, staircase))


def natural_exp_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, decay_rate: Any, staircase: bool = False
) -> tf.Tensor:
    return learning_rate * tf.exp(-decay_rate * _progress(global_step, decay_steps, staircase))


def inverse_time_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, decay_rate: Any, staircase: bool = False
) -> tf.Tensor:
    return learning_rate / (1 + decay_rate * _progress(global_step, decay_steps, staircase))


def polynomial_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    end_learning_rate: Any = 0.0001,
    power: Any = 1.0,
    cycle: bool = False,
) -> tf.Tensor:
    progress = _progress(global_step, decay_steps)
    progress = progress / tf.maximum(tf.math.ceil(progress), 1) if cycle else tf.minimum(progress, 1)
    return (learning_rate - end_learning_rate) * (1 - progress) ** power + end_learning_rate


def cosine_decay(learning_rate: Any, global_step: Any, decay_steps: Any, alpha: Any = 0.0) -> tf.Tensor:
    cosine = 0.5 * (1 + tf.cos(math.pi * tf.minimum(_progress(global_step, decay_steps), 1)))
    return learning_rate * ((1 - alpha) * cosine + alpha)


def piecewise_constant(x: Any, boundaries: Sequence[Any], values: Sequence[Any]) -> tf.Tensor:
    passed = tf.cast(x, tf.float64) > tf.cast(boundaries, tf.float64)
    return tf.gather(values, tf.math.count_nonzero(passed))
