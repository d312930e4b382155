"""Initializers that draw afresh for each variable. Keras's repeat their values, and have other defaults."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

Initializer = Callable[..., tf.Tensor]

# The deviation of a unit normal that is cut off at two deviations.
_TRUNCATED_DEVIATION = 0.87962566103423978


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
