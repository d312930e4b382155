"""Keras's recurrent layers, with TensorFlow 1's defaults: a hard sigmoid for the gates, and one bias in a GRU."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import objects, weights

Activation = Callable[[tf.Tensor], tf.Tensor]
Step = Callable[[tf.Tensor, list[tf.Tensor], tf.Variable, Activation, Activation], list[tf.Tensor]]


def _simple(given: tf.Tensor, state: list[tf.Tensor], kernel: Any, act: Activation, gate: Activation) -> list[Any]:
    return [act(given + state[0] @ kernel)]


def _lstm(given: tf.Tensor, state: list[tf.Tensor], kernel: Any, act: Activation, gate: Activation) -> list[Any]:
    admit, forget, candidate, emit = tf.split(given + state[0] @ kernel, 4, 1)
    c = gate(forget) * state[1] + gate(admit) * act(candidate)
    return [gate(emit) * act(c), c]


def _gru(given: tf.Tensor, state: list[tf.Tensor], kernel: Any, act: Activation, gate: Activation) -> list[Any]:
    (h,), inputs, kernels = state, tf.split(given, 3, 1), tf.split(kernel, 3, 1)
    keep, reset = (gate(inputs[at] + h @ kernels[at]) for at in (0, 1))
    return [keep * h + (1 - keep) * act(inputs[2] + (reset * h) @ kernels[2])]


def _recurrent(
    step: Step,
    gates: int,
    inputs: tf.Tensor,
    units: int,
    activation: Any = tf.tanh,
    recurrent_activation: Any = "hard_sigmoid",
    kernel_initializer: Any = None,
    return_sequences: bool = False,
    return_state: bool = False,
    go_backwards: bool = False,
    unroll: bool = False,
    initial_state: Any = None,
) -> Any:
    def start_of_bias(shape: Any, dtype: Any) -> tf.Tensor:
        return tf.repeat(tf.one_hot(1 if step is _lstm else -1, gates, dtype=dtype), units)  # forgets nothing

    kernel = weights.get("kernel", [inputs.shape[-1], gates * units], None, kernel_initializer)
    own = weights.get("recurrent_kernel", [units, gates * units], None, objects.get_initializer("orthogonal"))
    given = tf.einsum("bti,io->tbo", inputs, kernel) + weights.get("bias", [gates * units], None, start_of_bias)
    zeros = [tf.zeros([tf.shape(inputs)[0], units])] * (2 if step is _lstm else 1)
    functions = activation, objects.get_activation(recurrent_activation)
    states = tf.scan(
        lambda state, each: step(each, state, own, *functions),
        given[::-1] if go_backwards else given,
        zeros if initial_state is None else tf.nest.flatten(initial_state),
    )
    last = [each[-1] for each in states]
    output = tf.transpose(states[0], [1, 0, 2]) if return_sequences else last[0]
    return [output, *last] if return_state else output


def _layer(kind: str, step: Step, gates: int) -> Callable[..., objects.Function]:
    def make(units: int, activation: Any = "tanh", **options: Any) -> objects.Function:
        return objects.Function(
            lambda inputs, **given: _recurrent(step, gates, inputs, **given),
            kind,
            units=units,
            activation=activation or "linear",
            **options,
        )

    return make


SimpleRNN = _layer("simple_rnn", _simple, 1)
LSTM = _layer("lstm", _lstm, 4)
GRU = _layer("gru", _gru, 3)


def Bidirectional(layer: objects.Function, merge_mode: str = "concat", **options: Any) -> objects.Layer:
    def both_ways(inputs: tf.Tensor) -> tf.Tensor:
        with weights.scope(f"forward_{layer.name}"):
            forward = layer.call(inputs)
        with weights.scope(f"backward_{layer.name}"):
            backward = layer.call(inputs[:, ::-1])
        backward = backward[:, ::-1] if backward.shape.rank == 3 else backward
        merged = {"sum": forward + backward, "mul": forward * backward, "ave": (forward + backward) / 2}
        return tf.concat([forward, backward], -1) if merge_mode == "concat" else merged[merge_mode]

    return objects.Function(both_ways, "bidirectional", **options)


def TimeDistributed(layer: objects.Function, **options: Any) -> objects.Layer:
    def at_each_time(inputs: tf.Tensor, training: Any, update: bool) -> tf.Tensor:
        layer.scope = weights.current_scope()
        outputs = layer(tf.reshape(inputs, [-1, *inputs.shape[2:]]), training=training, update=update)
        return tf.reshape(outputs, [-1, inputs.shape[1] or tf.shape(inputs)[1], *outputs.shape[1:]])

    return objects.Function(at_each_time, "time_distributed", **options)
