"""Changes to shared variables. They wait for the end of the step.

An asynchronous step makes them itself. A synchronous one returns what they need, and its round makes them.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from . import traces, tracing, cluster, coordinator, parcels, rounds, threads, watchers

Optimize = Callable[[list[Any], dict[str, Any]], object]  # takes the combined gradients and the optimizer's settings

_counters: dict[str, tf.Variable] = {}  # that each step brings back, since reading one costs as much as a small step
_counts: dict[str, int] = {}  # as this worker's last step left them


@dataclass
class _Update:
    """`apply` is traced apart from the step, so it takes the step's tensors as `values`."""

    name: str
    values: Any
    apply: Callable[..., object]
    is_joint: bool = False  # made once for all the workers
    gradients: Any = None  # a rounds.Gradients, whose combination `apply` takes before the values
    variables: Sequence[tf.Variable] = ()  # those that the gradients are for


def optimize_alone(name: str, pairs: list[Any], settings: dict[str, Any], apply: Optimize) -> None:
    """When the step ends, applies this worker's gradients, whatever the others are doing."""
    gradients, variables = map(list, zip(*pairs, strict=True))
    tracing.collect("pending", _Update(name, (gradients, settings), lambda given: apply(*given), variables=variables))


def optimize_together(
    name: str, pairs: list[Any], settings: dict[str, Any], apply: Optimize, sums: bool, count: int | None
) -> None:
    """Combines `count` gradients, by default one from each worker, and calls `apply` with the first one's settings."""
    scalars = {key: tf.reshape(value, []) for key, value in settings.items()}
    gradients = rounds.Gradients(pairs, sums, count or cluster.num_workers)
    tracing.collect(
        "pending", _Update(name, scalars, lambda given: apply(*given), True, gradients, gradients.variables)
    )


def latest_count(counter: tf.Variable) -> int:
    """Its value when this worker's last step ended."""
    _counters[counter.name] = counter
    with threads.changed if cluster.is_synchronous else nullcontext():  # one read serves a whole round
        if counter.name not in _counts:
            _counts[counter.name] = int(counter.numpy())
        return _counts[counter.name]


class _Trace:
    """A step for inputs of these specs. The worker that runs it takes them from here, and leaves its values here."""

    def __init__(self, step: Any, specs: Any, wanted: Any) -> None:
        self.step, self.specs, self.wanted = step, specs, wanted
        self.inputs: list[tf.Tensor] = []
        self.arrays: list[Any] = []
        self.in_use = threading.Lock()
        with coordinator.strategy.scope():  # as `schedule` would
            self.function = tf.function(self._on_worker, autograph=False).get_concrete_function()

    def _on_worker(self) -> None:
        if cluster.seed is not None:
            tf.random.set_seed(cluster.seed)  # of this function alone
        tensors = parcels.from_chief(lambda: self.inputs, tf.nest.flatten(self.specs, expand_composites=True))
        inputs, batches = tf.nest.pack_sequence_as(self.specs, tensors, expand_composites=True)
        values, pending = self.step.compute(inputs, batches, self.wanted)
        message = ()
        if joint := next((update.gradients for update in pending if update.gradients), None):
            self.step.round = self.step.round or joint.part_in_round(cluster.task_index, pending)
            message, pending = self.step.round.message(pending), []
        self.only_looks = not (tensors or pending) and watchers.only_look(values)
        values, message, given = parcels.read_together([values, message, [update.values for update in pending]])
        parcels.apply(pending, given)
        self.layout = values, message, {} if message else {name: _as_text(each) for name, each in _counters.items()}
        parcels.to_chief(self._take, [each for each in tf.nest.flatten(self.layout) if each is not None])

    def _take(self, *arrays: Any) -> None:
        self.arrays = [each[()] if isinstance(each, np.ndarray) else each for each in arrays]

    def run(self, inputs: Any, batches: Any) -> Any:
        """Returns the step's values, its message for the round, and the counts."""
        with self.in_use:
            self.inputs = tf.nest.flatten([inputs, batches], expand_composites=True)
            coordinator.run(self.function)
            arrays, self.inputs, self.arrays = iter(self.arrays), [], []
        return tf.nest.map_structure(lambda each: each if each is None else next(arrays), self.layout)


def _spec_of(value: Any) -> tf.TypeSpec:
    if isinstance(value, tf.SparseTensor):  # its size may change while those of its parts do not
        return tf.SparseTensorSpec([None] * value.shape.rank, value.dtype)
    return tf.type_spec_from_value(value)


def _as_text(counter: tf.Variable) -> tf.Tensor:
    """Text cannot be taken for one of the script's own results."""
    with tf.device(counter.device):
        return tf.strings.as_string(tf.cast(counter, tf.int64))


class Step:
    """Has a worker run `compute`, which returns its values and the updates that it scheduled, and applies those."""

    def __init__(self, compute: Callable[..., tuple[Any, list[_Update]]]) -> None:
        self.compute = compute
        self.round: Any = None
        self.latest: dict[Any, _Trace] = {}
        self.trace = traces.remembered(self._trace)

    def _trace(self, inputs: Any, batches: Any, wanted: Any) -> _Trace:
        """As with `reduce_retracing`, a size that has changed once is left open."""
        specs = tf.nest.map_structure(_spec_of, [inputs, batches])
        kind = wanted, *sorted(inputs), len(batches)
        if last := self.latest.get(kind):
            specs = tf.nest.map_structure(lambda a, b: a.most_specific_common_supertype([b]) or a, specs, last.specs)
        if not last or specs != last.specs:
            self.latest[kind] = _Trace(self, specs, wanted)
        return self.latest[kind]

    def __call__(self, inputs: Any, batches: Any, wanted: Any) -> Any:
        global _counts
        if not threads.visits("ready", cluster.task_index):
            threads.reach("ready", cluster.task_index)
        trace = self.trace(inputs, batches, wanted)
        if self.round:
            _counts = rounds.counts
            return self.round.take_part(lambda: trace.run(inputs, batches)[:2])
        watchers.note_look(trace) if trace.only_looks else watchers.note_other_work()
        values, _, counts = trace.run(inputs, batches)
        _counts = {name: int(text) for name, text in counts.items()}
        return values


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
        times = threads.visits("end", cluster.task_index)
        threads.wait_for(threads.workers, "end", times=times, excused=watchers.watching)
