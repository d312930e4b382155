"""Runs recurrent cells over sequences, and scores the results."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tensorflow as tf

from . import weights

Cell = Any  # see rnn.Cell


def _advance(cell: Cell, time: Any, inputs: tf.Tensor, state: Any, sequence_length: Any) -> tuple[tf.Tensor, Any]:
    """A sequence that has ended gives zeros and keeps its state."""
    output, moved = cell(inputs, state)
    if sequence_length is None:
        return output, moved
    goes_on = time < tf.cast(sequence_length, tf.int32)

    def choose(new: tf.Tensor, old: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.reshape(goes_on, [-1, *[1] * (new.shape.rank - 1)]), new, old)

    return choose(output, tf.zeros_like(output)), tf.nest.map_structure(choose, moved, state)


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
    swapped = [1, 0, *range(2, inputs.shape.rank)]
    inputs = inputs if time_major else tf.transpose(inputs, swapped)
    first, length = _start(cell, initial_state, inputs[0]), tf.shape(inputs)[0]

    def step(time: tf.Tensor, state: Any, outputs: tf.TensorArray) -> Any:
        output, moved = _advance(cell, time, inputs[time], state, sequence_length)
        moved = tf.nest.map_structure(lambda new, old: tf.ensure_shape(new, old.shape), moved, state)
        return time + 1, moved, outputs.write(time, output)

    with weights.scope(scope or "rnn"):
        _, state, outputs = tf.while_loop(
            lambda time, *_: time < length, step, (0, first, tf.TensorArray(inputs.dtype, length))
        )
    outputs = tf.ensure_shape(outputs.stack(), inputs.shape[:2].concatenate(cell.output_size))
    return outputs if time_major else tf.transpose(outputs, swapped), state


def _reversed(inputs: tf.Tensor, sequence_length: Any, time_axis: int) -> tf.Tensor:
    if sequence_length is None:
        return tf.reverse(inputs, [time_axis])
    return tf.reverse_sequence(inputs, sequence_length, time_axis, 1 - time_axis)


def bidirectional_dynamic_rnn(
    cell_fw: Cell,
    cell_bw: Cell,
    inputs: tf.Tensor,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    axis = 0 if time_major else 1
    with weights.scope(scope or "bidirectional_rnn"):
        forward, state_fw = dynamic_rnn(cell_fw, inputs, sequence_length, initial_state_fw, time_major, "fw")
        inputs = _reversed(inputs, sequence_length, axis)
        backward, state_bw = dynamic_rnn(cell_bw, inputs, sequence_length, initial_state_bw, time_major, "bw")
    return (forward, _reversed(backward, sequence_length, axis)), (state_fw, state_bw)


def static_bidirectional_rnn(
    cell_fw: Cell,
    cell_bw: Cell,
    inputs: Sequence[tf.Tensor],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[tf.Tensor], Any, Any]:
    def turned(steps: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        return tf.unstack(_reversed(tf.stack(steps), sequence_length, 0), len(steps))

    with weights.scope(scope or "bidirectional_rnn"):
        forward, state_fw = static_rnn(cell_fw, inputs, initial_state_fw, sequence_length, "fw")
        backward, state_bw = static_rnn(cell_bw, turned(inputs), initial_state_bw, sequence_length, "bw")
    return [tf.concat(pair, 1) for pair in zip(forward, turned(backward), strict=True)], state_fw, state_bw


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[Cell],
    cells_bw: Sequence[Cell],
    inputs: tf.Tensor,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[Any, ...]:
    states = []
    for depth, cells in enumerate(zip(cells_fw, cells_bw, strict=True)):
        with weights.scope(scope or "stack_bidirectional_rnn"), weights.scope(f"cell_{depth}"):
            outputs, both = bidirectional_dynamic_rnn(*cells, inputs, sequence_length)
        inputs = tf.concat(outputs, 2)
        states.append(both)
    return inputs, *zip(*states, strict=True)


def rnn_decoder(
    decoder_inputs: Iterable[tf.Tensor],
    initial_state: Any,
    cell: Cell,
    loop_function: Callable[..., tf.Tensor] | None = None,
    scope: Any = None,
) -> tuple[list[tf.Tensor], Any]:
    """With `loop_function`, each input after the first is made from the last output."""
    outputs: list[tf.Tensor] = []
    with weights.scope(scope or "rnn_decoder"):
        for given in decoder_inputs:
            inputs = loop_function(outputs[-1], len(outputs)) if outputs and loop_function else given
            output, initial_state = cell(inputs, initial_state)
            outputs.append(output)
    return outputs, initial_state


def sequence_loss(
    logits: tf.Tensor,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
) -> tf.Tensor:
    """The weighted cross entropy of logits whose shape is [batch, time, classes]."""
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits) * weights
    axes = [0] * average_across_batch + [1] * average_across_timesteps
    return tf.math.divide_no_nan(tf.reduce_sum(losses, axes), tf.reduce_sum(weights, axes)) if axes else losses


def loss_by_example(
    logits: Sequence[Any], targets: Sequence[Any], weights: Sequence[Any], average_across_timesteps: bool = True
) -> tf.Tensor:
    """The same for each sequence, from lists of time steps."""
    total = sum(
        tf.nn.sparse_softmax_cross_entropy_with_logits(tf.reshape(ids, [-1]), scores) * weight
        for scores, ids, weight in zip(logits, targets, weights, strict=True)
    )
    return total / (sum(weights) + 1e-12) if average_across_timesteps else total


def loss_of_steps(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
) -> tf.Tensor:
    losses = loss_by_example(logits, targets, weights, average_across_timesteps)
    return tf.reduce_mean(losses) if average_across_batch else tf.reduce_sum(losses)
