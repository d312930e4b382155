"""Slim's layers, with its defaults and variable names."""

import functools
import inspect
import re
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
def conv2d_transpose(
    inputs: tf.Tensor,
    num_outputs: int,
    kernel_size: layers.Size,
    stride: layers.Size = 1,
    padding: str = "SAME",
    weights_initializer: Any = None,
    weights_regularizer: Any = None,
    reuse: bool | None = None,
    scope: str | None = None,
    **finish: Any,
) -> tf.Tensor:
    with weights.scope(scope, "Conv2d_transpose", reuse=reuse):
        shape = [*layers.sizes(kernel_size, inputs), num_outputs, inputs.shape[-1]]
        initializer = weights_initializer or initializers.xavier()
        kernel = weights.get(
            "weights", shape, inputs.dtype, initializer, weights_regularizer, finish.get("trainable", True)
        )
        return _finish(layers.convolve_back(inputs, kernel, stride, padding), **finish)


@add_arg_scope
def separable_conv2d(
    inputs: tf.Tensor,
    num_outputs: int | None,
    kernel_size: layers.Size,
    depth_multiplier: int = 1,
    stride: layers.Size = 1,
    padding: str = "SAME",
    weights_initializer: Any = None,
    weights_regularizer: Any = None,
    reuse: bool | None = None,
    scope: str | None = None,
    **finish: Any,
) -> tf.Tensor:
    """Without `num_outputs`, only the depthwise part."""

    def kernel(name: str, shape: list[int]) -> tf.Variable:
        initializer = weights_initializer or initializers.xavier()
        return weights.get(name, shape, inputs.dtype, initializer, weights_regularizer, finish.get("trainable", True))

    with weights.scope(scope, "SeparableConv2d", reuse=reuse):
        each = kernel("depthwise_weights", [*layers.sizes(kernel_size, inputs), inputs.shape[-1], depth_multiplier])
        outputs = tf.nn.depthwise_conv2d(inputs, each, [1, *layers.sizes(stride, inputs), 1], padding.upper())
        if num_outputs:
            outputs = tf.nn.conv2d(
                outputs, kernel("pointwise_weights", [1, 1, outputs.shape[-1], num_outputs]), 1, "VALID"
            )
        return _finish(outputs, **finish)


@add_arg_scope
def layer_norm(
    inputs: tf.Tensor,
    center: bool = True,
    scale: bool = True,
    activation_fn: layers.Activation = None,
    reuse: bool | None = None,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: str | None = None,
) -> tf.Tensor:
    with weights.scope(scope, "LayerNorm", reuse=reuse):
        size = inputs.shape[begin_params_axis:]
        beta = weights.get("beta", size, inputs.dtype, tf.zeros) if center else None
        gamma = weights.get("gamma", size, inputs.dtype, tf.ones) if scale else None
        mean, variance = tf.nn.moments(inputs, list(range(inputs.shape.rank))[begin_norm_axis:], keepdims=True)
        outputs = tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, 1e-12)
        return activation_fn(outputs) if activation_fn else outputs


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: str | None = None,
    reuse: bool | None = None,
) -> tf.Tensor:
    with weights.scope(scope, "EmbedSequence", reuse=reuse):
        return tf.gather(
            weights.get("embeddings", [vocab_size, embed_dim], None, initializer, regularizer, trainable), ids
        )


def one_hot_encoding(
    labels: Any, num_classes: int, on_value: float = 1.0, off_value: float = 0.0, scope: str = "OneHotEncoding"
) -> tf.Tensor:
    return tf.one_hot(labels, num_classes, on_value, off_value, name=scope)


def softmax(logits: tf.Tensor, scope: str = "softmax") -> tf.Tensor:
    return tf.nn.softmax(logits, name=scope)


def get_variables_to_restore(include: Sequence[str] | None = None, exclude: Sequence[str] = ()) -> list[tf.Variable]:
    def is_below(variable: tf.Variable, scopes: Sequence[str]) -> bool:
        return any(re.match(scope, variable.name) for scope in scopes)

    return [
        v
        for v in weights.all_variables()
        if is_below(v, [""] if include is None else include) and not is_below(v, exclude)
    ]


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
def max_pool2d(
    inputs: tf.Tensor, kernel_size: layers.Size, stride: layers.Size = 2, padding: str = "VALID", scope: str = "MaxPool"
) -> tf.Tensor:
    with tf.name_scope(scope):
        return layers.max_pooling2d(inputs, kernel_size, stride, padding)


@add_arg_scope
def avg_pool2d(
    inputs: tf.Tensor, kernel_size: layers.Size, stride: layers.Size = 2, padding: str = "VALID", scope: str = "AvgPool"
) -> tf.Tensor:
    with tf.name_scope(scope):
        return layers.average_pooling2d(inputs, kernel_size, stride, padding)


@add_arg_scope
def flatten(inputs: tf.Tensor, scope: str = "Flatten") -> tf.Tensor:
    with tf.name_scope(scope):
        return layers.flatten(inputs)


@add_arg_scope
def dropout(
    inputs: tf.Tensor, keep_prob: Any = 0.5, noise_shape: Any = None, is_training: Any = True, scope: str = "Dropout"
) -> tf.Tensor:
    with tf.name_scope(scope):
        return layers.dropout(inputs, 1 - keep_prob, noise_shape, training=is_training)


def repeat(inputs: tf.Tensor, repetitions: int, layer: Layer, *args: Any, **kwargs: Any) -> tf.Tensor:
    scope = kwargs.pop("scope", None)
    with weights.scope(scope, "Repeat"):
        for number in range(1, repetitions + 1):
            inputs = layer(inputs, *args, scope=f"{scope or layer.__name__}_{number}", **kwargs)
        return inputs


def stack(inputs: tf.Tensor, layer: Layer, stack_args: Sequence[Any], **kwargs: Any) -> tf.Tensor:
    scope = kwargs.pop("scope", None)
    with weights.scope(scope, "Stack"):
        for number, given in enumerate(stack_args, 1):
            args = given if isinstance(given, list | tuple) else [given]
            inputs = layer(inputs, *args, scope=f"{scope or layer.__name__}_{number}", **kwargs)
        return inputs


@add_arg_scope
def linear(inputs: tf.Tensor, num_outputs: int, **options: Any) -> tf.Tensor:
    return fully_connected(inputs, num_outputs, **{"activation_fn": None, **options})


def end_points(collection: str) -> dict[str, tf.Tensor]:
    """The outputs of the layers that were given this as their `outputs_collections`, by scope."""
    return dict(tracing.collected(collection))


@add_arg_scope
def instance_norm(
    inputs: tf.Tensor,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: layers.Activation = None,
    reuse: bool | None = None,
    scope: str | None = None,
) -> tf.Tensor:
    with weights.scope(scope, "InstanceNorm", reuse=reuse):
        beta = weights.get("beta", inputs.shape[-1:], inputs.dtype, tf.zeros) if center else None
        gamma = weights.get("gamma", inputs.shape[-1:], inputs.dtype, tf.ones) if scale else None
        mean, variance = tf.nn.moments(inputs, list(range(1, inputs.shape.rank - 1)), keepdims=True)
        outputs = tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, epsilon)
        return activation_fn(outputs) if activation_fn else outputs


def get_variables_by_name(given_name: str, scope: str | None = None) -> list[tf.Variable]:
    return [v for v in weights.all_variables(scope) if f"/{weights.name_of(v)}".endswith(f"/{given_name}")]
