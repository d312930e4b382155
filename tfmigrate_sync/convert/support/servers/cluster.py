"""The place of this copy of the script among the workers. All the copies run on the chief."""

import signal
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import tensorflow as tf

from . import coordinator, threads, watchers

hosts = coordinator.hosts
num_workers = len(hosts)
task_index = threads.index()
is_synchronous = False
seed: int | None = None


def start(strategy: Callable[[Any], tf.distribute.Strategy], workers: int, ps: int, synchronous: bool = False) -> None:
    """Joins the cluster of TF_CONFIG. Without that, starts one of this many workers and parameter servers.

    The chief then runs the calling script once for each worker, and only those runs get past this call.
    """
    global num_workers, is_synchronous
    is_synchronous = synchronous
    if coordinator.strategy is None:
        coordinator.connect(strategy, workers, ps)
        num_workers = len(hosts)
        threads.run_script(sys._getframe(1), num_workers, coordinator.explain)


def set_seed(value: int | None) -> None:
    """Seeds this worker's steps. The chief's seed also decides the initial values."""
    global seed
    seed = value
    if task_index == 0:
        tf.random.set_seed(value)


def handle_signal(number: int, handler: Any) -> Any:
    """Only the main thread, which is the chief's, may set a handler."""
    return signal.signal(number, handler) if task_index == 0 else signal.getsignal(number)


def shared_variable(name: str, value: Callable[[], tf.Tensor], trainable: bool, beside: Any) -> tf.Variable:
    """The one variable of this name, on the next parameter server or on that of `beside`. The chief's value counts."""
    threads.wait_for([0] if task_index else [], "built")
    initial_value = value()  # every worker draws it, as it did, so that its later random numbers are the same
    strategy = coordinator.strategy
    with threads.changed:
        if name not in coordinator.variables:
            with strategy.scope(), nullcontext() if beside is None else strategy.extended.colocate_vars_with(beside):
                coordinator.variables[name] = tf.Variable(initial_value, name=name, trainable=trainable)
            if is_synchronous and initial_value.shape.rank == 0:
                watchers.note_reads(coordinator.variables[name])
        return coordinator.variables[name]


class _RemoteIterator:
    """Runs a pipeline on this worker's own task, where its files are, or here once that task is lost."""

    def __init__(self, dataset: tf.data.Dataset, graph: tf.Tensor) -> None:
        self.dataset, self.graph, self.count = dataset, graph, 0
        self.iterator: Any = None

    def get_next(self) -> Any:
        try:
            if self.iterator is None:
                with tf.device(f"/job:worker/task:{task_index}/device:CPU:0"):
                    copy = tf.raw_ops.DatasetFromGraph(graph_def=self.graph)
                    self.iterator = iter(tf.data.experimental.from_variant(copy, self.dataset.element_spec))
            element = self.iterator.get_next()
            with tf.device("/job:chief"):  # workers cannot reach each other, and any of them may run the step
                tensors = tf.identity_n(tf.nest.flatten(element, expand_composites=True))
            element = tf.nest.pack_sequence_as(element, tensors, expand_composites=True)
        except tf.errors.OutOfRangeError:
            raise
        except tf.errors.OpError:  # a lost task shows in several ways, and a fault of the pipeline shows again here
            self.iterator = iter(self.dataset.skip(self.count))
            element = self.iterator.get_next()
        self.count += 1
        return element


def iterate(dataset: tf.data.Dataset) -> Any:
    """A pipeline that calls Python has to stay in this process."""
    graph = tf.raw_ops.DatasetToGraphV2(
        input_dataset=tf.data.experimental.to_variant(dataset), external_state_policy=1, strip_device_assignment=True
    )
    return iter(dataset) if b"PyFunc" in graph.numpy() else _RemoteIterator(dataset, graph)
