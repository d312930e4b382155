"""The place of this copy of the script among the workers. All the copies run on the chief."""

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
