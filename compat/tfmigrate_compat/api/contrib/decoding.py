"""The decoder of tf.contrib.seq2seq. A helper gives it the first input, and the one that follows each output."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfmigrate_compat.api import weights

__all__ = ["BasicDecoder", "BasicDecoderOutput", "GreedyEmbeddingHelper", "TrainingHelper", "dynamic_decode"]


class TrainingHelper:
    def __init__(self, inputs: tf.Tensor, sequence_length: Any, time_major: bool = False, name: Any = None) -> None:
        self.inputs = inputs if time_major else tf.transpose(inputs, [1, 0, 2])
        self.lengths = tf.cast(sequence_length, tf.int32)

    def next(self, time: Any, sample_ids: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Which sequences have ended before this time, and its input."""
        return time >= self.lengths, self.inputs[tf.minimum(time, tf.shape(self.inputs)[0] - 1)]


class GreedyEmbeddingHelper:
    def __init__(self, embedding: Any, start_tokens: Any, end_token: Any) -> None:
        self.embed = embedding if callable(embedding) else lambda ids: tf.nn.embedding_lookup(embedding, ids)
        self.start_tokens, self.end_token = tf.cast(start_tokens, tf.int32), end_token

    def next(self, time: Any, sample_ids: Any) -> tuple[tf.Tensor, tf.Tensor]:
        if sample_ids is None:
            return tf.zeros_like(self.start_tokens, tf.bool), self.embed(self.start_tokens)
        return tf.equal(sample_ids, self.end_token), self.embed(sample_ids)


class BasicDecoder(NamedTuple):
    cell: Any
    helper: Any
    initial_state: Any
    output_layer: Callable[[tf.Tensor], tf.Tensor] | None = None


class BasicDecoderOutput(NamedTuple):
    rnn_output: tf.Tensor
    sample_id: tf.Tensor


def _unless(has_ended: tf.Tensor, kept: Any, new: Any) -> Any:
    def choose(old: tf.Tensor, each: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.reshape(has_ended, [-1, *[1] * (each.shape.rank - 1)]), old, each)

    return tf.nest.map_structure(choose, kept, new)


def dynamic_decode(
    decoder: BasicDecoder,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Any = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Any = None,
    needed: bool = True,
) -> tuple[BasicDecoderOutput, Any, tf.Tensor]:
    """The outputs, the last state and the lengths. A loop that is not `needed` hangs on a stand-in, and is skipped."""
    cell, helper, first_state, output_layer = decoder
    widths = []

    def turn(time: tf.Tensor, written: Any, state: Any, has_ended: tf.Tensor, inputs: Any, lengths: tf.Tensor) -> Any:
        logits, moved = cell(inputs, state)
        logits = output_layer(logits) if output_layer else logits
        widths.append(logits.shape[-1])
        output = BasicDecoderOutput(logits, tf.argmax(logits, -1, tf.int32))
        ends, following = helper.next(time + 1, output.sample_id)
        if impute_finished:
            output, moved = _unless(has_ended, (tf.nest.map_structure(tf.zeros_like, output), state), (output, moved))
        carried = moved, has_ended | ends, following, tf.where(has_ended, lengths, time + 1)
        carried = tf.nest.map_structure(
            lambda new, old: tf.ensure_shape(new, old.shape), carried, (state, has_ended, inputs, lengths)
        )
        return time + 1, [array.write(time, each) for array, each in zip(written, output, strict=True)], *carried

    with weights.scope(scope, "decoder"):
        has_ended, inputs = helper.next(0, None)
        arrays = [tf.TensorArray(dtype, 0, dynamic_size=True) for dtype in (inputs.dtype, tf.int32)]
        _, arrays, state, _, _, lengths = tf.while_loop(
            lambda time, written, state, has_ended, *_: ~tf.reduce_all(has_ended),
            turn,
            (0, arrays, first_state, has_ended, inputs, tf.zeros_like(has_ended, tf.int32)),
            maximum_iterations=maximum_iterations if needed else tf.raw_ops.PlaceholderWithDefault(input=0, shape=[]),
        )
    logits, ids = tf.ensure_shape(arrays[0].stack(), [None, None, widths[0]]), arrays[1].stack()
    outputs = (logits, ids) if output_time_major else (tf.transpose(logits, [1, 0, 2]), tf.transpose(ids, [1, 0]))
    return BasicDecoderOutput(*outputs), state, lengths
