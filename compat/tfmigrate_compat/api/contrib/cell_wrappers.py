"""The RNN cell wrappers that moved from tf.nn.rnn_cell to contrib in 1.0, and went with it."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

__all__ = ["EmbeddingWrapper", "InputProjectionWrapper", "OutputProjectionWrapper", "_linear"]

_Activation = Callable[[tf.Tensor], tf.Tensor] | None


def _linear(
    args: Any, output_size: int, bias: bool, bias_initializer: Any = None, kernel_initializer: Any = None
) -> tf.Tensor:
    """A dense layer on the joined `args`, with the variables of the current scope. Custom cells were built on it."""
    if isinstance(bias_initializer, int | float):  # 0.x took the bias's first value
        bias_initializer = tf.constant_initializer(bias_initializer)
    joined = tf.concat(tf.nest.flatten(args), 1)
    kernel = tf.get_variable("kernel", [joined.shape[1], output_size], joined.dtype, kernel_initializer)
    product = tf.matmul(joined, kernel)
    if not bias:
        return product
    return product + tf.get_variable("bias", [output_size], joined.dtype, bias_initializer or tf.zeros_initializer())


class _Wrapper(tf.nn.rnn_cell.RNNCell):
    def __init__(self, cell: Any, reuse: bool | None) -> None:
        super().__init__(_reuse=reuse)
        self._cell = cell

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def zero_state(self, batch_size: Any, dtype: tf.DType) -> Any:
        return self._cell.zero_state(batch_size, dtype)


class EmbeddingWrapper(_Wrapper):
    def __init__(
        self, cell: Any, embedding_classes: int, embedding_size: int, initializer: Any = None, reuse: bool | None = None
    ) -> None:
        super().__init__(cell, reuse)
        self._table_shape, self._initializer = (embedding_classes, embedding_size), initializer

    def call(self, inputs: tf.Tensor, state: Any) -> Any:
        unit_variance = tf.random_uniform_initializer(-math.sqrt(3), math.sqrt(3))
        initializer = self._initializer or tf.get_variable_scope().initializer or unit_variance
        table = tf.get_variable("embedding", self._table_shape, tf.nest.flatten(state)[0].dtype, initializer)
        return self._cell(tf.nn.embedding_lookup(table, tf.reshape(inputs, [-1])), state)


class _Projection(_Wrapper):
    def __init__(self, cell: Any, size: int, activation: _Activation, reuse: bool | None) -> None:
        super().__init__(cell, reuse)
        self._size, self._activation = size, activation

    def _project(self, values: tf.Tensor) -> tf.Tensor:
        projected = _linear(values, self._size, bias=True)
        return self._activation(projected) if self._activation else projected


class InputProjectionWrapper(_Projection):
    def __init__(
        self,
        cell: Any,
        num_proj: int,
        activation: _Activation = None,
        input_size: int | None = None,
        reuse: bool | None = None,
    ) -> None:
        super().__init__(cell, num_proj, activation, reuse)

    def call(self, inputs: tf.Tensor, state: Any) -> Any:
        return self._cell(self._project(inputs), state)


class OutputProjectionWrapper(_Projection):
    def __init__(self, cell: Any, output_size: int, activation: _Activation = None, reuse: bool | None = None) -> None:
        super().__init__(cell, output_size, activation, reuse)

    @property
    def output_size(self) -> int:
        return self._size

    def call(self, inputs: tf.Tensor, state: Any) -> Any:
        output, state = self._cell(inputs, state)
        return self._project(output), state
