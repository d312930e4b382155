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


def cosine_decay_restarts(
    learning_rate: Any, global_step: Any, first_decay_steps: Any, t_mul: float = 2.0, m_mul: Any = 1.0, alpha: Any = 0.0
) -> tf.Tensor:
    progress = _progress(global_step, first_decay_steps)
    if t_mul == 1:
        restarts = tf.floor(progress)
        progress -= restarts
    else:
        restarts = tf.floor(tf.math.log(1 - progress * (1 - t_mul)) / tf.math.log(float(t_mul)))
        progress = (progress - (1 - t_mul**restarts) / (1 - t_mul)) / t_mul**restarts
    return learning_rate * ((1 - alpha) * 0.5 * m_mul**restarts * (1 + tf.cos(math.pi * progress)) + alpha)


def linear_cosine_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, num_periods: Any = 0.5, alpha: Any = 0.0, beta: Any = 0.001
) -> tf.Tensor:
    progress = tf.minimum(_progress(global_step, decay_steps), 1)
    cosine = 0.5 * (1 + tf.cos(2 * math.pi * num_periods * progress))
    return learning_rate * ((alpha + 1 - progress) * cosine + beta)


def noisy_linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    initial_variance: Any = 1.0,
    variance_decay: Any = 0.55,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
) -> tf.Tensor:
    """The noise follows from the step, so that every worker has the same rate."""
    step = tf.minimum(tf.cast(global_step, tf.float32), tf.cast(decay_steps, tf.float32))
    seed = tf.stack([tf.cast(global_step, tf.int64), 0])
    noise = tf.random.stateless_normal([], seed, stddev=tf.sqrt(initial_variance / (1 + step) ** variance_decay))
    return linear_cosine_decay(learning_rate, global_step, decay_steps, num_periods, alpha + noise, beta)
