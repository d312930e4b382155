"""Layers as functions. They keep their variables in `weights`, under TensorFlow 1's names."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from . import weights

Activation = Callable[[tf.Tensor], tf.Tensor] | None


def multiply(inputs: tf.Tensor, kernel: tf.Variable) -> tf.Tensor:
    return tf.matmul(inputs, kernel) if inputs.shape.rank == 2 else tf.tensordot(inputs, kernel, 1)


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
