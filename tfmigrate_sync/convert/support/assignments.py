"""Assignments that every worker makes to a shared variable. They are made at the step's end, in worker order."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import branches, tracing, updates, weights


def assign(
    variable: tf.Variable,
    new_value: Callable[..., Any],
    *operands: Any,
    update: bool = True,
    after_update: bool = False,
) -> tf.Variable:
    """For each worker, assigns `new_value` of its own operands. That comes before the optimizer, or `after_update`."""
    if not update:
        return variable
    dtype = tf.float64 if variable.dtype == tf.float64 else tf.float32
    own = {at: _with_shape(each, variable) for at, each in enumerate(operands) if not isinstance(each, tf.Variable)}
    layout = {at: tf.TensorSpec.from_tensor(each) for at, each in own.items()}
    sent = tf.concat([tf.zeros([1], dtype), *(tf.reshape(tf.cast(each, dtype), [-1]) for each in own.values())], 0)

    def apply(theirs: tf.Tensor, takes_part: tf.Tensor) -> None:
        _, *parts = tf.split(theirs, [1, *(spec.shape.num_elements() for spec in layout.values())])
        given = list(operands)
        for (at, spec), part in zip(layout.items(), parts, strict=True):
            given[at] = tf.reshape(tf.cast(part, spec.dtype), spec.shape)
        variable.assign(tf.where(takes_part > 0, new_value(*given), variable))

    updates.schedule_in_worker_order(variable.name, sent, branches.taken(dtype), apply)
    if not after_update:
        pending = tracing.current.collections["pending"]
        pending.insert(tracing.occurrence("early assignment"), pending.pop())
    return variable


def _with_shape(operand: Any, variable: tf.Variable) -> tf.Tensor:
    """All the workers must send as many numbers."""
    operand = tf.convert_to_tensor(operand)
    if operand.shape.is_fully_defined():
        return operand
    return tf.broadcast_to(operand, variable.shape)


def assign_moving_average(
    variable: tf.Variable, value: Any, decay: Any, zero_debias: bool = True, update: bool = True
) -> tf.Variable:
    def towards(average: tf.Variable, target: tf.Tensor, kept: tf.Tensor) -> tf.Tensor:
        return average - (average - target) * (1 - kept)

    decay = tf.cast(decay, variable.dtype)
    if not zero_debias:
        return assign(variable, towards, variable, value, decay, update=update)
    with weights.scope(weights.name_of(variable)):
        biased = weights.get("biased", variable.shape, variable.dtype, tf.zeros, trainable=False)
        count = weights.get("local_step", [], variable.dtype, tf.zeros, trainable=False)
    assign(biased, towards, biased, value, decay, update=update)
    assign(count, lambda: count + 1, update=update)
    return assign(variable, lambda kept: biased / (1 - kept**count), decay, update=update)
