"""The recurrent cells of tf.contrib.rnn, with its variable names."""

import re
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfmigrate_compat.api import rnn, weights

__all__ = [
    "AttentionCellWrapper",
    "Conv2DLSTMCell",
    "ConvLSTMCell",
    "GRUBlockCell",
    "HighwayWrapper",
    "LSTMBlockFusedCell",
    "LayerNormBasicLSTMCell",
    "NASCell",
]

Step = tuple[tf.Tensor, Any]


class _Cell:
    """Keeps the weights that its first call makes."""

    name = ""

    def __init__(self, state_size: Any, output_size: Any, reuse: bool | None = None) -> None:
        self.state_size, self.output_size, self.reuse, self.scope = state_size, output_size, reuse, None

    def zero_state(self, batch_size: Any, dtype: tf.DType) -> Any:
        sizes = self.state_size
        return tf.nest.map_structure(lambda size: tf.zeros([batch_size, *tf.TensorShape(size).as_list()], dtype), sizes)

    def entered(self) -> Any:
        if self.scope is None:
            name = self.name or re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__).lower()
            with weights.scope(name if self.reuse else None, name) as self.scope:
                pass
        return weights.scope(self.scope)

    def __call__(self, inputs: tf.Tensor, state: Any, scope: Any = None) -> Step:
        with self.entered():
            return self.step(inputs, state)

    def step(self, inputs: tf.Tensor, state: Any) -> Step:
        raise NotImplementedError


def _linear(
    parts: Sequence[tf.Tensor], units: int, kernel: str = "kernel", bias: str = "bias", start: float = 0
) -> Any:
    joined = tf.concat(parts, 1)
    product = joined @ weights.get(kernel, [int(joined.shape[1]), units], joined.dtype)
    return product + weights.get(bias, [units], joined.dtype, tf.constant_initializer(start)) if bias else product


def _remember(gates: Sequence[tf.Tensor], c: tf.Tensor, forget_bias: float) -> Step:
    admit, candidate, forget, emit = gates
    c = c * tf.sigmoid(forget + forget_bias) + tf.sigmoid(admit) * tf.tanh(candidate)
    h = tf.tanh(c) * tf.sigmoid(emit)
    return h, rnn.LSTMStateTuple(c, h)


class GRUBlockCell(_Cell):
    name = "GRUBlockCell"

    def __init__(self, num_units: int, reuse: bool | None = None) -> None:
        super().__init__(num_units, num_units, reuse)

    def step(self, inputs: tf.Tensor, state: Any) -> Step:
        reset, keep = tf.split(tf.sigmoid(_linear([inputs, state], 2 * self.output_size, "w_ru", "b_ru", 1)), 2, 1)
        output = keep * state + (1 - keep) * tf.tanh(_linear([inputs, reset * state], self.output_size, "w_c", "b_c"))
        return output, output


class LSTMBlockFusedCell(_Cell):
    """Takes whole sequences, with time as their first axis."""

    def __init__(self, num_units: int, forget_bias: float = 1.0, *, reuse: bool | None = None, name: str = "") -> None:
        super().__init__(rnn.LSTMStateTuple(num_units, num_units), num_units, reuse)
        self.forget_bias, self.name = forget_bias, name or "lstm_fused_cell"

    def __call__(
        self, inputs: tf.Tensor, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None
    ) -> Step:
        times, batch = tf.shape(inputs)[0], tf.shape(inputs)[1]
        lengths = tf.fill([batch], times) if sequence_length is None else sequence_length
        is_present = tf.transpose(tf.sequence_mask(lengths, times))[:, :, None]

        def advance(state: list[tf.Tensor], each: Any) -> list[tf.Tensor]:
            gates = tf.split(_linear([each[0], state[1]], 4 * self.output_size), 4, 1)
            moved = _remember(gates, state[0], self.forget_bias)[1]
            return [tf.ensure_shape(tf.where(each[1], *pair), pair[1].shape) for pair in zip(moved, state, strict=True)]

        with self.entered():
            c, h = tf.scan(advance, (inputs, is_present), list(initial_state or self.zero_state(batch, inputs.dtype)))
        return h * tf.cast(is_present, h.dtype), rnn.LSTMStateTuple(c[-1], h[-1])


class LayerNormBasicLSTMCell(_Cell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        *,
        activation: Any = tf.tanh,
        layer_norm: bool = True,
        dropout_keep_prob: Any = 1.0,
        reuse: bool | None = None,
    ) -> None:
        super().__init__(rnn.LSTMStateTuple(num_units, num_units), num_units, reuse)
        self.forget_bias, self.activation = forget_bias, activation
        self.layer_norm, self.keep_prob = layer_norm, dropout_keep_prob

    def normalized(self, values: tf.Tensor, name: str) -> tf.Tensor:
        if not self.layer_norm:
            return values
        gamma = weights.get(f"{name}/gamma", [self.output_size], values.dtype, tf.ones_initializer())
        beta = weights.get(f"{name}/beta", [self.output_size], values.dtype, tf.zeros_initializer())
        return tf.nn.batch_normalization(values, *tf.nn.moments(values, [1], keepdims=True), beta, gamma, 1e-12)

    def step(self, inputs: tf.Tensor, state: Any) -> Step:
        gates = tf.split(
            _linear([inputs, state[1]], 4 * self.output_size, bias="" if self.layer_norm else "bias"), 4, 1
        )
        admit, candidate, forget, emit = map(self.normalized, gates, ("input", "transform", "forget", "output"))
        candidate = tf.nn.dropout(self.activation(candidate), 1.0 - self.keep_prob)
        c = self.normalized(state[0] * tf.sigmoid(forget + self.forget_bias) + tf.sigmoid(admit) * candidate, "state")
        h = self.activation(c) * tf.sigmoid(emit)
        return h, rnn.LSTMStateTuple(c, h)


class ConvLSTMCell(_Cell):
    def __init__(
        self,
        conv_ndims: int,
        input_shape: Sequence[int],
        output_channels: int,
        kernel_shape: Sequence[int],
        *,
        forget_bias: float = 1.0,
        name: str = "conv_lstm_cell",
    ) -> None:
        size = tf.TensorShape([*input_shape[:-1], output_channels])
        super().__init__(rnn.LSTMStateTuple(size, size), size)
        self.channels, self.kernel_shape, self.forget_bias, self.name = output_channels, kernel_shape, forget_bias, name

    def step(self, inputs: tf.Tensor, state: Any) -> Step:
        joined = tf.concat([inputs, state[1]], -1)
        kernel = weights.get("kernel", [*self.kernel_shape, int(joined.shape[-1]), 4 * self.channels], joined.dtype)
        biases = weights.get("biases", [4 * self.channels], joined.dtype, tf.zeros_initializer())
        gates = tf.split(tf.nn.convolution(joined, kernel, padding="SAME") + biases, 4, -1)
        return _remember(gates, state[0], self.forget_bias)


def Conv2DLSTMCell(name: str = "conv_2d_lstm_cell", **options: Any) -> ConvLSTMCell:
    return ConvLSTMCell(2, name=name, **options)


class NASCell(_Cell):
    """The cell that Zoph and Le's architecture search found."""

    def __init__(self, num_units: int, *, reuse: bool | None = None) -> None:
        super().__init__(rnn.LSTMStateTuple(num_units, num_units), num_units, reuse)

    def step(self, inputs: tf.Tensor, state: Any) -> Step:
        old = tf.split(_linear([state[1]], 8 * self.output_size, "recurrent_kernel", ""), 8, 1)
        new = tf.split(_linear([inputs], 8 * self.output_size, "kernel", ""), 8, 1)
        mixed = [a * b if at == 3 else a + b for at, (a, b) in enumerate(zip(old, new, strict=True))]
        kinds = [tf.sigmoid, tf.nn.relu] * 2 + [tf.tanh, tf.sigmoid] * 2
        leaves = [kind(each) for kind, each in zip(kinds, mixed, strict=True)]
        c = tf.tanh(tf.tanh(leaves[0] * leaves[1]) + state[0]) * tf.tanh(leaves[2] + leaves[3])
        h = tf.tanh(c * tf.tanh(tf.tanh(leaves[4] * leaves[5]) + tf.sigmoid(leaves[6] + leaves[7])))
        return h, rnn.LSTMStateTuple(c, h)


class HighwayWrapper(_Cell):
    def __init__(self, cell: Any, *, carry_bias_init: float = 1.0) -> None:
        super().__init__(cell.state_size, cell.output_size)
        self.cell, self.carry_bias_init = cell, carry_bias_init

    def __call__(self, inputs: tf.Tensor, state: Any, scope: Any = None) -> Step:
        output, state = self.cell(inputs, state)
        carry = tf.sigmoid(_linear([inputs], self.output_size, "carry_w", "carry_b", self.carry_bias_init))
        return inputs * carry + output * (1 - carry), state


class AttentionCellWrapper(_Cell):
    """Attends to its own last `attn_length` outputs."""

    def __init__(
        self,
        cell: Any,
        attn_length: int,
        attn_size: int | None = None,
        attn_vec_size: int | None = None,
        *,
        state_is_tuple: bool = True,
    ) -> None:
        if not state_is_tuple:
            raise ValueError("The state of an AttentionCellWrapper must be a tuple.")
        size = attn_size or cell.output_size
        super().__init__((cell.state_size, size, size * attn_length), size)
        self.cell, self.length, self.key_size = cell, attn_length, attn_vec_size or size

    def step(self, inputs: tf.Tensor, state: Any) -> Step:
        (inner, context, window), size = state, self.output_size
        window = tf.reshape(window, [-1, self.length, size])
        output, inner = self.cell(_linear([inputs, context], int(inputs.shape[1])), inner)
        with weights.scope("attention"):
            keys = tf.tensordot(window, weights.get("attn_w", [1, 1, size, self.key_size])[0, 0], 1)
            direction = weights.get("attn_v", [self.key_size])
            query = _linear(tf.nest.flatten(inner), self.key_size)
        shares = tf.nn.softmax(tf.reduce_sum(direction * tf.tanh(keys + query[:, None]), 2))
        context = tf.reduce_sum(shares[:, :, None] * window, 1)
        with weights.scope("attn_output_projection"):
            output = _linear([output, context], size)
        window = tf.reshape(tf.concat([window[:, 1:], output[:, None]], 1), [-1, self.length * size])
        return output, (inner, context, window)
