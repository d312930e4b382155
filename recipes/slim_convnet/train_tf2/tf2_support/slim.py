"""Slim's layers, with its defaults and variable names."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from . import initializers, layers, tracing, weights

Layer = Callable[..., tf.Tensor]
Defaults = Mapping[Layer, Mapping[str, Any]]

_defaults: list[Defaults] = [{}]


@contextmanager
def arg_scope(list_ops_or_scope: Sequence[Layer] | Defaults, **kwargs: Any) -> Iterator[Defaults]:
    """Gives these layers other default arguments inside the block."""
    if isinstance(list_ops_or_scope, Mapping):
        _defaults.append(list_ops_or_scope)
    else:
        outer = _defaults[-1]
        _defaults.append({**outer, **{layer: {**outer.get(layer, {}), **kwargs} for layer in list_ops_or_scope}})
    try:
        yield _defaults[-1]
    finally:
        _defaults.pop()


def add_arg_scope(layer: Layer) -> Layer:
    @functools.wraps(layer)
    def with_defaults(*args: Any, **kwargs: Any) -> tf.Tensor:
        given = inspect.signature(layer).bind_partial(*args).arguments
        defaults = {name: value for name, value in _defaults[-1].get(with_defaults, {}).items() if name not in given}
        options = defaults | kwargs
        key = (
            None
            if "outputs_collections" in inspect.signature(layer).parameters
            else options.pop("outputs_collections", None)
        )
        outputs = layer(*args, **options)
        if key:
            tracing.collect(key, (weights.current_scope().below(options.get("scope") or layer.__name__), outputs))
        return outputs

    return with_defaults


def _finish(
    outputs: tf.Tensor,
    activation_fn: layers.Activation = tf.nn.relu,
    normalizer_fn: Layer | None = None,
    normalizer_params: Mapping[str, Any] | None = None,
    biases_initializer: Any = tf.zeros,
    biases_regularizer: Any = None,
    trainable: bool = True,
    update: bool = True,
) -> tf.Tensor:
    if normalizer_fn:
        moves = {"update": update} if "update" in inspect.signature(normalizer_fn).parameters else {}
        outputs = normalizer_fn(outputs, **(normalizer_params or {}), **moves)
    elif biases_initializer is not None:
        size = outputs.shape[-1:]
        outputs += weights.get("biases", size, outputs.dtype, biases_initializer, biases_regularizer, trainable)
    return activation_fn(outputs) if activation_fn else outputs


@add_arg_scope
def fully_connected(
    inputs: tf.Tensor,
    num_outputs: int,
    weights_initializer: Any = None,
    weights_regularizer: Any = None,
    reuse: bool | None = None,
    trainable: bool = True,
    scope: str | None = None,
    **finish: Any,
) -> tf.Tensor:
    with weights.scope(scope, "fully_connected", reuse=reuse):
        shape, initializer = [inputs.shape[-1], num_outputs], weights_initializer or initializers.xavier()
        kernel = weights.get("weights", shape, inputs.dtype, initializer, weights_regularizer, trainable)
        return _finish(layers.multiply(inputs, kernel), trainable=trainable, **finish)


@add_arg_scope
def conv2d(
    inputs: tf.Tensor,
    num_outputs: int,
    kernel_size: layers.Size,
    stride: layers.Size = 1,
    padding: str = "SAME",
    rate: layers.Size = 1,
    weights_initializer: Any = None,
    weights_regularizer: Any = None,
    reuse: bool | None = None,
    trainable: bool = True,
    scope: str | None = None,
    **finish: Any,
) -> tf.Tensor:
    with weights.scope(scope, "Conv", reuse=reuse):
        shape = [*layers.sizes(kernel_size, inputs), inputs.shape[-1], num_outputs]
        initializer = weights_initializer or initializers.xavier()
        kernel = weights.get("weights", shape, inputs.dtype, initializer, weights_regularizer, trainable)
        return _finish(layers.convolve(inputs, kernel, stride, padding, rate), trainable=trainable, **finish)


@add_arg_scope
def batch_norm(
    inputs: tf.Tensor,
    decay: float = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: layers.Activation = None,
    param_initializers: Mapping[str, Any] | None = None,
    updates_collections: Any = "update_ops",
    is_training: Any = True,
    reuse: bool | None = None,
    trainable: bool = True,
    fused: bool | None = None,
    scope: str | None = None,
    update: bool = True,
) -> tf.Tensor:
    with weights.scope(scope, "BatchNorm", reuse=reuse):
        size = inputs.shape[-1:]
        starts = {"gamma": tf.ones, "beta": tf.zeros, **(param_initializers or {})}
        gamma = weights.get("gamma", size, inputs.dtype, starts["gamma"], trainable=trainable) if scale else None
        beta = weights.get("beta", size, inputs.dtype, starts["beta"], trainable=trainable) if center else None
        unbiased = inputs.shape.rank in (2, 4) and fused is not False  # as TensorFlow 1's fused kernel was
        outputs = layers.normalize(inputs, gamma, beta, decay, epsilon, is_training, update, unbiased)
        return activation_fn(outputs) if activation_fn else outputs


@add_arg_scope
def avg_pool2d(
    inputs: tf.Tensor, kernel_size: layers.Size, stride: layers.Size = 2, padding: str = "VALID", scope: str = "AvgPool"
) -> tf.Tensor:
    with tf.name_scope(scope):
        return layers.average_pooling2d(inputs, kernel_size, stride, padding)
