"""Layers as functions. They keep their variables in `weights`, under TensorFlow 1's names."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from . import averages, weights

Size = int | Sequence[int]
Activation = Callable[[tf.Tensor], tf.Tensor] | None


def sizes(size: Size, inputs: tf.Tensor) -> list[int]:
    """One for each dimension between the batch and the channels."""
    return [size] * (inputs.shape.rank - 2) if isinstance(size, int) else list(size)


def multiply(inputs: tf.Tensor, kernel: tf.Variable) -> tf.Tensor:
    return tf.matmul(inputs, kernel) if inputs.shape.rank == 2 else tf.tensordot(inputs, kernel, 1)


def convolve(inputs: tf.Tensor, kernel: tf.Variable, strides: Size, padding: str, rate: Size) -> tf.Tensor:
    if padding == "causal":
        inputs = tf.pad(inputs, [[0, 0], [(kernel.shape[0] - 1) * sizes(rate, inputs)[0], 0], [0, 0]])
    padding = "VALID" if padding == "causal" else padding.upper()
    return tf.nn.convolution(inputs, kernel, sizes(strides, inputs), padding, dilations=sizes(rate, inputs))


def average_pooling2d(inputs: tf.Tensor, pool_size: Size, strides: Size, padding: str = "valid") -> tf.Tensor:
    return tf.nn.avg_pool(inputs, sizes(pool_size, inputs), sizes(strides, inputs), padding.upper())


def normalize(
    inputs: tf.Tensor, scale: Any, offset: Any, decay: Any, epsilon: float, training: Any, update: bool, unbiased: bool
) -> tf.Tensor:
    """Batch normalization over this worker's own batch. The moving statistics are shared."""
    size = inputs.shape[-1:]
    moving_mean = weights.get("moving_mean", size, inputs.dtype, tf.zeros, trainable=False)
    moving_variance = weights.get("moving_variance", size, inputs.dtype, tf.ones, trainable=False)
    mean, variance = moving_mean.read_value(), moving_variance.read_value()
    if tf.is_tensor(training) or training:
        training = tf.reshape(training, [])  # an input of no stated shape would make that of the outputs unknown
        batch_mean, batch_variance = tf.nn.moments(inputs, list(range(inputs.shape.rank - 1)))
        mean, variance = tf.where(training, batch_mean, mean), tf.where(training, batch_variance, variance)
        if update:
            count = tf.cast(tf.size(inputs) // size[0], inputs.dtype)
            correction = count / tf.maximum(count - 1, 1) if unbiased else 1
            averages.move_towards(moving_mean, batch_mean, decay, training)
            averages.move_towards(moving_variance, batch_variance * correction, decay, training)
    return tf.nn.batch_normalization(inputs, mean, variance, offset, scale, epsilon)
