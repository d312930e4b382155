"""The one part of tf.contrib.estimator that needs no Estimator."""

from typing import Any

import tensorflow.compat.v1 as tf

__all__ = ["clip_gradients_by_norm"]


class _Clipping(tf.train.Optimizer):
    def __init__(self, optimizer: Any, clip_norm: Any) -> None:
        super().__init__(False, "ClipByNorm")
        self._optimizer, self._clip_norm = optimizer, clip_norm
        for name in "compute_gradients", "get_slot", "get_slot_names", "variables":
            setattr(self, name, getattr(optimizer, name))

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        gradients, variables = zip(*grads_and_vars, strict=True)
        clipped, _ = tf.clip_by_global_norm(gradients, self._clip_norm)
        return self._optimizer.apply_gradients(list(zip(clipped, variables, strict=True)), global_step, name)


clip_gradients_by_norm = _Clipping
