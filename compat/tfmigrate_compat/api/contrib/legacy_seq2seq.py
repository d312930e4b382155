"""tf.nn.seq2seq, later tf.contrib.legacy_seq2seq: the plain decoder and the losses, on lists of time steps."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

__all__ = ["rnn_decoder", "sequence_loss", "sequence_loss_by_example"]

_Steps = Sequence[tf.Tensor]
_Loss = Callable[..., tf.Tensor] | None


def rnn_decoder(
    decoder_inputs: Iterable[tf.Tensor],
    initial_state: Any,
    cell: Any,
    loop_function: Callable[[tf.Tensor, int], tf.Tensor] | None = None,
    scope: Any = None,
) -> tuple[list[tf.Tensor], Any]:
    """Run a cell over the inputs. With `loop_function`, each input after the first comes from the last output."""
    outputs: list[tf.Tensor] = []
    state = initial_state
    with tf.variable_scope(scope or "rnn_decoder") as decoder_scope:
        for step_input in decoder_inputs:
            if outputs and loop_function:
                with tf.variable_scope("loop_function"):
                    step_input = loop_function(outputs[-1], len(outputs))
            output, state = cell(step_input, state)
            outputs.append(output)
            decoder_scope.reuse_variables()
    return outputs, state


def _step_loss(logits: tf.Tensor, labels: tf.Tensor, loss: _Loss) -> tf.Tensor:
    if loss is None:
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tf.reshape(labels, [-1]), logits=logits)
    # It was called with (logits, labels) in 0.x, the other way round in 1.0, and by keyword after that.
    parameters = list(inspect.signature(loss).parameters)
    if {"labels", "logits"} <= set(parameters):
        return loss(labels=labels, logits=logits)
    return loss(labels, logits) if parameters[0] == "labels" else loss(logits, labels)


def sequence_loss_by_example(
    logits: _Steps,
    targets: _Steps,
    weights: _Steps,
    average_across_timesteps: bool = True,
    softmax_loss_function: _Loss = None,
    name: str | None = None,
) -> tf.Tensor:
    with tf.name_scope(name, "sequence_loss_by_example"):
        steps = zip(logits, targets, weights, strict=True)
        total = tf.add_n([_step_loss(scores, ids, softmax_loss_function) * weight for scores, ids, weight in steps])
        return total / (tf.add_n(weights) + 1e-12) if average_across_timesteps else total


def sequence_loss(
    logits: _Steps,
    targets: _Steps,
    weights: _Steps,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: _Loss = None,
    name: str | None = None,
) -> tf.Tensor:
    with tf.name_scope(name, "sequence_loss"):
        losses = sequence_loss_by_example(logits, targets, weights, average_across_timesteps, softmax_loss_function)
        total = tf.reduce_sum(losses)
        return total / tf.cast(tf.shape(targets[0])[0], total.dtype) if average_across_batch else total
