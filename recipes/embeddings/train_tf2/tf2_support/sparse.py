"""Sparse gradients stay sparse: each worker sends the rows that it touched, and all combine them alike."""

import numpy as np
import tensorflow as tf

from . import aggregate, tracing


class Rows:
    """One variable's gradient. Its message is 64-bit words: a header, then the indices, then the values' bytes."""

    def __init__(self, gradient: tf.IndexedSlices, variable: tf.Variable) -> None:
        self.key, self.variable = tracing.occurrence("rows"), variable
        raw = tf.reshape(tf.bitcast(gradient.values, tf.uint8), [-1])
        words = tf.bitcast(tf.reshape(tf.pad(raw, [[0, -tf.size(raw) % 8]]), [-1, 8]), tf.int64)
        self.message = [self.key, tf.size(gradient.indices), tf.size(words), gradient.indices, words]

    def combined(self, messages: tf.Tensor, sums: bool) -> tf.IndexedSlices:
        dtype, row_shape = self.variable.dtype, self.variable.shape[1:].as_list()

        def combine(rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            values, indices = [], []
            while len(rest):
                key, count, size = rest[:3]
                their_indices, their_values, rest = np.split(rest[3:], [count, count + size])
                if key == self.key:
                    indices.append(their_indices)
                    values.append(np.ndarray([count, *row_shape], dtype.as_numpy_dtype, their_values))
            return aggregate.sparse(values, indices, sums)

        values, indices = tf.numpy_function(combine, [messages], [dtype, tf.int64], stateful=False)
        values = tf.ensure_shape(values, [None, *row_shape])
        return tf.IndexedSlices(values, tf.ensure_shape(indices, [None]), tf.constant(self.variable.shape.as_list()))
