"""Sparse gradients stay sparse: each worker sends the rows that it touched, and all combine them alike."""

import numpy as np
import tensorflow as tf

from . import aggregate, tracing


class Rows:
    """One variable's gradient. Its message is a header, then the indices, then the values."""

    def __init__(self, gradient: tf.IndexedSlices, variable: tf.Variable) -> None:
        self.key, self.variable = tracing.occurrence("rows"), variable
        header = [self.key, tf.size(gradient.indices), tf.size(gradient.values)]
        self.message = [*header, gradient.indices, gradient.values]

    def combined(self, messages: tf.Tensor, sums: bool) -> tf.IndexedSlices:
        dtype, row_shape = self.variable.dtype, self.variable.shape[1:].as_list()

        def combine(rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            values, indices = [], []
            while len(rest):
                key, count, size = rest[:3].astype(int)
                their_indices, their_values, rest = np.split(rest[3:], [count, count + size])
                if key == self.key:
                    indices.append(their_indices.astype(np.int64))
                    values.append(their_values.astype(dtype.as_numpy_dtype).reshape(count, *row_shape))
            return aggregate.sparse(values, indices, sums)

        values, indices = tf.numpy_function(combine, [messages], [dtype, tf.int64], stateful=False)
        values = tf.ensure_shape(values, [None, *row_shape])
        return tf.IndexedSlices(values, tf.ensure_shape(indices, [None]), tf.constant(self.variable.shape.as_list()))
