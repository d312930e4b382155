"""Slim's and contrib's ways to get from a loss to an update."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from . import summaries as summary
from . import weights

Pairs = list[tuple[Any, tf.Variable]]


def clip_gradient_norms(gradients_to_variables: Pairs, max_norm: float) -> Pairs:
    return [(each if each is None else tf.clip_by_norm(each, max_norm), v) for each, v in gradients_to_variables]


def multiply_gradients(grads_and_vars: Pairs, gradient_multipliers: Mapping[str, float]) -> Pairs:
    """The multipliers are keyed by the variables' names."""

    def scaled(gradient: Any, variable: tf.Variable) -> Any:
        factor = gradient_multipliers.get(weights.name_of(variable))
        return gradient if gradient is None or factor is None else tf.scalar_mul(factor, gradient)

    return [(scaled(gradient, variable), variable) for gradient, variable in grads_and_vars]


def create_train_op(
    total_loss: tf.Tensor,
    optimizer: Any,
    global_step: Any = None,
    variables_to_train: Sequence[tf.Variable] | None = None,
    transform_grads_fn: Callable[[Pairs], Pairs] | None = None,
    clip_gradient_norm: float = 0,
    summarize_gradients: bool = False,
    gradient_multipliers: Mapping[str, float] | None = None,
    check_numerics: bool = True,
) -> tf.Tensor:
    """Updates the variables when the step ends, and gives the loss."""
    total_loss = (
        tf.debugging.check_numerics(total_loss, "The loss is infinite or NaN") if check_numerics else total_loss
    )
    pairs = [pair for pair in optimizer.compute_gradients(total_loss, variables_to_train) if pair[0] is not None]
    pairs = multiply_gradients(transform_grads_fn(pairs) if transform_grads_fn else pairs, gradient_multipliers or {})
    pairs = clip_gradient_norms(pairs, clip_gradient_norm) if clip_gradient_norm > 0 else pairs
    for gradient, variable in pairs if summarize_gradients else []:
        summary.histogram(
            f"summarize_grads/{weights.name_of(variable)}_gradient", getattr(gradient, "values", gradient)
        )
        summary.scalar(f"summarize_grads/{weights.name_of(variable)}_gradient_norm", tf.linalg.global_norm([gradient]))
    optimizer.apply_gradients(pairs, weights.global_step() if global_step is None else global_step)
    return total_loss


def optimize_loss(
    loss: tf.Tensor,
    global_step: Any,
    learning_rate: Any,
    optimizer: Any,
    clip_gradients: float | None = None,
    learning_rate_decay_fn: Callable[[Any, Any], Any] | None = None,
    variables: Sequence[tf.Variable] | None = None,
    name: str | None = None,
    summaries: Sequence[str] = ("loss", "learning_rate", "global_gradient_norm"),
) -> tf.Tensor:
    """`optimizer` is one, or a function that makes one from the rate. Clipping is by the global norm."""
    global_step = weights.global_step() if global_step is None else global_step
    with weights.scope(name, "OptimizeLoss"):
        if isinstance(learning_rate, float):
            learning_rate = weights.get("learning_rate", initializer=learning_rate, trainable=False)
        if learning_rate is not None and learning_rate_decay_fn:
            learning_rate = learning_rate_decay_fn(learning_rate, global_step)
            if "learning_rate" in summaries:
                summary.scalar("learning_rate", learning_rate)
        if callable(optimizer):
            optimizer = optimizer() if learning_rate is None else optimizer(learning_rate)
        gradients, variables = zip(*optimizer.compute_gradients(loss, variables), strict=True)
        if "global_gradient_norm" in summaries:
            summary.scalar("global_norm/gradient_norm", tf.linalg.global_norm(gradients))
        if "loss" in summaries:
            summary.scalar("loss", loss)
        gradients = gradients if clip_gradients is None else tf.clip_by_global_norm(gradients, clip_gradients)[0]
        optimizer.apply_gradients(zip(gradients, variables, strict=True), global_step)
    return loss
