"""Layers as objects, with the defaults of TensorFlow 1's Keras. Keras 3's would make new weights in each pass."""

import inspect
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


class Symbol:
    """Stands for a tensor while a Model is put together."""

    def __init__(self, layer: "Layer | None" = None, inputs: Any = ()) -> None:
        self.layer, self.inputs = layer, inputs


class Layer:
    """Calls a layer's function with the same options, and in the same scope, each time.

    With `collects=False` its regularizers count only through `losses`, as in Keras.
    """

    def __init__(
        self, function: Callable[..., Any], kind: str, /, name: str | None = None, collects: bool = True, **options: Any
    ) -> None:
        self.function, self.name = function, name or tracing.unique_name(kind, "scope")
        self.scope: weights.Scope | None = None
        self.regularizers = {
            key.partition("_")[0]: each for key, each in options.items() if "_regularizer" in key and each
        }
        self.options = {
            key: _initializer(value) if key.endswith("initializer") else value
            for key, value in options.items()
            if key not in ("input_shape", "input_dim") and (collects or "_regularizer" not in key)
        }
        if isinstance(options.get("activation"), str):
            self.options["activation"] = tf.keras.activations.get(options["activation"])

    def __call__(self, inputs: Any, training: Any = False, update: bool = True) -> Any:
        if any(isinstance(each, Symbol) for each in tf.nest.flatten(inputs)):
            return Symbol(self, inputs)
        if self.scope is None:
            with weights.scope(self.name) as self.scope:
                pass
        offered = {"name": self.scope, "training": training, "update": update}
        parameters = inspect.signature(self.function).parameters
        taken = {
            key: value
            for key, value in offered.items()
            if key in parameters or (key == "name" and "layer" in parameters)
        }
        return self.function(inputs, **taken, **self.options)

    apply = __call__

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return weights.trainable_variables(f"{self.scope.name}/") if self.scope else []

    @property
    def trainable_weights(self) -> list[tf.Variable]:
        return self.trainable_variables

    @property
    def kernel(self) -> tf.Variable:
        return self.trainable_variables[0]

    @property
    def bias(self) -> tf.Variable:
        return self.trainable_variables[1]

    @property
    def losses(self) -> list[tf.Tensor]:
        own = {weights.name_of(variable).rpartition("/")[2]: variable for variable in self.trainable_variables}
        return [regularizer(own[name]) for name, regularizer in self.regularizers.items() if name in own]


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
    return Layer(
        layers.max_pooling2d, "max_pooling", pool_size=pool_size, strides=strides or pool_size, padding=padding
    )


def AveragePooling2D(pool_size: layers.Size = 2, strides: layers.Size | None = None, padding: str = "valid") -> Layer:
    return Layer(
        layers.average_pooling2d, "average_pooling", pool_size=pool_size, strides=strides or pool_size, padding=padding
    )


def GlobalAveragePooling2D() -> Layer:
    return Layer(lambda inputs: tf.reduce_mean(inputs, list(range(1, inputs.shape.rank - 1))), "global_average")


def GlobalMaxPooling2D() -> Layer:
    return Layer(lambda inputs: tf.reduce_max(inputs, list(range(1, inputs.shape.rank - 1))), "global_max")


def Flatten(input_shape: Any = None) -> Layer:
    return Layer(layers.flatten, "flatten")


def Reshape(target_shape: Sequence[int], input_shape: Any = None) -> Layer:
    return Layer(lambda inputs: tf.reshape(inputs, [tf.shape(inputs)[0], *target_shape]), "reshape")


def Activation(activation: Any) -> Layer:
    return Layer(lambda inputs: tf.keras.activations.get(activation)(inputs), "activation")


def LeakyReLU(alpha: float = 0.3) -> Layer:
    return Layer(lambda inputs: tf.nn.leaky_relu(inputs, alpha), "leaky_re_lu")


def Dropout(rate: Any = 0.5, noise_shape: Any = None, seed: int | None = None) -> Layer:
    return Layer(layers.dropout, "dropout", rate=rate, noise_shape=noise_shape, seed=seed)


def ReLU() -> Layer:
    return Activation("relu")


def BatchNormalization(axis: int = -1, momentum: float = 0.99, epsilon: float = 0.001, **options: Any) -> Layer:
    return Layer(
        layers.batch_normalization, "batch_normalization", axis=axis, momentum=momentum, epsilon=epsilon, **options
    )


def Concatenate(axis: int = -1) -> Layer:
    return Layer(lambda inputs: tf.concat(inputs, axis), "concatenate")


def Add() -> Layer:
    return Layer(lambda inputs: tf.add_n(inputs), "add")


def Input(shape: Any = None, dtype: Any = None) -> Symbol:
    return Symbol()


class _Group(Layer):
    """Several layers, which are called as one."""

    def __init__(self, members: Sequence[Layer], function: Callable[..., Any]) -> None:
        super().__init__(function, "model")
        self.layers = list(members)

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return [variable for layer in self.layers for variable in layer.trainable_variables]

    @property
    def losses(self) -> list[tf.Tensor]:
        return [loss for layer in self.layers for loss in layer.losses]


class Sequential(_Group):
    def __init__(self, layers: Sequence[Layer] = ()) -> None:
        super().__init__(layers, self._in_turn)

    def add(self, layer: Layer) -> None:
        self.layers.append(layer)

    def _in_turn(self, inputs: Any, training: Any, update: bool) -> Any:
        for layer in self.layers:
            inputs = layer(inputs, training, update)
        return inputs


class Model(_Group):
    def __init__(self, inputs: Any, outputs: Any) -> None:
        self.inputs, self.outputs, symbols = inputs, outputs, tf.nest.flatten(outputs)
        for symbol in symbols:
            symbols += [each for each in tf.nest.flatten(symbol.inputs) if each not in symbols]
        super().__init__(list(dict.fromkeys(each.layer for each in reversed(symbols) if each.layer)), self._through)

    def _through(self, inputs: Any, training: Any, update: bool) -> Any:
        known = dict(zip(tf.nest.flatten(self.inputs), tf.nest.flatten(inputs), strict=True))

        def value(symbol: Any) -> Any:
            if symbol not in known:
                known[symbol] = symbol.layer(tf.nest.map_structure(value, symbol.inputs), training, update)
            return known[symbol]

        return tf.nest.map_structure(value, self.outputs)
