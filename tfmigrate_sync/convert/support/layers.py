"""Layers as functions. They keep their variables in `weights`, under TensorFlow 1's names."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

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


def convolve_back(inputs: tf.Tensor, kernel: tf.Variable, strides: Size, padding: str) -> tf.Tensor:
    """The transpose of a convolution."""
    steps, is_valid = sizes(strides, inputs), padding.upper() == "VALID"
    lengths = [
        (inputs.shape[axis] or tf.shape(inputs)[axis]) * step + is_valid * max(kernel.shape[axis - 1] - step, 0)
        for axis, step in enumerate(steps, 1)
    ]
    shape = [tf.shape(inputs)[0], *lengths, kernel.shape[-2]]
    outputs = tf.nn.conv2d_transpose(inputs, kernel, tf.stack(shape), steps, padding.upper())
    return tf.ensure_shape(outputs, [size if isinstance(size, int) else None for size in shape])


class _Product(NamedTuple):
    """What a layer does with its kernel."""

    default_name: str
    dtype: tf.DType
    shape: list[int]
    compute: Callable[[tf.Variable], tf.Tensor]


def _layer(
    product: _Product,
    activation: Activation = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = tf.zeros,
    kernel_regularizer: Any = None,
    bias_regularizer: Any = None,
    kernel_constraint: Any = None,
    trainable: bool = True,
    name: str | weights.Scope | None = None,
    reuse: bool | None = None,
) -> tf.Tensor:
    with weights.scope(name or (product.default_name if reuse else None), product.default_name, reuse=reuse):
        kernel = weights.get(
            "kernel",
            product.shape,
            product.dtype,
            kernel_initializer,
            kernel_regularizer,
            trainable,
            constraint=kernel_constraint,
        )
        outputs = product.compute(kernel)
        if use_bias:
            size = outputs.shape[-1:]
            outputs += weights.get("bias", size, product.dtype, bias_initializer, bias_regularizer, trainable)
        return activation(outputs) if activation else outputs


def dense(inputs: tf.Tensor, units: int, activation: Activation = None, **layer: Any) -> tf.Tensor:
    product = _Product("dense", inputs.dtype, [inputs.shape[-1], units], lambda kernel: multiply(inputs, kernel))
    return _layer(product, activation, **layer)


def conv2d(
    inputs: tf.Tensor,
    filters: int,
    kernel_size: Size,
    strides: Size = 1,
    padding: str = "valid",
    dilation_rate: Size = 1,
    **layer: Any,
) -> tf.Tensor:
    """In as many dimensions as the inputs have."""
    name, shape = f"conv{inputs.shape.rank - 2}d", [*sizes(kernel_size, inputs), inputs.shape[-1], filters]
    product = _Product(
        name, inputs.dtype, shape, lambda kernel: convolve(inputs, kernel, strides, padding, dilation_rate)
    )
    return _layer(product, **layer)


conv1d = conv3d = conv2d


def conv2d_transpose(
    inputs: tf.Tensor, filters: int, kernel_size: Size, strides: Size = 1, padding: str = "valid", **layer: Any
) -> tf.Tensor:
    shape = [*sizes(kernel_size, inputs), filters, inputs.shape[-1]]
    product = _Product(
        "conv2d_transpose", inputs.dtype, shape, lambda kernel: convolve_back(inputs, kernel, strides, padding)
    )
    return _layer(product, **layer)


def separable_conv2d(
    inputs: tf.Tensor,
    filters: int,
    kernel_size: Size,
    strides: Size = 1,
    padding: str = "valid",
    depth_multiplier: int = 1,
    activation: Activation = None,
    use_bias: bool = True,
    depthwise_initializer: Any = None,
    pointwise_initializer: Any = None,
    name: str | None = None,
    reuse: bool | None = None,
) -> tf.Tensor:
    with weights.scope(name, "separable_conv2d", reuse=reuse):
        shape = [*sizes(kernel_size, inputs), inputs.shape[-1], depth_multiplier]
        each = weights.get("depthwise_kernel", shape, inputs.dtype, depthwise_initializer)
        mix = weights.get("pointwise_kernel", [1, 1, shape[2] * shape[3], filters], inputs.dtype, pointwise_initializer)
        outputs = tf.nn.separable_conv2d(inputs, each, mix, [1, *sizes(strides, inputs), 1], padding.upper())
        outputs += weights.get("bias", [filters], inputs.dtype, tf.zeros) if use_bias else 0
        return activation(outputs) if activation else outputs


def max_pooling2d(inputs: tf.Tensor, pool_size: Size, strides: Size, padding: str = "valid") -> tf.Tensor:
    return tf.nn.max_pool(inputs, sizes(pool_size, inputs), sizes(strides, inputs), padding.upper())


max_pooling1d = max_pooling3d = max_pooling2d


def average_pooling2d(inputs: tf.Tensor, pool_size: Size, strides: Size, padding: str = "valid") -> tf.Tensor:
    return tf.nn.avg_pool(inputs, sizes(pool_size, inputs), sizes(strides, inputs), padding.upper())


average_pooling1d = average_pooling3d = average_pooling2d


def flatten(inputs: tf.Tensor) -> tf.Tensor:
    return tf.reshape(inputs, [tf.shape(inputs)[0], inputs.shape[1:].num_elements() or -1])


def dropout(
    inputs: tf.Tensor, rate: Any = 0.5, noise_shape: Any = None, seed: int | None = None, training: Any = False
) -> tf.Tensor:
    if tf.is_tensor(training):
        return tf.nn.dropout(inputs, rate * tf.cast(tf.reshape(training, []), inputs.dtype), noise_shape, seed)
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
        training = tf.reshape(training, [])  # an input of no stated shape would make that of the outputs unknown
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
    axis: int = -1,
    momentum: float = 0.99,
    epsilon: float = 0.001,
    center: bool = True,
    scale: bool = True,
    beta_initializer: Any = tf.zeros,
    gamma_initializer: Any = tf.ones,
    beta_regularizer: Any = None,
    gamma_regularizer: Any = None,
    training: Any = False,
    trainable: bool = True,
    name: str | weights.Scope | None = None,
    reuse: bool | None = None,
    fused: bool | None = None,
    update: bool = True,
) -> tf.Tensor:
    with weights.scope(name or ("batch_normalization" if reuse else None), "batch_normalization", reuse=reuse):
        rank = inputs.shape.rank
        order = [{axis % rank: rank - 1, rank - 1: axis % rank}.get(each, each) for each in range(rank)]
        inputs = tf.transpose(inputs, order)
        size = inputs.shape[-1:]
        gamma = (
            weights.get("gamma", size, inputs.dtype, gamma_initializer, gamma_regularizer, trainable) if scale else None
        )
        beta = (
            weights.get("beta", size, inputs.dtype, beta_initializer, beta_regularizer, trainable) if center else None
        )
        unbiased = rank == 4 and fused is not False  # as TensorFlow 1's kernel for images was
        outputs = normalize(inputs, gamma, beta, momentum, epsilon, training, update and trainable, unbiased)
        return tf.transpose(outputs, order)
