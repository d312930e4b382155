"""The variants of Adam in tf.contrib.opt."""

from typing import Any

import tensorflow.compat.v1 as tf

from tfmigrate_compat.api.contrib import adam_rows

__all__ = ["AdamWOptimizer", "LazyAdamOptimizer", "NadamOptimizer"]


class LazyAdamOptimizer(tf.train.AdamOptimizer):
    """Moves only the rows that a sparse gradient touches."""

    _use_nesterov = False

    def _numbers(self) -> dict[str, Any]:
        beta1_power, beta2_power = self._get_beta_accumulators()
        own = {"lr": self._lr_t, "beta1": self._beta1_t, "beta2": self._beta2_t, "epsilon": self._epsilon_t}
        return own | {"beta1_power": beta1_power, "beta2_power": beta2_power}

    def _apply_sparse_shared(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor, scatter_add: Any) -> Any:
        slots = {"beta1": self.get_slot(var, "m"), "beta2": self.get_slot(var, "v")}
        m, v = (tf.gather(slot, indices) for slot in slots.values())
        *rows, change = adam_rows.moved(m, v, grad, self._numbers(), self._use_nesterov)
        with tf.control_dependencies([change]):  # Nadam lets the other rows' averages fade
            fading = [slot.assign(slot * self._numbers()[beta]) for beta, slot in slots.items() if self._use_nesterov]
        with tf.control_dependencies(fading):
            moves = [tf.scatter_update(slot, indices, each) for slot, each in zip(slots.values(), rows, strict=True)]
        return tf.group(*moves, tf.scatter_sub(var, indices, change))


class NadamOptimizer(LazyAdamOptimizer):
    _use_nesterov = True

    def _arguments(self, grad: tf.Tensor) -> dict[str, Any]:
        numbers = {name: tf.cast(each, grad.dtype) for name, each in self._numbers().items()}
        return numbers | {"grad": grad, "use_nesterov": True}

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        slots = {name: self.get_slot(var, name) for name in "mv"}
        return tf.raw_ops.ApplyAdam(var=var, **slots, **self._arguments(grad)).op

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        slots = {name: self.get_slot(var, name).handle for name in "mv"}
        return tf.raw_ops.ResourceApplyAdam(var=var.handle, **slots, **self._arguments(grad))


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
