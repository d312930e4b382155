"""The linear-chain conditional random field of tf.contrib.crf. Scores have the shape [batch, time, tags]."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfmigrate_compat.api import weights

__all__ = ["crf_decode", "crf_log_likelihood", "viterbi_decode"]


def _forward(scores: tf.Tensor, transitions: Any, lengths: Any, combine: Any) -> tf.Tensor:
    """For each time, the combined scores of the paths that end in each tag. An ended sequence keeps its last."""
    by_time = tf.transpose(scores, [1, 0, 2])

    def advance(totals: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        goes_on = (time > 0) & (time < tf.cast(lengths, tf.int32))
        moved = tf.where(goes_on[:, None], by_time[time] + combine(totals[:, :, None] + transitions, 1), totals)
        return tf.ensure_shape(moved, totals.shape)

    return tf.scan(advance, tf.range(tf.shape(scores)[1]), by_time[0])


def crf_log_likelihood(
    inputs: tf.Tensor, tag_indices: Any, sequence_lengths: Any, transition_params: Any = None
) -> tuple[tf.Tensor, Any]:
    count = int(inputs.shape[-1])
    transitions = weights.get("transitions", [count, count]) if transition_params is None else transition_params
    is_present = tf.sequence_mask(sequence_lengths, tf.shape(inputs)[1], inputs.dtype)
    tags = tf.one_hot(tag_indices, count, dtype=inputs.dtype) * is_present[:, :, None]
    along = tf.reduce_sum(tf.tensordot(tags[:, :-1], tf.convert_to_tensor(transitions), 1) * tags[:, 1:], [1, 2])
    every_path = tf.reduce_logsumexp(_forward(inputs, transitions, sequence_lengths, tf.reduce_logsumexp)[-1], 1)
    return tf.reduce_sum(inputs * tags, [1, 2]) + along - every_path * is_present[:, 0], transitions


def crf_decode(potentials: tf.Tensor, transition_params: Any, sequence_length: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """The best tags, with zeros after a sequence's end, and their score."""
    best = _forward(potentials, transition_params, sequence_length, tf.reduce_max)
    lengths = tf.cast(sequence_length, tf.int32)

    def step_back(later: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        onward = tf.where((time < lengths - 1)[:, None], tf.gather(tf.transpose(transition_params), later), 0.0)
        return tf.ensure_shape(tf.where(time < lengths, tf.argmax(best[time] + onward, 1, tf.int32), 0), later.shape)

    tags = tf.scan(step_back, tf.range(tf.shape(potentials)[1]), tf.zeros_like(lengths), reverse=True)
    return tf.transpose(tags), tf.reduce_max(best[-1], 1)


def viterbi_decode(score: np.ndarray, transition_params: np.ndarray) -> tuple[list[int], float]:
    """The same for one sequence, in NumPy."""
    best = [score[0]]
    for row in score[1:]:
        best.append(row + np.max(best[-1][:, None] + transition_params, 0))
    tags = [int(np.argmax(best[-1]))]
    for totals in best[-2::-1]:
        tags.append(int(np.argmax(totals + transition_params[:, tags[-1]])))
    return tags[::-1], np.max(best[-1])
