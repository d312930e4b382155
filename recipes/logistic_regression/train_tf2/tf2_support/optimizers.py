"""Optimizers with TensorFlow 1's arithmetic. Keras's differ in epsilons, starting values and momentum."""

from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf

from . import tracing, updates, weights

Pairs = Iterable[tuple[Any, tf.Variable]]

_names: dict[tuple[int, str, str], str] = {}


def gradients(ys: Any, xs: Any, grad_ys: Any = None, needed: bool = True) -> list[Any]:
    """A step that has no use for them gets zeros: TensorFlow would run the gradient of a loop even so."""
    return tf.gradients(ys, xs, grad_ys) if needed else [tf.zeros_like(each) for each in tf.nest.flatten(xs)]


class Optimizer:
    """Applies one of TensorFlow's fused update kernels to each variable."""

    kernel = ""
    has_sparse_kernel = True  # without one, rows that no worker touched get a gradient of zero

    def __init__(self, name: str, settings: dict[str, Any], slots: dict[str, float], **options: bool) -> None:
        self.name, self.settings, self.slots, self.options = name, settings, slots, options
        self.number = tracing.occurrence("optimizer")  # the same in each pass, whichever optimizers that pass applies

    @property
    def learning_rate(self) -> tf.Tensor:
        return tf.convert_to_tensor(self.settings["lr"])

    def compute_gradients(
        self, loss: tf.Tensor, var_list: Sequence[tf.Variable] | None = None, needed: bool = True
    ) -> list[Any]:
        variables = weights.trainable_variables() if var_list is None else tf.nest.flatten(var_list)
        return list(zip(gradients(loss, variables, needed=needed), variables, strict=True))

    def minimize(self, loss: tf.Tensor, global_step: Any = None, var_list: Sequence[tf.Variable] | None = None) -> None:
        self.apply_gradients(self.compute_gradients(loss, var_list), global_step)

    def apply_gradients(self, grads_and_vars: Pairs, global_step: Any = None) -> None:
        """Updates the variables when the step ends."""
        updates.optimize_alone(*self.plan(grads_and_vars, global_step))

    def plan(self, grads_and_vars: Pairs, global_step: Any) -> tuple[str, list[Any], dict[str, Any], updates.Optimize]:
        """The update's name, its gradients and variables, its settings, and the function that applies it."""
        pairs = [(gradient, variable) for gradient, variable in grads_and_vars if gradient is not None]
        if not pairs:
            raise ValueError("No variable has a gradient.")
        with tf.name_scope("gradients"):  # also those that were worked out by hand
            pairs = [(tf.identity(gradient), variable) for gradient, variable in pairs]
        variables = [variable for _, variable in pairs]
        tracing.collect("gradients", [gradient for gradient, _ in pairs])
        shared_state = self.shared_state(variables[0])
        states = [self.state_of(variable) for variable in variables]

        def apply(combined: list[Any], settings: dict[str, Any]) -> None:
            settings = settings | {name: each.read_value() for name, each in shared_state.items()}
            for variable, gradient, state in zip(variables, combined, states, strict=True):
                self.update(variable, _without_repeats(gradient), state, settings)
                if constraint := weights.constraints.get(weights.name_of(variable)):
                    variable.assign(constraint(variable))
            self.advance(shared_state, settings)
            if global_step is not None:
                global_step.assign_add(1)

        settings = {name: tf.convert_to_tensor(value, dtype_hint=tf.float64) for name, value in self.settings.items()}
        return f"{self.number}:" + ",".join(variable.name for variable in variables), pairs, settings, apply

    def state_of(self, variable: tf.Variable) -> dict[str, tf.Variable]:
        def slot(kind: str, start: float) -> tf.Variable:
            name = weights.current_scope().below(f"{weights.name_of(variable)}/{self.name}")
            return self.own(kind, name, lambda: tf.fill(variable.shape, tf.cast(start, variable.dtype)), variable)

        return {kind: slot(kind, start) for kind, start in self.slots.items()}

    def own(self, kind: str, name: str, initial_value: Any, beside: tf.Variable) -> tf.Variable:
        """A variable of this optimizer's, made on first use. Its name is numbered if another has it."""
        key = self.number, kind, name
        if key not in _names:
            _names[key] = tracing.unique_name(name, "slot")
        return weights.named(_names[key], initial_value, beside=beside)

    def shared_state(self, first: tf.Variable) -> dict[str, tf.Variable]:
        return {}

    def advance(self, shared_state: dict[str, tf.Variable], settings: dict[str, Any]) -> None:
        """Called once in each update, after every variable has had its turn."""

    def other_arguments(self) -> dict[str, Any]:
        """Those of the kernel that are neither state nor numbers of the variable's type."""
        return self.options

    def update(self, variable: tf.Variable, gradient: Any, state: dict[str, Any], settings: dict[str, Any]) -> None:
        arguments = {name: slot.handle for name, slot in state.items()} | self.other_arguments()
        arguments |= {name: tf.cast(value, variable.dtype) for name, value in settings.items()}
        if isinstance(gradient, tf.IndexedSlices) and self.has_sparse_kernel:
            kernel = getattr(tf.raw_ops, f"ResourceSparseApply{self.kernel}")
            kernel(var=variable.handle, grad=gradient.values, indices=gradient.indices, **arguments)
        else:
            kernel = getattr(tf.raw_ops, f"ResourceApply{self.kernel}")
            with tf.device(variable.device):  # so that only a sparse gradient's rows travel
                kernel(var=variable.handle, grad=tf.convert_to_tensor(gradient), **arguments)


def _without_repeats(gradient: Any) -> Any:
    """An optimizer with state must see each row once."""
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    rows, places = tf.unique(gradient.indices)
    values = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))
    return tf.IndexedSlices(values, rows, gradient.dense_shape)


class Synchronous(Optimizer):
    """Combines the workers' gradients, by `reduce` ("MEAN" or "SUM"), and applies the result once."""

    def __init__(
        self,
        optimizer: Optimizer,
        reduce: str = "MEAN",
        replicas_to_aggregate: int | None = None,
        variable_averages: Any = None,
        variables_to_average: Sequence[tf.Variable] | None = None,
    ) -> None:
        if reduce not in ("MEAN", "SUM"):
            raise ValueError(f'reduce is "MEAN" or "SUM", not {reduce!r}')
        self.optimizer, self.sums, self.count = optimizer, reduce == "SUM", replicas_to_aggregate
        self.variable_averages, self.variables_to_average = variable_averages, variables_to_average

    def apply_gradients(self, grads_and_vars: Pairs, global_step: Any = None) -> None:
        updates.optimize_together(*self.optimizer.plan(grads_and_vars, global_step), self.sums, self.count)
        if self.variable_averages:
            self.variable_averages.apply(self.variables_to_average, after_update=True, by_each_worker=False)


class GradientDescent(Optimizer):
    def __init__(self, learning_rate: Any) -> None:
        super().__init__("GradientDescent", {"lr": learning_rate}, {})

    def update(self, variable: tf.Variable, gradient: Any, state: dict[str, Any], settings: dict[str, Any]) -> None:
        rate = tf.cast(settings["lr"], variable.dtype)
        if isinstance(gradient, tf.IndexedSlices):
            tf.raw_ops.ResourceScatterSub(
                resource=variable.handle, indices=gradient.indices, updates=rate * gradient.values
            )
        else:
            tf.raw_ops.ResourceApplyGradientDescent(var=variable.handle, alpha=rate, delta=gradient)
