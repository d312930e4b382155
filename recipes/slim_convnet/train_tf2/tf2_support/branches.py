"""A `cond` whose branches move shared statistics. What they schedule must leave the branch, so both are computed."""

import tensorflow as tf

_conditions: list[tf.Tensor] = []


def taken(dtype: tf.DType) -> tf.Tensor:
    """1 if the code that asks is in branches that this step takes, else 0."""
    return tf.cast(tf.reduce_all([True, *_conditions]), dtype)
