"""What TensorFlow 2.0 to 2.10 accepted from distributed scripts, and later releases refuse or silently ignore."""

import functools
from types import ModuleType
from typing import Any

import tensorflow as tf
from tensorflow.python.distribute import distribute_lib, multi_worker_util
from tensorflow.python.eager import context

from tfmigrate_compat.imports import when_imported
from tfmigrate_compat.task import Task


def install() -> None:
    policies = tf.data.experimental.AutoShardPolicy
    tf.data.experimental.DistributeOptions.auto_shard = property(
        lambda options: options.auto_shard_policy != policies.OFF,
        lambda options, on: setattr(options, "auto_shard_policy", policies.AUTO if on else policies.OFF),
    )
    distribute_lib.StrategyBase.experimental_run_v2 = lambda strategy, *args, **kwargs: strategy.run(*args, **kwargs)


def install_for_keras(task: Task) -> None:
    when_imported("tf_keras", _patch_keras)
    if "ps" not in task.cluster and task.job in ("chief", "worker"):
        _allow_late_strategy(task)


def _allow_late_strategy(task: Task) -> None:
    """MultiWorkerMirroredStrategy must set this up before the first operation, and scripts often load data first."""
    cluster = tf.train.ClusterSpec({job: list(addresses) for job, addresses in task.cluster.items()})
    context.context().configure_collective_ops(
        collective_leader=multi_worker_util.collective_leader(cluster, task.job, task.index),
        device_filters=(f"/job:{task.job}/task:{task.index}",),
    )


def _patch_keras(keras: ModuleType) -> None:
    def new_optimizer(cls: type, *args: Any, **kwargs: Any) -> Any:
        # Since 2.11 `decay` is refused, and `lr` is ignored: the script would train at the default rate.
        if kwargs.keys() & {"lr", "decay"} and cls is getattr(keras.optimizers, cls.__name__, None):
            return getattr(keras.optimizers.legacy, cls.__name__)(*args, **kwargs)
        return object.__new__(cls)

    keras.optimizers.Optimizer.__new__ = staticmethod(new_optimizer)

    validate = keras.Model._validate_compile

    @functools.wraps(validate)
    def validate_compile(model: Any, optimizer: Any, metrics: Any, **kwargs: Any) -> None:
        # 2.0 took any other keyword and did nothing with it.
        checked = {name: kwargs[name] for name in ("distribute", "target_tensors") if name in kwargs}
        validate(model, optimizer, metrics, **checked)

    keras.Model._validate_compile = validate_compile
