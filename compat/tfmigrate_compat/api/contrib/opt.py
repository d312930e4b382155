"""The variants of Adam in tf.contrib.opt."""

from typing import Any

import tensorflow.compat.v1 as tf

__all__ = ["AdamWOptimizer", "LazyAdamOptimizer"]


class LazyAdamOptimizer(tf.train.AdamOptimizer):
    """Moves only the rows that a sparse gradient touches."""

    def _apply_sparse_shared(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor, scatter_add: Any) -> Any:
        numbers = *self._get_beta_accumulators(), self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t
        power1, power2, rate, beta1, beta2, epsilon = (tf.cast(each, grad.dtype) for each in numbers)
        m, v = self.get_slot(var, "m"), self.get_slot(var, "v")
        mean = beta1 * tf.gather(m, indices) + (1 - beta1) * grad
        square = beta2 * tf.gather(v, indices) + (1 - beta2) * tf.square(grad)
        change = rate * tf.sqrt(1 - power2) / (1 - power1) * mean / (tf.sqrt(square) + epsilon)
        moves = tf.scatter_update(m, indices, mean), tf.scatter_update(v, indices, square)
        return tf.group(*moves, tf.scatter_sub(var, indices, change))


class AdamWOptimizer(tf.train.AdamOptimizer):
    """First takes the share `weight_decay`, whatever the rate, off every weight that has a gradient."""

    def __init__(self, weight_decay: Any, *args: Any, name: str = "AdamW", **options: Any) -> None:
        super().__init__(*args, name=name, **options)
        self._weight_decay = weight_decay

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        with tf.control_dependencies([var.assign_sub(self._weight_decay * var)]):
            return super()._apply_dense(grad, var)

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        with tf.control_dependencies([var.assign_sub(self._weight_decay * var)]):
            return super()._resource_apply_dense(grad, var)

    def _apply_sparse_shared(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor, scatter_add: Any) -> Any:
        with tf.control_dependencies([tf.scatter_sub(var, indices, self._weight_decay * tf.gather(var, indices))]):
            return super()._apply_sparse_shared(grad, var, indices, scatter_add)
