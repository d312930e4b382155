"""Recurrent cells with TensorFlow 1's order of gates, forget bias and variable names."""

import re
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


class RNNCell(Cell):
    """A base for a cell of one's own, which defines `call`, and perhaps `build`."""

    def __init__(self, name: str | None = None, **options: Any) -> None:
        self.name = name

    def __call__(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        if "scope" not in vars(self):
            default = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__).lower()
            with weights.scope(vars(self).get("name"), default) as self.scope:
                pass
        with weights.scope(self.scope):
            self.build(inputs.shape)
            return self.call(inputs, state)

    def build(self, inputs_shape: tf.TensorShape) -> None:
        """Finds the cell's variables."""

    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        raise NotImplementedError

    add_variable = add_weight = staticmethod(weights.get)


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
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str = "gru_cell",
        by_scope: bool = False,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, by_scope)
        self.kernel_initializer, self.bias_initializer = kernel_initializer, bias_initializer

    def step(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        units, kernel, bias = self.output_size, self.kernel_initializer, self.bias_initializer
        reset, keep = tf.split(tf.sigmoid(_linear([inputs, state], 2 * units, "gates/", kernel, bias or tf.ones)), 2, 1)
        candidate = self.activation(_linear([inputs, reset * state], units, "candidate/", kernel, bias or tf.zeros))
        output = keep * state + (1 - keep) * candidate
        return output, output


class LSTMCell(_Layer):
    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,
        num_proj: int | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation = None,
        reuse: bool | None = None,
        name: str = "lstm_cell",
        by_scope: bool = False,
    ) -> None:
        super().__init__(num_proj or num_units, activation, reuse, name, by_scope)
        self.units, self.use_peepholes, self.cell_clip, self.num_proj = num_units, use_peepholes, cell_clip, num_proj
        self.forget_bias, self.state_is_tuple, self.initializer = forget_bias, state_is_tuple, initializer
        self.state_size = (
            LSTMStateTuple(num_units, self.output_size) if state_is_tuple else num_units + self.output_size
        )

    def step(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        def peep(gate: str) -> Any:
            return (
                c * weights.get(f"w_{gate}_diag", [self.units], c.dtype, self.initializer) if self.use_peepholes else 0
            )

        c, h = state if self.state_is_tuple else tf.split(state, [self.units, self.output_size], 1)
        admit, candidate, forget, emit = tf.split(_linear([inputs, h], 4 * self.units, "", self.initializer), 4, 1)
        kept = c * tf.sigmoid(forget + self.forget_bias + peep("f"))
        c = kept + tf.sigmoid(admit + peep("i")) * self.activation(candidate)
        c = tf.clip_by_value(c, -self.cell_clip, self.cell_clip) if self.cell_clip else c
        h = self.activation(c) * tf.sigmoid(emit + peep("o"))
        if self.num_proj:
            h @= weights.get("projection/kernel", [self.units, self.num_proj], h.dtype, self.initializer)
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
        super().__init__(
            num_units, False, None, None, None, forget_bias, state_is_tuple, activation, reuse, name, by_scope
        )


def LSTMBlockCell(
    num_units: int, forget_bias: float = 1.0, name: str = "lstm_cell", by_scope: bool = False
) -> LSTMCell:
    return LSTMCell(num_units, forget_bias=forget_bias, name=name, by_scope=by_scope)


class ResidualWrapper(Cell):
    def __init__(self, cell: Cell) -> None:
        self.cell, self.state_size, self.output_size = cell, cell.state_size, cell.output_size

    def __call__(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        output, state = self.cell(inputs, state)
        return inputs + output, state


class OutputProjectionWrapper(Cell):
    def __init__(self, cell: Cell, output_size: int, activation: Activation = None) -> None:
        self.cell, self.state_size, self.output_size, self.activation = cell, cell.state_size, output_size, activation

    def __call__(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        with weights.scope("output_projection_wrapper"):
            output, state = self.cell(inputs, state)
            output = _linear([output], self.output_size)
        return self.activation(output) if self.activation else output, state


class MultiRNNCell(Cell):
    def __init__(self, cells: Sequence[Cell], state_is_tuple: bool = True) -> None:
        self.cells, self.state_is_tuple = cells, state_is_tuple
        self.sizes, self.output_size = tuple(cell.state_size for cell in cells), cells[-1].output_size
        self.state_size = self.sizes if state_is_tuple else sum(self.sizes)

    def __call__(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        states = list(state) if self.state_is_tuple else tf.split(state, self.sizes, 1)
        for number, cell in enumerate(self.cells):
            with weights.scope(f"multi_rnn_cell/cell_{number}"):
                inputs, states[number] = cell(inputs, states[number])
        return inputs, tuple(states) if self.state_is_tuple else tf.concat(states, 1)


class DropoutWrapper(Cell):
    def __init__(
        self,
        cell: Cell,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        state_keep_prob: Any = 1.0,
        seed: int | None = None,
    ) -> None:
        self.cell, self.seed = cell, seed
        self.kept = {"input": input_keep_prob, "output": output_keep_prob, "state": state_keep_prob}
        self.state_size, self.output_size = cell.state_size, cell.output_size

    def _drop(self, values: Any, part: str) -> Any:
        if isinstance(values, LSTMStateTuple):  # the memory is never dropped
            return LSTMStateTuple(values.c, self._drop(values.h, part))
        if isinstance(values, tuple):
            return tuple(self._drop(each, part) for each in values)
        return tf.nn.dropout(values, 1.0 - self.kept[part], seed=self.seed)

    def __call__(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        output, state = self.cell(self._drop(inputs, "input"), state)
        return self._drop(output, "output"), self._drop(state, "state")
