"""Moving averages that all the workers share. Each worker moves them once in a step, in worker order."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from . import branches, tracing, updates, weights


def move_towards(average: tf.Variable, value: tf.Tensor, decay: Any, when: Any = True) -> None:
    """Moves `average` towards each worker's own `value` when the step ends."""
    rate = branches.taken(average.dtype) * tf.cast(when, average.dtype) * tf.cast(1.0 - decay, average.dtype)

    def apply(theirs: tf.Tensor, their_rate: tf.Tensor) -> None:
        average.assign_sub((average - theirs) * their_rate)

    updates.schedule_in_worker_order(average.name, tf.ensure_shape(value, average.shape), rate, apply)


class ExponentialMovingAverage:
    """With `local`, only this worker keeps and moves the averages."""

    def __init__(
        self, decay: Any, num_updates: Any = None, name: str = "ExponentialMovingAverage", local: bool = False
    ) -> None:
        self.decay, self.num_updates, self.name, self.local = decay, num_updates, name, local
        self.averages: dict[Any, tf.Variable] = {}

    def apply(
        self,
        var_list: Sequence[Any] | None = None,
        update: bool = True,
        after_update: bool = False,
        by_each_worker: bool = True,
    ) -> None:
        """Averages the values that variables have before this step's update, or with `after_update`, after it."""
        for value in weights.trainable_variables() if var_list is None else var_list:
            average = self._make(value)
            if update and (self.local or isinstance(value, tf.Variable)):
                self._move_alike(average, value, after_update, by_each_worker)
            elif update:
                move_towards(average, value, self._decay())

    def _decay(self) -> Any:
        if self.num_updates is None:
            return self.decay
        count = tf.cast(self.num_updates, tf.float32)
        return tf.minimum(self.decay, (1 + count) / (10 + count))

    def _make(self, value: Any) -> tf.Variable:
        if isinstance(value, tf.Variable):
            tracing.collect("moving_average_variables", value)
            average = weights.named(
                weights.current_scope().below(self.average_name(value)), value.read_value, local=self.local
            )
        else:
            name = weights.current_scope().below(f"{tracing.unique_name(value.op.name, 'average')}/{self.name}")
            # A tensor's name may differ between passes, so the first pass's variable is kept.
            average = tracing.once(lambda: weights.named(name, tf.zeros(value.shape, value.dtype), local=self.local))
        self.averages[value.ref()] = average
        return average

    def _move_alike(self, average: tf.Variable, value: Any, after_update: bool, by_each_worker: bool) -> None:
        """Every worker holds the same value, so their moves add up to one."""
        before = [tf.ensure_shape(value, average.shape), tf.reshape(tf.cast(self._decay(), average.dtype), [])]

        def apply(values: list[tf.Tensor], workers: Any) -> None:
            target, decay = (value, tf.cast(self._decay(), average.dtype)) if after_update else values
            moves = tf.cast(1 if self.local else workers, average.dtype)
            average.assign_sub((average - target) * (1 - decay**moves))

        updates.schedule_alike(average.name, [] if after_update else before, apply, once=not by_each_worker)

    def average(self, var: Any) -> tf.Variable | None:
        if var.ref() in self.averages or not isinstance(var, tf.Variable):
            return self.averages.get(var.ref())
        return weights.by_name.get(self.average_name(var))  # an optimizer keeps it, and this pass does not train

    def average_name(self, var: tf.Variable) -> str:
        return f"{weights.name_of(var)}/{self.name}"

    def variables_to_restore(self, moving_avg_variables: Sequence[tf.Variable] | None = None) -> dict[str, tf.Variable]:
        """For a Saver that loads each average into the variable that it is the average of."""
        averaged = (
            [*weights.trainable_variables(), *weights.averaged_variables()]
            if moving_avg_variables is None
            else moving_avg_variables
        )
        found = {self.average_name(variable): variable for variable in averaged}
        taken = {*found, *map(weights.name_of, averaged)}
        return found | {weights.name_of(v): v for v in weights.all_variables() if weights.name_of(v) not in taken}
