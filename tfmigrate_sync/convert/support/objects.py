"""Layers as objects, with the defaults of TensorFlow 1's Keras. Keras 3's would make new weights in each pass."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from . import initializers, layers, tracing, weights


def _initializer(given: Any) -> Any:
    makers: dict[str, Callable[[], Any]] = {
        "glorot_uniform": initializers.glorot,
        "glorot_normal": initializers.glorot_normal,
        "he_normal": initializers.he_normal,
        "he_uniform": initializers.he_uniform,
    }
    if isinstance(given, str):
        return (
            makers[given]()
            if given in makers
            else tf.keras.initializers.get({"uniform": "random_uniform"}.get(given, given))
        )
    return given


class Layer:
    """Calls a layer's function with the same options, and in the same scope, each time."""

    def __init__(
        self, function: Callable[..., tf.Tensor], kind: str, /, name: str | None = None, **options: Any
    ) -> None:
        self.function, self.name = function, name or tracing.unique_name(kind, "scope")
        self.scope: weights.Scope | None = None
        self.options = {
            key: _initializer(value) if key.endswith("initializer") else value
            for key, value in options.items()
            if key not in ("input_shape", "input_dim", "input_length")
        }
        if isinstance(options.get("activation"), str):
            self.options["activation"] = tf.keras.activations.get(options["activation"])

    def __call__(self, inputs: Any, training: Any = False) -> tf.Tensor:
        if self.scope is None:
            with weights.scope(self.name) as self.scope:
                pass
        return self.compute(tf.convert_to_tensor(inputs), training)

    apply = __call__

    def compute(self, inputs: tf.Tensor, training: Any) -> tf.Tensor:
        return self.function(inputs, name=self.scope, **self.options)

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return weights.trainable_variables(f"{self.scope.name}/") if self.scope else []

    trainable_weights = trainable_variables

    @property
    def kernel(self) -> tf.Variable:
        return self.trainable_variables[0]

    @property
    def bias(self) -> tf.Variable:
        return self.trainable_variables[1]


class _Stateless(Layer):
    def compute(self, inputs: tf.Tensor, training: Any) -> tf.Tensor:
        return self.function(inputs, **self.options)


class _Dropout(Layer):
    def compute(self, inputs: tf.Tensor, training: Any) -> tf.Tensor:
        return self.function(inputs, training=training, **self.options)


def Dense(units: int, activation: Any = None, **options: Any) -> Layer:
    return Layer(layers.dense, "dense", units=units, activation=activation, **options)


def Conv1D(
    filters: int, kernel_size: layers.Size, strides: layers.Size = 1, padding: str = "valid", **options: Any
) -> Layer:
    return Layer(
        layers.conv1d, "conv1d", filters=filters, kernel_size=kernel_size, strides=strides, padding=padding, **options
    )


def Conv2D(
    filters: int, kernel_size: layers.Size, strides: layers.Size = 1, padding: str = "valid", **options: Any
) -> Layer:
    return Layer(
        layers.conv2d, "conv2d", filters=filters, kernel_size=kernel_size, strides=strides, padding=padding, **options
    )


def Embedding(
    input_dim: int,
    output_dim: int,
    embeddings_initializer: Any = "uniform",
    name: str | None = None,
    input_length: Any = None,
) -> Layer:
    def look_up(ids: tf.Tensor, name: weights.Scope, initializer: Any) -> tf.Tensor:
        with weights.scope(name):
            return tf.gather(
                weights.get("embeddings", [input_dim, output_dim], None, initializer), tf.cast(ids, tf.int32)
            )

    return Layer(look_up, "embedding", name, initializer=embeddings_initializer)


def MaxPooling2D(pool_size: layers.Size = 2, strides: layers.Size | None = None, padding: str = "valid") -> Layer:
    return _Stateless(
        layers.max_pooling2d, "max_pooling", pool_size=pool_size, strides=strides or pool_size, padding=padding
    )


def AveragePooling2D(pool_size: layers.Size = 2, strides: layers.Size | None = None, padding: str = "valid") -> Layer:
    return _Stateless(
        layers.average_pooling2d, "average_pooling", pool_size=pool_size, strides=strides or pool_size, padding=padding
    )


def GlobalAveragePooling2D() -> Layer:
    return _Stateless(lambda inputs: tf.reduce_mean(inputs, list(range(1, inputs.shape.rank - 1))), "global_average")


def GlobalMaxPooling2D() -> Layer:
    return _Stateless(lambda inputs: tf.reduce_max(inputs, list(range(1, inputs.shape.rank - 1))), "global_max")


def Flatten(input_shape: Any = None) -> Layer:
    return _Stateless(layers.flatten, "flatten")


def Reshape(target_shape: Sequence[int], input_shape: Any = None) -> Layer:
    return _Stateless(lambda inputs: tf.reshape(inputs, [tf.shape(inputs)[0], *target_shape]), "reshape")


def Activation(activation: Any) -> Layer:
    return _Stateless(tf.keras.activations.get(activation), "activation")


def LeakyReLU(alpha: float = 0.3) -> Layer:
    return _Stateless(tf.nn.leaky_relu, "leaky_re_lu", alpha=alpha)


def Dropout(rate: Any = 0.5, noise_shape: Any = None, seed: int | None = None) -> Layer:
    return _Dropout(layers.dropout, "dropout", rate=rate, noise_shape=noise_shape, seed=seed)


class Sequential:
    def __init__(self, layers: Sequence[Layer] = ()) -> None:
        self.layers = list(layers)

    def add(self, layer: Layer) -> None:
        self.layers.append(layer)

    def __call__(self, inputs: Any, training: Any = False) -> tf.Tensor:
        for layer in self.layers:
            inputs = layer(inputs, training)
        return inputs

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return [variable for layer in self.layers for variable in layer.trainable_variables]

    trainable_weights = trainable_variables
