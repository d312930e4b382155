"""Recurrent cells with TensorFlow 1's order of gates, forget bias and variable names."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from . import weights

Activation = Callable[[tf.Tensor], tf.Tensor] | None


class LSTMStateTuple(NamedTuple):
    c: Any
    h: Any


class Cell:
    state_size: Any
    output_size: int

    def __call__(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        raise NotImplementedError

    def zero_state(self, batch_size: Any, dtype: tf.DType) -> Any:
        return tf.nest.map_structure(lambda size: tf.zeros([batch_size, size], dtype), self.state_size)


class _Layer(Cell):
    """Keeps the weights that its first call makes. With `by_scope`, each scope has its own, as before 1.1."""

    def __init__(self, units: int, activation: Activation, reuse: bool | None, name: str, by_scope: bool) -> None:
        self.state_size = self.output_size = units
        self.activation, self.reuse, self.name, self.by_scope = activation or tf.tanh, reuse, name, by_scope
        self.scopes: dict[str, weights.Scope] = {}
        self.width: int | None = None

    def __call__(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        outer, self.width = weights.current_scope().name, self.width or inputs.shape[-1]
        self.by_scope |= inputs.shape[-1] != self.width
        if not self.scopes or (self.by_scope and outer not in self.scopes):
            with weights.scope(self.name if self.reuse else None, self.name) as scope:
                self.scopes[outer] = scope
        with weights.scope(self.scopes.get(outer) or next(iter(self.scopes.values()))):
            return self.step(inputs, state)

    def step(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        raise NotImplementedError


def _linear(parts: list[tf.Tensor], units: int, prefix: str = "", initializer: Any = None, bias: Any = tf.zeros) -> Any:
    joined = tf.concat(parts, 1)
    kernel = weights.get(f"{prefix}kernel", [joined.shape[1], units], joined.dtype, initializer)
    return tf.nn.bias_add(tf.matmul(joined, kernel), weights.get(f"{prefix}bias", [units], joined.dtype, bias))


class BasicRNNCell(_Layer):
    def __init__(
        self,
        num_units: int,
        activation: Activation = None,
        reuse: bool | None = None,
        name: str = "basic_rnn_cell",
        by_scope: bool = False,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, by_scope)

    def step(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        output = self.activation(_linear([inputs, state], self.output_size))
        return output, output


class GRUCell(_Layer):
    def __init__(
        self,
        num_units: int,
        activation: Activation = None,
        reuse: bool | None = None,
        name: str = "gru_cell",
        by_scope: bool = False,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, by_scope)

    def step(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        gates = tf.sigmoid(_linear([inputs, state], 2 * self.output_size, "gates/", bias=tf.ones))
        reset, keep = tf.split(gates, 2, 1)
        candidate = self.activation(_linear([inputs, reset * state], self.output_size, "candidate/"))
        output = keep * state + (1 - keep) * candidate
        return output, output


class LSTMCell(_Layer):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation = None,
        reuse: bool | None = None,
        name: str = "lstm_cell",
        initializer: Any = None,
        by_scope: bool = False,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, by_scope)
        self.forget_bias, self.state_is_tuple, self.initializer = forget_bias, state_is_tuple, initializer
        self.state_size = LSTMStateTuple(num_units, num_units) if state_is_tuple else 2 * num_units

    def step(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        c, h = state if self.state_is_tuple else tf.split(state, 2, 1)
        gates = _linear([inputs, h], 4 * self.output_size, initializer=self.initializer)
        admit, candidate, forget, emit = tf.split(gates, 4, 1)
        c = c * tf.sigmoid(forget + self.forget_bias) + tf.sigmoid(admit) * self.activation(candidate)
        h = self.activation(c) * tf.sigmoid(emit)
        return h, LSTMStateTuple(c, h) if self.state_is_tuple else tf.concat([c, h], 1)


class BasicLSTMCell(LSTMCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation = None,
        reuse: bool | None = None,
        name: str = "basic_lstm_cell",
        by_scope: bool = False,
    ) -> None:
        super().__init__(num_units, forget_bias, state_is_tuple, activation, reuse, name, by_scope=by_scope)


class MultiRNNCell(Cell):
    def __init__(self, cells: Sequence[Cell]) -> None:
        self.cells = cells
        self.state_size, self.output_size = tuple(cell.state_size for cell in cells), cells[-1].output_size

    def __call__(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        states = []
        for number, cell in enumerate(self.cells):
            with weights.scope(f"multi_rnn_cell/cell_{number}"):
                inputs, its_state = cell(inputs, state[number])
            states.append(its_state)
        return inputs, tuple(states)


class DropoutWrapper(Cell):
    def __init__(
        self, cell: Cell, input_keep_prob: Any = 1.0, output_keep_prob: Any = 1.0, seed: int | None = None
    ) -> None:
        self.cell, self.input_keep_prob, self.output_keep_prob, self.seed = (
            cell,
            input_keep_prob,
            output_keep_prob,
            seed,
        )
        self.state_size, self.output_size = cell.state_size, cell.output_size

    def __call__(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        output, state = self.cell(tf.nn.dropout(inputs, 1.0 - self.input_keep_prob, seed=self.seed), state)
        return tf.nn.dropout(output, 1.0 - self.output_keep_prob, seed=self.seed), state


def _advance(cell: Cell, time: Any, inputs: tf.Tensor, state: Any, sequence_length: Any) -> tuple[tf.Tensor, Any]:
    """A sequence that has ended gives zeros and keeps its state."""
    output, moved = cell(inputs, state)
    if sequence_length is None:
        return output, moved
    goes_on = tf.reshape(time < tf.cast(sequence_length, tf.int32), [-1, 1])
    kept = tf.nest.map_structure(lambda new, old: tf.where(goes_on, new, old), moved, state)
    return tf.where(goes_on, output, tf.zeros_like(output)), kept


def _start(cell: Cell, initial_state: Any, inputs: tf.Tensor) -> Any:
    zeros = cell.zero_state(inputs.shape[0] or tf.shape(inputs)[0], inputs.dtype)
    return zeros if initial_state is None else tf.nest.pack_sequence_as(zeros, tf.nest.flatten(initial_state))


def static_rnn(
    cell: Cell, inputs: Sequence[tf.Tensor], initial_state: Any = None, sequence_length: Any = None, scope: Any = None
) -> tuple[list[tf.Tensor], Any]:
    state, outputs = _start(cell, initial_state, inputs[0]), []
    with weights.scope(scope or "rnn"):
        for time, each in enumerate(inputs):
            output, state = _advance(cell, time, each, state, sequence_length)
            outputs.append(output)
    return outputs, state


def dynamic_rnn(
    cell: Cell,
    inputs: tf.Tensor,
    sequence_length: Any = None,
    initial_state: Any = None,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[tf.Tensor, Any]:
    inputs = inputs if time_major else tf.transpose(inputs, [1, 0, 2])
    first, length = _start(cell, initial_state, inputs[0]), tf.shape(inputs)[0]

    def step(time: tf.Tensor, state: Any, outputs: tf.TensorArray) -> Any:
        output, moved = _advance(cell, time, inputs[time], state, sequence_length)
        moved = tf.nest.map_structure(lambda new, old: tf.ensure_shape(new, old.shape), moved, state)
        return time + 1, moved, outputs.write(time, output)

    with weights.scope(scope or "rnn"):
        _, state, outputs = tf.while_loop(
            lambda time, *_: time < length, step, (0, first, tf.TensorArray(inputs.dtype, length))
        )
    outputs = tf.ensure_shape(outputs.stack(), [*inputs.shape[:2], cell.output_size])
    return outputs if time_major else tf.transpose(outputs, [1, 0, 2]), state
