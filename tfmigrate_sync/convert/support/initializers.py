"""Initializers that draw afresh for each variable. Keras's repeat their values, and have other defaults."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

Initializer = Callable[..., tf.Tensor]

# The deviation of a unit normal that is cut off at two deviations.
_TRUNCATED_DEVIATION = 0.87962566103423978


def truncated_normal(mean: float = 0.0, stddev: float = 1.0, seed: int | None = None) -> Initializer:
    return lambda shape, dtype=tf.float32: tf.random.truncated_normal(shape, mean, stddev, dtype, seed)


def _fan(shape: Sequence[int], mode: str) -> float:
    field = math.prod(shape[:-2])
    fan_in, fan_out = ([1, 1, *shape][-2:]) if len(shape) != 1 else (shape[0], shape[0])
    return field * {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[mode.lower()]


def variance_scaling(
    scale: float = 1.0, mode: str = "fan_in", distribution: str = "truncated_normal", seed: int | None = None
) -> Initializer:
    def draw(shape: Sequence[int], dtype: Any = tf.float32) -> tf.Tensor:
        deviation = math.sqrt(scale / max(1.0, _fan(shape, mode)))
        if distribution == "uniform":
            return tf.random.uniform(shape, -math.sqrt(3) * deviation, math.sqrt(3) * deviation, dtype, seed)
        if distribution == "untruncated_normal":
            return tf.random.normal(shape, 0.0, deviation, dtype, seed)
        return tf.random.truncated_normal(shape, 0.0, deviation / _TRUNCATED_DEVIATION, dtype, seed)

    return draw


def glorot(seed: int | None = None) -> Initializer:
    return variance_scaling(1.0, "fan_avg", "uniform", seed)


def glorot_normal(seed: int | None = None) -> Initializer:
    return variance_scaling(1.0, "fan_avg", "truncated_normal", seed)


def unit_scaling(factor: float = 1.0, seed: int | None = None) -> Initializer:
    """The default of TensorFlow 0.x."""

    def draw(shape: Sequence[int], dtype: Any = tf.float32) -> tf.Tensor:
        limit = factor * math.sqrt(3 / max(1, math.prod(shape[:-1])))
        return tf.random.uniform(shape, -limit, limit, dtype, seed)

    return draw


def he(factor: float = 2.0, mode: str = "FAN_IN", uniform: bool = False, seed: int | None = None) -> Initializer:
    """Slim's variance scaling, which makes up for truncation with a round 1.3."""
    if uniform:
        return variance_scaling(factor, mode, "uniform", seed)
    return variance_scaling(1.3 * factor * _TRUNCATED_DEVIATION**2, mode, "truncated_normal", seed)


def xavier(uniform: bool = True, seed: int | None = None) -> Initializer:
    return he(1.0, "FAN_AVG", uniform, seed)


def he_normal(seed: int | None = None) -> Initializer:
    return variance_scaling(2.0, "fan_in", "truncated_normal", seed)


def he_uniform(seed: int | None = None) -> Initializer:
    return variance_scaling(2.0, "fan_in", "uniform", seed)


def lecun_normal(seed: int | None = None) -> Initializer:
    return variance_scaling(1.0, "fan_in", "truncated_normal", seed)


def orthogonal(gain: float = 1.0, seed: int | None = None) -> Initializer:
    def draw(shape: Sequence[int], dtype: Any = tf.float32) -> tf.Tensor:
        rows, columns = math.prod(shape[:-1]), shape[-1]
        q, r = tf.linalg.qr(tf.random.normal([max(rows, columns), min(rows, columns)], dtype=dtype, seed=seed))
        q *= tf.sign(tf.linalg.diag_part(r))
        return gain * tf.reshape(tf.transpose(q) if rows < columns else q, shape)

    return draw
