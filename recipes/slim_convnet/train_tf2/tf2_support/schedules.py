"""Learning rates as functions of the step."""

from typing import Any

import tensorflow as tf


def _progress(global_step: Any, decay_steps: Any, staircase: bool = False) -> tf.Tensor:
    progress = tf.cast(global_step, tf.float32) / tf.cast(decay_steps, tf.float32)
    return tf.floor(progress) if staircase else progress


def exponential_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, decay_rate: Any, staircase: bool = False
) -> tf.Tensor:
    return learning_rate * tf.pow(tf.cast(decay_rate, tf.float32), _progress(global_step, decay_steps, staircase))
