"""Changes to shared variables. They wait for the end of the step.

An asynchronous step makes them itself. A synchronous one returns what they need, and its round makes them.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from . import traces, tracing, cluster, coordinator, rounds, threads

Optimize = Callable[[list[Any], dict[str, Any]], object]  # takes the combined gradients and the optimizer's settings


@dataclass
class _Update:
    """`apply` is traced apart from the step, so it takes the step's tensors as `values`."""

    name: str
    values: Any
    apply: Callable[..., object]
    is_joint: bool = False  # made once for all the workers
    gradients: Any = None  # a rounds.Gradients, whose combination `apply` takes before the values


def optimize_alone(name: str, pairs: list[Any], settings: dict[str, Any], apply: Optimize) -> None:
    """When the step ends, applies this worker's gradients, whatever the others are doing."""
    values = [gradient for gradient, _ in pairs], settings
    tracing.collect("pending", _Update(name, values, lambda given: apply(*given)))


def optimize_together(
    name: str, pairs: list[Any], settings: dict[str, Any], apply: Optimize, sums: bool, count: int | None
) -> None:
    """Combines `count` gradients, by default one from each worker, and calls `apply` with the first one's settings."""
    scalars = {key: tf.reshape(value, []) for key, value in settings.items()}
    gradients = rounds.Gradients(pairs, sums, count or cluster.num_workers)
    tracing.collect("pending", _Update(name, scalars, apply, is_joint=True, gradients=gradients))


class Step:
    """Has a worker run `compute`, which returns its values and the updates that it scheduled, and applies those."""

    def __init__(self, compute: Callable[..., tuple[Any, list[_Update]]]) -> None:
        self.compute = compute
        self.round: Any = None
        self.layouts: dict[Any, Any] = {}  # of the values, which may include None, and None cannot be fetched
        self.function = tf.function(self._on_worker, autograph=False, reduce_retracing=True)
        self.trace = traces.remembered(self._trace)

    def _on_worker(self, step_inputs: Any, step_batches: Any, wanted: Any) -> Any:
        if cluster.seed is not None:
            tf.random.set_seed(cluster.seed)  # of this function alone
        self.layouts[wanted], pending = self.compute(step_inputs, step_batches, wanted)
        tensors = [each for each in tf.nest.flatten(self.layouts[wanted]) if each is not None]
        if joint := next((update.gradients for update in pending if update.gradients), None):
            self.round = self.round or joint.part_in_round(cluster.task_index, pending)
            return tensors, self.round.message(pending)
        for update in pending:
            update.apply(update.values)
        return tensors, ()

    def _trace(self, inputs: Any, batches: Any, wanted: Any) -> Any:
        with coordinator.strategy.scope():  # as `schedule` would
            return self.function.get_concrete_function(inputs, batches, wanted)

    def __call__(self, inputs: Any, batches: Any, wanted: Any) -> Any:
        if not threads.visits("ready", cluster.task_index):
            threads.reach("ready", cluster.task_index)
        run = functools.partial(coordinator.run, self.trace(inputs, batches, wanted), inputs, batches, wanted)
        values = iter(self.round.take_part(run) if self.round else run()[0])
        return tf.nest.map_structure(lambda each: each if each is None else next(values), self.layouts[wanted])


def prepare(pending: list[_Update]) -> None:
    """Called after a pass through the model that scheduled every update."""
    if any(update.gradients for update in pending) != cluster.is_synchronous:
        converted, asked = ("synchronous", "asynchronous")[:: 1 if cluster.is_synchronous else -1]
        raise ValueError(
            f"This script trains {converted}ly, and these arguments ask for {asked} training. "
            "Convert the original script again with these arguments."
        )
    threads.reach("built", cluster.task_index)


def copy_from_chief() -> None:
    """Waits until the chief has restored the variables. There is nothing to copy: all use the same ones."""
    threads.reach("ready", cluster.task_index)
    if cluster.task_index == 0:
        threads.reach("built", 0)
        threads.wait_for(threads.workers, "ready", timeout=threads.HEAD_START)
    threads.wait_for([0], "ready")


def leave() -> None:
    """Lets the others go on without this worker. Synchronous workers end their loops together."""
    if cluster.is_synchronous:
        threads.reach("end", cluster.task_index)
        threads.wait_for(threads.workers, "end", times=threads.visits("end", cluster.task_index))
