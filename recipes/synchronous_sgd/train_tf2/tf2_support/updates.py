"""Changes to shared variables. They wait for the end of the step, and travel in a single all-reduce."""

import atexit
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from . import cluster, neighbours, sparse, traces, tracing, weights


class Received(NamedTuple):
    totals: list[tf.Tensor]  # of the update's shares
    workers: tf.Tensor  # how many are still training
    messages: Any  # of every worker and every update, end to end


Apply = Callable[[Received], object]
Optimize = Callable[[list[Any], dict[str, Any]], object]  # takes the combined gradients and the optimizer's settings

_NO_MESSAGE = (0, 0, 0)  # a header of no rows: gathering an empty tensor crashes TensorFlow


@dataclass
class _Update:
    name: str
    shares: list[tf.Tensor]
    apply: Apply
    message: Sequence[Any]

    @property
    def is_sent(self) -> bool:
        return bool(self.shares or self.message)


class _Exchange:
    """One buffer with room for every update of the model, so that any step fits the same all-reduce.

    It starts with the number of workers that are still training, and each update's part with the
    number of workers that sent it. Messages have no fixed size, and travel beside it.
    """

    def __init__(self, updates: Sequence[_Update]) -> None:
        self.shapes = {update.name: [share.shape for share in update.shares] for update in updates}
        self.sizes = [1] + [size for shapes in self.shapes.values() for size in _sizes(shapes)]
        is_double = any(share.dtype == tf.float64 for update in updates for share in update.shares)
        self.dtype = tf.float64 if is_double else tf.float32
        has_messages = any(update.message for update in updates)
        self.neighbours = neighbours.find()
        self.send = cluster.collective(
            self.neighbours.send
            if self.neighbours
            else lambda dense, message: (cluster.total(dense), cluster.joined(message) if has_messages else message),
            tf.TensorSpec([sum(self.sizes)], self.dtype),
            tf.TensorSpec([None], tf.int64),
        )
        self.variables = [v for v in weights.shared.values() if v.dtype.is_floating or v.dtype.is_integer]
        self.variable_sizes = [v.shape.num_elements() for v in self.variables]
        self.send_variables = cluster.collective(cluster.total, tf.TensorSpec([sum(self.variable_sizes)], tf.float64))
        self.has_started = self.has_left = False

    def add_up(self, updates: Sequence[_Update]) -> dict[str, Received]:
        sent = {update.name: update.shares for update in updates}
        dense: list[Any] = [1]
        for name, shapes in self.shapes.items():
            dense += [1, *sent[name]] if name in sent else [tf.zeros([sum(_sizes(shapes))])]
        message = [_NO_MESSAGE, *(each for update in updates for each in update.message)]
        summed, messages = self.send(_flat(dense, self.dtype), _flat(message, tf.int64))
        parts = iter(tf.split(summed, self.sizes))
        workers = next(parts)[0]
        received, agreed = {}, []
        for name, shapes in self.shapes.items():
            agreed.append(next(parts)[0] == (workers if name in sent else 0))
            received[name] = Received([tf.reshape(next(parts), shape) for shape in shapes], workers, messages)
        tf.Assert(tf.reduce_all(agreed), ["The workers ran different updates in the same step."])
        return received

    def send_nothing(self) -> bool:
        """Tells whether any other worker is still training."""
        summed, _ = self.call(self.send, tf.zeros([sum(self.sizes)], self.dtype), _flat([_NO_MESSAGE], tf.int64))
        return bool(summed[0] > 0)

    def call(self, function: Callable[..., Any], *inputs: Any) -> Any:
        for extend in extensions:
            function = extend(function, function is not self.send)
        return self.neighbours.call(function, *inputs) if self.neighbours else function(*inputs)

    def copy_from_chief(self) -> None:
        if cluster.num_workers > 1:
            mine = _flat(self.variables, tf.float64)  # doubles hold every count and every weight exactly
            chiefs = self.send_variables(mine if cluster.task_index == 0 else tf.zeros_like(mine))
            for v, values in zip(self.variables, tf.split(chiefs, self.variable_sizes), strict=True):
                v.assign(tf.reshape(tf.cast(values, v.dtype), v.shape))


def _sizes(shapes: Sequence[tf.TensorShape]) -> list[int]:
    return [1, *(shape.num_elements() for shape in shapes)]


def _flat(tensors: Sequence[Any], dtype: tf.DType) -> tf.Tensor:
    return tf.concat([tf.zeros([0], dtype), *(tf.reshape(tf.cast(each, dtype), [-1]) for each in tensors)], 0)


_exchange: _Exchange | None = None
# Each is given the function that is about to all-reduce, and whether this worker still trains. It returns what to call.
extensions: list[Callable[[Any, bool], Any]] = []


def _schedule(name: str, shares: list[tf.Tensor], apply: Apply, message: Sequence[Any] = ()) -> None:
    """When the step ends, sums each share over the workers, gathers their messages, and calls `apply`."""
    tracing.collect("pending", _Update(tracing.unique_name(name, "update"), shares, apply, message))


def latest_count(counter: tf.Variable) -> int:
    """Its value when this worker's last step ended."""
    return int(counter.numpy())


def optimize_alone(name: str, pairs: list[Any], settings: dict[str, Any], apply: Optimize) -> None:
    if cluster.num_workers > 1:
        raise ValueError(
            "This script trains synchronously, and these arguments ask for asynchronous training. "
            "Convert the original script again with these arguments."
        )
    optimize_together(name, pairs, settings, apply)


def optimize_together(
    name: str,
    pairs: list[Any],
    settings: dict[str, Any],
    apply: Optimize,
    sums: bool = False,
    count: int | None = None,
    schedule: Callable[..., None] = _schedule,
) -> None:
    """When the step ends, combines one gradient from each worker, and calls `apply`."""
    if cluster.num_workers > 1 and count not in (None, cluster.num_workers):
        raise ValueError(
            f"Each update takes one gradient from each of the {cluster.num_workers} workers, "
            f"so it cannot aggregate {count}."
        )
    dense = [tf.ensure_shape(g, v.shape) for g, v in pairs if not isinstance(g, tf.IndexedSlices)]
    rows = [sparse.Rows(g, v) if isinstance(g, tf.IndexedSlices) else None for g, v in pairs]

    def combine(received: Received) -> None:
        totals = (total if sums else total / tf.cast(received.workers, total.dtype) for total in received.totals)
        apply([each.combined(received.messages, sums) if each else next(totals) for each in rows], settings)

    _require_same_rate(f"{name} rate", settings["lr"])
    schedule(name, dense, combine, [part for each in rows if each for part in each.message])


def _require_same_rate(name: str, rate: Any) -> None:
    """Each worker applies the update to its own copy of the weights, and the copies must not drift apart."""
    mine = tf.reshape(tf.cast(rate, tf.float32), [])

    def compare(received: Received) -> None:
        mean = received.totals[0] / tf.cast(received.workers, tf.float32)
        tf.Assert(tf.abs(mean - mine) <= 1e-5 * tf.abs(mean), ["The workers have different learning rates."])

    _schedule(name, [mine], compare)


class Step:
    """Runs `compute`, which returns its values and the updates that it scheduled, and then applies those."""

    def __init__(self, compute: Callable[..., tuple[Any, list[_Update]]]) -> None:
        self.compute, self.is_collective = compute, False
        # Parameters name operations, so this one must not be what a model may call a scope.
        function = tf.function(
            lambda *step_inputs: cluster.strategy.run(lambda: self._in_replica(*step_inputs)),
            autograph=False,
            reduce_retracing=True,
        )
        self.trace = traces.remembered(function.get_concrete_function)

    def _in_replica(self, *inputs: Any) -> Any:
        values, pending = self.compute(*inputs)
        sent = [update for update in pending if update.is_sent]
        received = _exchange.add_up(sent) if _exchange and sent else {}
        workers = next((each.workers for each in received.values()), tf.constant(cluster.num_workers))
        for update in pending:
            totals, _, messages = received[update.name] if update.is_sent else ([], None, None)
            totals = [tf.cast(total, share.dtype) for total, share in zip(totals, update.shares, strict=True)]
            update.apply(Received(totals, workers, messages))
        self.is_collective = bool(sent)
        return values

    def __call__(self, *inputs: Any) -> Any:
        function = self.trace(*inputs)
        if not (self.is_collective and _exchange):
            return function(*inputs)
        join()
        return _exchange.call(function, *inputs)


def prepare(pending: list[_Update]) -> None:
    """Lays out the all-reduce, after a pass through the model that scheduled every update."""
    global _exchange
    _exchange = _Exchange([update for update in pending if update.is_sent])
    atexit.register(_leave_unless_crashed)


def _leave_unless_crashed() -> None:
    """After a crash the others must see this worker fail, not finish."""
    if not hasattr(sys, "last_value"):
        leave()
    elif _exchange and _exchange.neighbours:
        _exchange.neighbours.hang_up()


def copy_from_chief() -> None:
    if _exchange:
        _exchange.copy_from_chief()


def join() -> None:
    """Before the first update, gives every worker what the chief has restored or assigned."""
    if _exchange:
        _exchange.has_left = False
        if not _exchange.has_started:
            _exchange.has_started = True
            _exchange.copy_from_chief()


def leave() -> None:
    """Sends zeros until every worker has finished, because an all-reduce needs them all."""
    if _exchange and not _exchange.has_left:
        join()
        while _exchange.send_nothing():
            pass
        _exchange.has_left = True
