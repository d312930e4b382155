"""This worker's place in the cluster that TF_CONFIG describes. Without TF_CONFIG it is the only worker."""

import json
import os
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import cores

_config = json.loads(os.environ.get("TF_CONFIG") or "{}")
_jobs = _config.get("cluster", {})
_task = _config.get("task", {})
_chiefs = _jobs.get("chief", [])

hosts: list[str] = _chiefs + _jobs.get("worker", []) or ["localhost"]
num_workers = len(hosts)
task_index = int(_task.get("index", 0)) + (len(_chiefs) if _task.get("type") == "worker" else 0)

# One replica for each worker: a second GPU would compute the same batch again.
_gpus = tf.config.list_physical_devices("GPU")
if _gpus:
    _gpu = _gpus[task_index % len(_gpus)]
    tf.config.set_visible_devices(_gpu, "GPU")
    tf.config.experimental.set_memory_growth(_gpu, True)

cores.share(hosts, hosts[task_index])

strategy = tf.distribute.get_strategy()


def use(chosen: tf.distribute.Strategy) -> None:
    """Makes variables and steps run under this strategy."""
    global strategy
    strategy = chosen


def shared_variable(name: str, value: Callable[[], tf.Tensor], trainable: bool, beside: Any) -> tf.Variable:
    """Every worker has a copy, so it is beside any other."""
    initial_value = value()
    with strategy.scope():
        return tf.Variable(initial_value, name=name, trainable=trainable)


def total(tensor: tf.Tensor) -> tf.Tensor:
    return tf.distribute.get_replica_context().all_reduce("SUM", tf.identity(tensor))


def joined(vector: tf.Tensor) -> tf.Tensor:
    """Every worker's vector, in worker order. Their lengths may differ."""
    return tf.distribute.get_replica_context().all_gather(tf.identity(vector), axis=0)


def collective(function: Callable[..., Any], *specs: tf.TensorSpec) -> Callable[..., Any]:
    """Traces a function that uses `total` or `joined`.

    Collectives find their peers by the order in which they were traced. Tracing them here, once,
    lets each worker trace its other functions whenever it likes.
    """
    return tf.function(lambda *tensors: strategy.run(function, tensors), autograph=False).get_concrete_function(*specs)
