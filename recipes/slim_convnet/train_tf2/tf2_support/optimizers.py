"""Optimizers with TensorFlow 1's arithmetic. Keras's differ in epsilons, starting values and momentum."""

from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf

from . import cluster, sparse, tracing, updates, weights

Pairs = Iterable[tuple[Any, tf.Variable]]

_names: dict[tuple[int, str, str], str] = {}


class Optimizer:
    """Applies one of TensorFlow's fused update kernels to each variable."""

    kernel = ""
    has_sparse_kernel = True  # without one, rows that no worker touched get a gradient of zero

    def __init__(self, name: str, settings: dict[str, Any], slots: dict[str, float], **options: bool) -> None:
        self.name, self.settings, self.slots, self.options = name, settings, slots, options
        self.number = tracing.occurrence("optimizer")  # the same in each pass, whichever optimizers that pass applies

    def compute_gradients(self, loss: tf.Tensor, var_list: Sequence[tf.Variable] | None = None) -> list[Any]:
        variables = weights.trainable_variables() if var_list is None else tf.nest.flatten(var_list)
        return list(zip(tf.gradients(loss, variables), variables, strict=True))

    def minimize(self, loss: tf.Tensor, global_step: Any = None, var_list: Sequence[tf.Variable] | None = None) -> None:
        self.apply_gradients(self.compute_gradients(loss, var_list), global_step)

    def apply_gradients(self, grads_and_vars: Pairs, global_step: Any = None) -> None:
        """Updates the variables when the step ends."""
        if cluster.num_workers > 1:
            raise ValueError(
                "This script trains synchronously, and these arguments ask for asynchronous training. "
                "Convert the original script again with these arguments."
            )
        Synchronous(self).apply_gradients(grads_and_vars, global_step)

    def state_of(self, variable: tf.Variable) -> dict[str, tf.Variable]:
        def slot(kind: str, start: float) -> tf.Variable:
            name = weights.current_scope().below(f"{weights.name_of(variable)}/{self.name}")
            return self.own(kind, name, lambda: tf.fill(variable.shape, tf.cast(start, variable.dtype)))

        return {kind: slot(kind, start) for kind, start in self.slots.items()}

    def own(self, kind: str, name: str, initial_value: Any) -> tf.Variable:
        """A variable of this optimizer's, made on first use. Its name is numbered if another has it."""
        key = self.number, kind, name
        if key not in _names:
            _names[key] = tracing.unique_name(name, "slot")
        return weights.named(_names[key], initial_value)

    def shared_state(self) -> dict[str, tf.Variable]:
        return {}

    def advance(self, shared_state: dict[str, tf.Variable]) -> None:
        """Called once in each update, after every variable has had its turn."""

    def update(self, variable: tf.Variable, gradient: Any, state: dict[str, Any], settings: dict[str, Any]) -> None:
        arguments = {name: slot.handle for name, slot in state.items()} | self.options
        arguments |= {name: tf.cast(value, variable.dtype) for name, value in settings.items()}
        if isinstance(gradient, tf.IndexedSlices) and self.has_sparse_kernel:
            kernel = getattr(tf.raw_ops, f"ResourceSparseApply{self.kernel}")
            kernel(var=variable.handle, grad=gradient.values, indices=gradient.indices, **arguments)
        else:
            kernel = getattr(tf.raw_ops, f"ResourceApply{self.kernel}")
            kernel(var=variable.handle, grad=tf.convert_to_tensor(gradient), **arguments)


class Synchronous(Optimizer):
    """Combines one gradient from each worker, by `reduce` ("MEAN" or "SUM"), and applies the result once."""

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
        if cluster.num_workers > 1 and replicas_to_aggregate not in (None, cluster.num_workers):
            raise ValueError(
                f"Each update takes one gradient from each of the {cluster.num_workers} workers, "
                f"so it cannot aggregate {replicas_to_aggregate}."
            )
        self.optimizer, self.reduce = optimizer, reduce
        self.variable_averages, self.variables_to_average = variable_averages, variables_to_average

    def apply_gradients(self, grads_and_vars: Pairs, global_step: Any = None) -> None:
        optimizer = self.optimizer
        pairs = [(gradient, variable) for gradient, variable in grads_and_vars if gradient is not None]
        if not pairs:
            raise ValueError("No variable has a gradient.")
        shared_state = optimizer.shared_state()
        states = [optimizer.state_of(variable) for _, variable in pairs]
        dense = [tf.ensure_shape(g, v.shape) for g, v in pairs if not isinstance(g, tf.IndexedSlices)]
        rows = [sparse.Rows(g, v) if isinstance(g, tf.IndexedSlices) else None for g, v in pairs]

        def apply(received: updates.Received) -> None:
            totals = iter(received.totals)
            divisor = received.workers if self.reduce == "MEAN" else 1
            settings = {name: _as_tensor(value) for name, value in (optimizer.settings | shared_state).items()}
            for (_, variable), state, its_rows in zip(pairs, states, rows, strict=True):
                if its_rows:
                    gradient = its_rows.combined(received.messages, sums=self.reduce == "SUM")
                else:
                    gradient = next(totals) / tf.cast(divisor, variable.dtype)
                optimizer.update(variable, gradient, state, settings)
            optimizer.advance(shared_state)
            if global_step is not None:
                global_step.assign_add(1)

        name = f"{optimizer.number}:" + ",".join(variable.name for _, variable in pairs)
        _require_same_rate(f"{name} rate", optimizer.settings["lr"])
        self.schedule(name, dense, apply, [part for each in rows if each for part in each.message])
        if self.variable_averages:
            self.variable_averages.apply(self.variables_to_average, after_update=True, by_each_worker=False)

    def schedule(self, name: str, gradients: list[tf.Tensor], apply: updates.Apply, message: Sequence[Any]) -> None:
        updates.schedule(name, gradients, apply, message)


def _require_same_rate(name: str, rate: Any) -> None:
    """Each worker applies the update to its own copy of the weights, and the copies must not drift apart."""
    mine = tf.reshape(tf.cast(rate, tf.float32), [])

    def compare(received: updates.Received) -> None:
        mean = received.totals[0] / tf.cast(received.workers, tf.float32)
        tf.Assert(tf.abs(mean - mine) <= 1e-5 * tf.abs(mean), ["The workers have different learning rates."])

    updates.schedule(name, [mine], compare)


def _as_tensor(value: Any) -> tf.Tensor:
    return tf.convert_to_tensor(value, dtype_hint=tf.float64)


class Momentum(Optimizer):
    kernel = "Momentum"

    def __init__(self, learning_rate: Any, momentum: Any, name: str = "Momentum", use_nesterov: bool = False) -> None:
        super().__init__(name, {"lr": learning_rate, "momentum": momentum}, {"accum": 0}, use_nesterov=use_nesterov)
