"""tf.contrib.seq2seq's loss, which language models used without its decoders."""

from collections.abc import Callable

import tensorflow.compat.v1 as tf

__all__ = ["sequence_loss"]


def sequence_loss(
    logits: tf.Tensor,
    targets: tf.Tensor,
    weights: tf.Tensor,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    *,
    softmax_loss_function: Callable[..., tf.Tensor] | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """The weighted cross entropy of [batch, time, classes] logits."""
    with tf.name_scope(name, "sequence_loss"):
        loss = softmax_loss_function or tf.nn.sparse_softmax_cross_entropy_with_logits
        flat = loss(labels=tf.reshape(targets, [-1]), logits=tf.reshape(logits, [-1, tf.shape(logits)[2]]))
        weighted = tf.reshape(flat, tf.shape(targets)) * weights
        axes = [axis for axis, averaged in enumerate((average_across_batch, average_across_timesteps)) if averaged]
        return tf.div_no_nan(tf.reduce_sum(weighted, axes), tf.reduce_sum(weights, axes)) if axes else weighted
