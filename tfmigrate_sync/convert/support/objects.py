"""Layers as objects, with the defaults of TensorFlow 1's Keras. Keras 3's would make new weights in each pass."""

import inspect
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from . import initializers, layers, tracing
from . import weights as variables


def get_initializer(given: Any) -> Any:
    makers: dict[str, Callable[[], Any]] = {
        "glorot_uniform": initializers.glorot,
        "glorot_normal": initializers.glorot_normal,
        "he_normal": initializers.he_normal,
        "he_uniform": initializers.he_uniform,
        "lecun_normal": initializers.lecun_normal,
        "orthogonal": initializers.orthogonal,
        "uniform": lambda: tf.random_uniform_initializer(-0.05, 0.05),
    }
    if not isinstance(given, str):
        return given
    return makers[given]() if given in makers else tf.keras.initializers.get(given)


def get_activation(given: Any) -> Callable[[tf.Tensor], tf.Tensor]:
    if given == "hard_sigmoid":  # Keras 3's is less steep
        return lambda x: tf.clip_by_value(0.2 * x + 0.5, 0.0, 1.0)
    return given if callable(given) else tf.keras.activations.get(given)


def set_learning_phase(value: Any) -> None:
    """Tells the layers that are not told themselves whether they are training. None changes nothing."""
    if value is not None:
        tracing.collect("learning phase", tf.cast(value, tf.bool) if tf.is_tensor(value) else bool(value))


def learning_phase() -> Any:
    return [False, *tracing.collected("learning phase")][-1]


class Layer:
    """Finds its variables in the same scope at each call. A subclass defines `call`, and perhaps `build`."""

    def __init__(
        self, trainable: bool = True, name: str | None = None, dtype: Any = None, input_shape: Any = None
    ) -> None:
        kind = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__).lower()
        self.name, self.trainable = name or tracing.unique_name(kind, "scope"), trainable
        self.expected_shape = input_shape
        self.scope: variables.Scope | None = None
        self.regularized: dict[str, Any] = {}  # by the variable's own name

    def build(self, input_shape: Any) -> None:
        """Finds the layer's variables."""

    def add_weight(
        self,
        name: str = "Variable",
        shape: Any = (),
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool = True,
    ) -> tf.Variable:
        self.regularized |= {name: regularizer} if regularizer else {}
        return variables.get(name, shape, dtype, get_initializer(initializer), trainable=trainable and self.trainable)

    add_variable = add_weight

    def __call__(self, inputs: Any, *args: Any, **options: Any) -> Any:
        call = self.call  # type: ignore[attr-defined]
        given = inspect.signature(call).bind_partial(inputs, *args).arguments | options
        if self.scope is None:
            with variables.scope(self.name) as self.scope:
                pass
        outer = learning_phase()
        set_learning_phase(given.get("training"))  # for the layers inside this one too
        if "training" in inspect.signature(call).parameters and len(given) - len(options) == 1:
            options["training"] = learning_phase()
        else:
            options.pop("training", None)
        with variables.scope(self.scope):
            self.build(tf.nest.map_structure(lambda each: each.shape, inputs))
            outputs = call(inputs, *args, **options)
        set_learning_phase(outer)
        self.input, self.output = inputs, tf.nest.map_structure(_copy, outputs)
        for place, each in enumerate(filter(tf.is_tensor, tf.nest.flatten(self.output))):
            each.made_by = self, inputs, given.get("training"), place  # how a Model finds its layers
        return self.output

    apply = __call__

    @property
    def layers(self) -> "list[Layer]":
        held = tf.nest.flatten([value for name, value in vars(self).items() if name not in ("input", "output")])
        return [each for each in held if isinstance(each, Layer)]

    @property
    def weights(self) -> list[tf.Variable]:
        inner = [variable for layer in self.layers for variable in layer.weights]
        own = variables.all_variables(f"{re.escape(self.scope.name)}/") if self.scope else []
        own = [v for v in own if not re.search(r"/(Ada|Momentum|RMSProp|Ftrl|Exponential)[^/]*$", v.name)]
        return list({variable.name: variable for variable in [*inner, *own]}.values())

    @property
    def trainable_weights(self) -> list[tf.Variable]:
        frozen = {v.name for layer in self.layers for v in layer.non_trainable_weights}
        return [v for v in self.weights if self.trainable and v.trainable and v.name not in frozen]

    @property
    def non_trainable_weights(self) -> list[tf.Variable]:
        trained = {variable.name for variable in self.trainable_weights}
        return [variable for variable in self.weights if variable.name not in trained]

    variables, trainable_variables = weights, trainable_weights

    @property
    def losses(self) -> list[tf.Tensor]:
        found = {name: variables.by_name.get(self.scope.below(name)) for name in self.regularized if self.scope}
        own = [self.regularized[name](variable) for name, variable in found.items() if variable is not None]
        return own + [loss for layer in self.layers for loss in layer.losses]

    def count_params(self) -> int:
        return sum(variable.shape.num_elements() for variable in self.weights)

    def get_weights(self) -> list[Any]:
        return [variable.numpy() for variable in self.weights]


def _copy(value: Any) -> Any:
    return tf.identity(value) if tf.is_tensor(value) and hasattr(value, "made_by") else value


class Function(Layer):
    """Calls a function with the same options each time.

    With `collects=False` its regularizers count only through `losses`, as in Keras.
    """

    def __init__(
        self, function: Callable[..., Any], kind: str, /, name: str | None = None, collects: bool = True, **options: Any
    ) -> None:
        shape = options.pop("input_shape", None) or options.pop("batch_input_shape", [None])[1:]
        shape = [options.pop("input_dim")] if "input_dim" in options else shape or None
        super().__init__(options.get("trainable", True), name or tracing.unique_name(kind, "scope"), None, shape)
        self.function, self.input_dtype = function, options.pop("dtype", None)
        self.regularized = {
            key.removesuffix("_regularizer"): each for key, each in options.items() if "_regul" in key and each
        }
        self.options = {
            key: get_initializer(value) if key.endswith("initializer") else value
            for key, value in options.items()
            if collects or "_regularizer" not in key
        }
        if options.get("activation"):
            self.options["activation"] = get_activation(options["activation"])

    def call(self, inputs: Any, training: Any = False, update: bool = True, **more: Any) -> Any:
        parameters = {*inspect.signature(self.function).parameters}
        parameters |= {"name"} if "layer" in parameters else set()
        offered = {"name": self.scope, "training": training, "update": update}
        return self.function(inputs, **{k: v for k, v in offered.items() if k in parameters}, **self.options, **more)

    @property
    def kernel(self) -> tf.Variable:
        return self.weights[0]

    @property
    def bias(self) -> tf.Variable:
        return self.weights[1]


def Dense(units: int, activation: Any = None, use_bias: bool = True, **options: Any) -> Layer:
    return Function(layers.dense, "dense", units=units, activation=activation, use_bias=use_bias, **options)


def _convolution(function: Callable[..., Any], kind: str) -> Callable[..., Layer]:
    def make(filters: int, kernel_size: Any, strides: Any = 1, padding: str = "valid", **options: Any) -> Layer:
        return Function(
            function, kind, filters=filters, kernel_size=kernel_size, strides=strides, padding=padding, **options
        )

    return make


Conv1D = _convolution(layers.conv2d, "conv1d")
Conv2D = _convolution(layers.conv2d, "conv2d")
Conv2DTranspose = _convolution(layers.conv2d_transpose, "conv2d_transpose")
SeparableConv2D = _convolution(layers.separable_conv2d, "separable_conv2d")


def Embedding(
    input_dim: int,
    output_dim: int,
    embeddings_initializer: Any = "uniform",
    embeddings_regularizer: Any = None,
    input_length: int | None = None,
    weights: Sequence[Any] | None = None,
    trainable: bool = True,
    name: str | None = None,
    collects: bool = False,
) -> Layer:
    def look_up(ids: tf.Tensor) -> tf.Tensor:
        start = tf.constant_initializer(weights[0]) if weights else embeddings_initializer
        table = layer.add_weight("embeddings", [input_dim, output_dim], None, start, embeddings_regularizer, trainable)
        return tf.gather(table, tf.cast(ids, tf.int32))

    layer = Function(look_up, "embedding", name, collects, input_shape=[input_length])
    return layer


def _pooling(function: Callable[..., Any]) -> Callable[..., Layer]:
    def make(pool_size: Any = 2, strides: Any = None, padding: str = "valid", **options: Any) -> Layer:
        return Function(function, "pool", pool_size=pool_size, strides=strides or pool_size, padding=padding, **options)

    return make


MaxPooling2D = _pooling(layers.max_pooling2d)
AveragePooling2D = _pooling(layers.average_pooling2d)


def GlobalAveragePooling2D(name: str | None = None) -> Layer:
    return Function(lambda inputs: tf.reduce_mean(inputs, list(range(1, inputs.shape.rank - 1))), "average", name)


def GlobalMaxPooling2D(name: str | None = None) -> Layer:
    return Function(lambda inputs: tf.reduce_max(inputs, list(range(1, inputs.shape.rank - 1))), "maximum", name)


def UpSampling2D(size: layers.Size = 2, name: str | None = None) -> Layer:
    def repeat(inputs: tf.Tensor) -> tf.Tensor:
        rows, columns = layers.sizes(size, inputs)
        return tf.repeat(tf.repeat(inputs, rows, 1), columns, 2)

    return Function(repeat, "up_sampling", name)


def Flatten(**options: Any) -> Layer:
    return Function(layers.flatten, "flatten", **options)


def Reshape(target_shape: Sequence[int], **options: Any) -> Layer:
    def reshape(inputs: tf.Tensor) -> tf.Tensor:
        known = tf.TensorShape([size for size in target_shape if size != -1]).num_elements()
        rest = (inputs.shape[1:].num_elements() or -known) // known
        return tf.reshape(inputs, [tf.shape(inputs)[0], *(rest if size == -1 else size for size in target_shape)])

    return Function(reshape, "reshape", **options)


def RepeatVector(n: int, **options: Any) -> Layer:
    return Function(lambda inputs: tf.tile(inputs[:, None], [1, n, 1]), "repeat_vector", **options)


def Lambda(function: Callable[..., Any], output_shape: Any = None, arguments: Any = None, **options: Any) -> Layer:
    return Function(lambda inputs: function(inputs, **(arguments or {})), "lambda", **options)


def Activation(activation: Any, **options: Any) -> Layer:
    return Function(lambda inputs: get_activation(activation)(inputs), "activation", **options)


def InputLayer(input_shape: Any, dtype: Any = None, name: str | None = None) -> Layer:
    return Function(tf.identity, "input", input_shape=input_shape, dtype=dtype)


def LeakyReLU(alpha: float = 0.3, name: str | None = None) -> Layer:
    return Activation(lambda inputs: tf.nn.leaky_relu(inputs, alpha), name=name)


def ReLU(max_value: float = float("inf"), name: str | None = None) -> Layer:
    return Activation(lambda inputs: tf.minimum(tf.nn.relu(inputs), max_value), name=name)


def Softmax(axis: int = -1, name: str | None = None) -> Layer:
    return Activation(lambda inputs: tf.nn.softmax(inputs, axis), name=name)


def Dropout(rate: Any = 0.5, noise_shape: Any = None, seed: int | None = None, **options: Any) -> Layer:
    return Function(layers.dropout, "dropout", rate=rate, noise_shape=noise_shape, seed=seed, **options)


def BatchNormalization(axis: int = -1, momentum: float = 0.99, epsilon: float = 0.001, **options: Any) -> Layer:
    return Function(
        layers.batch_normalization, "batch_normalization", axis=axis, momentum=momentum, epsilon=epsilon, **options
    )


def Concatenate(axis: int = -1, name: str | None = None) -> Layer:
    return Function(lambda inputs: tf.concat(inputs, axis), "concatenate", name)


def Add(name: str | None = None) -> Layer:
    return Function(lambda inputs: sum(inputs[1:], inputs[0]), "add", name)


def Multiply(name: str | None = None) -> Layer:
    return Function(lambda inputs: math.prod(inputs[1:], start=inputs[0]), "multiply", name)


def Dot(axes: Any, normalize: bool = False, name: str | None = None) -> Layer:
    def dot(inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        pairs = zip(inputs, [axes, axes] if isinstance(axes, int) else axes, strict=True)
        moved = [tf.experimental.numpy.moveaxis(each, axis, -1) for each, axis in pairs]
        left, right = (tf.math.l2_normalize(each, -1) for each in moved) if normalize else moved
        is_plain = left.shape.rank == 2
        return tf.reduce_sum(left * right, -1, True) if is_plain else tf.matmul(left, right, transpose_b=True)

    return Function(dot, "dot", name)


def concatenate(inputs: Any, axis: int = -1, name: str | None = None) -> tf.Tensor:
    return Concatenate(axis, name)(inputs)


def add(inputs: Any, name: str | None = None) -> tf.Tensor:
    return Add(name)(inputs)


def multiply(inputs: Any, name: str | None = None) -> tf.Tensor:
    return Multiply(name)(inputs)


def dot(inputs: Any, axes: Any, normalize: bool = False, name: str | None = None) -> tf.Tensor:
    return Dot(axes, normalize, name)(inputs)
