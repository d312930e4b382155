"""What the variants of Adam in tf.contrib.opt do to the rows that a sparse gradient touches."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf


def moved(m: Any, v: Any, gradient: Any, numbers: Mapping[str, Any], use_nesterov: bool) -> tuple[Any, Any, Any]:
    """The rows of both averages, and what to take off those of the variable."""
    given = {name: tf.cast(each, gradient.dtype) for name, each in numbers.items()}
    fresh = (1 - given["beta1"]) * gradient
    m, v = given["beta1"] * m + fresh, given["beta2"] * v + (1 - given["beta2"]) * tf.square(gradient)
    rate = given["lr"] * tf.sqrt(1 - given["beta2_power"]) / (1 - given["beta1_power"])
    return m, v, rate * (fresh + given["beta1"] * m if use_nesterov else m) / (tf.sqrt(v) + given["epsilon"])
