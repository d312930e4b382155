"""What TensorFlow 2.0 to 2.10 accepted from distributed scripts, and later releases refuse or silently ignore."""

import functools
from types import ModuleType
from typing import Any

import tensorflow as tf
from tensorflow.python.distribute import distribute_lib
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
    for patch in _honour_old_optimizer_keywords, _ignore_unknown_compile_keywords, _count_metrics_once:
        when_imported("tf_keras", patch)
    if "ps" not in task.cluster and task.job in ("chief", "worker"):
        _allow_late_strategy()


def _allow_late_strategy() -> None:
    """MultiWorkerMirroredStrategy must be made before the first operation, and scripts often load their data first.

    So the first operation makes one. The script's own then finds the cluster already joined.
    """
    initialize = context.Context.ensure_initialized

    def ensure_initialized(eager: Any) -> None:
        context.Context.ensure_initialized = initialize
        if eager._collective_leader is None and not eager._initialized:
            tf.distribute.MultiWorkerMirroredStrategy()
            # Joining again would replace the devices on which the script's tensors lie.
            context.Context.enable_collective_ops = lambda eager, server_def: None
        initialize(eager)

    context.Context.ensure_initialized = ensure_initialized


def _honour_old_optimizer_keywords(keras: ModuleType) -> None:
    def new_optimizer(cls: type, *args: Any, **kwargs: Any) -> Any:
        # Since 2.11 `decay` is refused, and `lr` is ignored: the script would train at the default rate.
        if kwargs.keys() & {"lr", "decay"} and cls is getattr(keras.optimizers, cls.__name__, None):
            return getattr(keras.optimizers.legacy, cls.__name__)(*args, **kwargs)
        return object.__new__(cls)

    keras.optimizers.Optimizer.__new__ = staticmethod(new_optimizer)


def _ignore_unknown_compile_keywords(keras: ModuleType) -> None:
    validate = keras.Model._validate_compile

    @functools.wraps(validate)
    def validate_compile(model: Any, optimizer: Any, metrics: Any, **kwargs: Any) -> None:
        # 2.0 took any other keyword and did nothing with it.
        checked = {name: kwargs[name] for name in ("distribute", "target_tensors") if name in kwargs}
        validate(model, optimizer, metrics, **checked)

    keras.Model._validate_compile = validate_compile


def _count_metrics_once(keras: ModuleType) -> None:
    """Keras 2 now adds up the workers' logs, though its own steps return metrics that already cover every worker.

    During an epoch, three workers would show three times the loss, and an accuracy of up to 3.
    """
    stock = keras.Model.distribute_reduction_method

    def reduction(model: Any) -> str:
        custom = any(
            getattr(type(model), step) is not getattr(keras.Model, step) for step in ("train_step", "test_step")
        )
        return "first" if stock.fget(model) == "auto" and not custom else stock.fget(model)

    keras.Model.distribute_reduction_method = stock.getter(reduction)
