"""Layers as functions. They keep their variables in `weights`, under TensorFlow 1's names."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from . import averages, weights

Size = int | Sequence[int]
Activation = Callable[[tf.Tensor], tf.Tensor] | None


def pair(size: Size) -> list[int]:
    return [size, size] if isinstance(size, int) else list(size)


def multiply(inputs: tf.Tensor, kernel: tf.Variable) -> tf.Tensor:
    return tf.matmul(inputs, kernel) if inputs.shape.rank == 2 else tf.tensordot(inputs, kernel, 1)


def dense(
    inputs: tf.Tensor,
    units: int,
    activation: Activation = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = tf.zeros,
    kernel_regularizer: Any = None,
    bias_regularizer: Any = None,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | None = None,
) -> tf.Tensor:
    with weights.scope(name, "dense", reuse=reuse):
        shape = [inputs.shape[-1], units]
        kernel = weights.get("kernel", shape, inputs.dtype, kernel_initializer, kernel_regularizer, trainable)
        outputs = multiply(inputs, kernel)
        if use_bias:
            outputs += weights.get("bias", [units], inputs.dtype, bias_initializer, bias_regularizer, trainable)
        return activation(outputs) if activation else outputs


def conv2d(
    inputs: tf.Tensor,
    filters: int,
    kernel_size: Size,
    strides: Size = 1,
    padding: str = "valid",
    dilation_rate: Size = 1,
    activation: Activation = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = tf.zeros,
    kernel_regularizer: Any = None,
    bias_regularizer: Any = None,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | None = None,
) -> tf.Tensor:
    with weights.scope(name, "conv2d", reuse=reuse):
        shape = [*pair(kernel_size), inputs.shape[-1], filters]
        kernel = weights.get("kernel", shape, inputs.dtype, kernel_initializer, kernel_regularizer, trainable)
        outputs = tf.nn.conv2d(inputs, kernel, pair(strides), padding.upper(), dilations=pair(dilation_rate))
        if use_bias:
            bias = weights.get("bias", [filters], inputs.dtype, bias_initializer, bias_regularizer, trainable)
            outputs = tf.nn.bias_add(outputs, bias)
        return activation(outputs) if activation else outputs


def max_pooling2d(inputs: tf.Tensor, pool_size: Size, strides: Size, padding: str = "valid") -> tf.Tensor:
    return tf.nn.max_pool2d(inputs, pair(pool_size), pair(strides), padding.upper())


def average_pooling2d(inputs: tf.Tensor, pool_size: Size, strides: Size, padding: str = "valid") -> tf.Tensor:
    return tf.nn.avg_pool2d(inputs, pair(pool_size), pair(strides), padding.upper())


def flatten(inputs: tf.Tensor) -> tf.Tensor:
    return tf.reshape(inputs, [tf.shape(inputs)[0], inputs.shape[1:].num_elements() or -1])


def dropout(
    inputs: tf.Tensor, rate: Any = 0.5, noise_shape: Any = None, seed: int | None = None, training: Any = False
) -> tf.Tensor:
    if tf.is_tensor(training):
        return tf.nn.dropout(inputs, rate * tf.cast(training, inputs.dtype), noise_shape, seed)
    return tf.nn.dropout(inputs, rate, noise_shape, seed) if training else inputs


def normalize(
    inputs: tf.Tensor, scale: Any, offset: Any, decay: Any, epsilon: float, training: Any, update: bool, unbiased: bool
) -> tf.Tensor:
    """Batch normalization over this worker's own batch. The moving statistics are shared."""
    size = inputs.shape[-1:]
    moving_mean = weights.get("moving_mean", size, inputs.dtype, tf.zeros, trainable=False)
    moving_variance = weights.get("moving_variance", size, inputs.dtype, tf.ones, trainable=False)
    mean, variance = moving_mean.read_value(), moving_variance.read_value()
    if tf.is_tensor(training) or training:
        batch_mean, batch_variance = tf.nn.moments(inputs, list(range(inputs.shape.rank - 1)))
        mean, variance = tf.where(training, batch_mean, mean), tf.where(training, batch_variance, variance)
        if update:
            count = tf.cast(tf.size(inputs) // size[0], inputs.dtype)
            correction = count / tf.maximum(count - 1, 1) if unbiased else 1
            averages.move_towards(moving_mean, batch_mean, decay, training)
            averages.move_towards(moving_variance, batch_variance * correction, decay, training)
    return tf.nn.batch_normalization(inputs, mean, variance, offset, scale, epsilon)


def batch_normalization(
    inputs: tf.Tensor,
    momentum: float = 0.99,
    epsilon: float = 0.001,
    center: bool = True,
    scale: bool = True,
    beta_initializer: Any = tf.zeros,
    gamma_initializer: Any = tf.ones,
    training: Any = False,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | None = None,
    update: bool = True,
) -> tf.Tensor:
    with weights.scope(name, "batch_normalization", reuse=reuse):
        size = inputs.shape[-1:]
        gamma = weights.get("gamma", size, inputs.dtype, gamma_initializer, trainable=trainable) if scale else None
        beta = weights.get("beta", size, inputs.dtype, beta_initializer, trainable=trainable) if center else None
        unbiased = inputs.shape.rank == 4  # as TensorFlow 1's kernel for images was
        return normalize(inputs, gamma, beta, momentum, epsilon, training, update and trainable, unbiased)
