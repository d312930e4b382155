"""The rest of tf.contrib.rnn: the block cell, and stacks of bidirectional layers."""

from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

__all__ = ["LSTMBlockCell", "stack_bidirectional_dynamic_rnn", "stack_bidirectional_rnn"]


class LSTMBlockCell(tf.nn.rnn_cell.LSTMCell):
    """One fused kernel with the arithmetic and the variables of LSTMCell."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: tf.DType | None = None,
        reuse: bool | None = None,
        name: str = "lstm_cell",
    ) -> None:
        clip = cell_clip if cell_clip and cell_clip > 0 else None
        super().__init__(num_units, use_peephole, clip, forget_bias=forget_bias, reuse=reuse, name=name, dtype=dtype)


def _layers(
    scope: Any, forward: Sequence[Any], backward: Sequence[Any], *initial_states: Sequence[Any] | None
) -> Iterator[tuple[Any, ...]]:
    """Each layer's two cells and two initial states, yielded inside the layer's variable scope."""
    states = [given or [None] * len(forward) for given in initial_states]
    with tf.variable_scope(scope or "stack_bidirectional_rnn"):
        for depth, layer in enumerate(zip(forward, backward, *states, strict=True)):
            with tf.variable_scope(f"cell_{depth}"):
                yield layer


def stack_bidirectional_rnn(
    cells_fw: Sequence[Any],
    cells_bw: Sequence[Any],
    inputs: Sequence[tf.Tensor],
    initial_states_fw: Sequence[Any] | None = None,
    initial_states_bw: Sequence[Any] | None = None,
    dtype: tf.DType | None = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[Any, ...]:
    final_states = []
    for cell_fw, cell_bw, *initial in _layers(scope, cells_fw, cells_bw, initial_states_fw, initial_states_bw):
        inputs, *states = tf.nn.static_bidirectional_rnn(
            cell_fw, cell_bw, inputs, *initial, dtype, sequence_length, scope=tf.get_variable_scope()
        )
        final_states.append(states)
    return inputs, *zip(*final_states, strict=True)


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[Any],
    cells_bw: Sequence[Any],
    inputs: tf.Tensor,
    initial_states_fw: Sequence[Any] | None = None,
    initial_states_bw: Sequence[Any] | None = None,
    dtype: tf.DType | None = None,
    sequence_length: Any = None,
    *,
    scope: Any = None,
    **loop_options: Any,
) -> tuple[Any, ...]:
    final_states = []
    for cell_fw, cell_bw, *initial in _layers(scope, cells_fw, cells_bw, initial_states_fw, initial_states_bw):
        outputs, states = tf.nn.bidirectional_dynamic_rnn(
            cell_fw, cell_bw, inputs, sequence_length, *initial, dtype, **loop_options
        )
        inputs = tf.concat(outputs, 2)
        final_states.append(states)
    return inputs, *zip(*final_states, strict=True)
