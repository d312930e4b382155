"""Ends training after a number of steps.

A step is an outermost call of a `tf.function`, `strategy.run` or `coordinator.schedule` that computes a gradient.
`fit` returns at the limit, so the rest of the script runs. Any step beyond it ends the task, with success.
"""

import functools
import threading
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

import tensorflow as tf
from tensorflow.python.distribute import distribute_lib
from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function

from tfmigrate_compat.imports import when_imported


def install(max_steps: int) -> None:
    limit = _Limit(max_steps)
    tf.GradientTape.gradient = limit.noting_gradients(tf.GradientTape.gradient)
    Function.__call__ = limit.counting(Function.__call__, step_argument=0)
    distribute_lib.StrategyBase.run = limit.counting(distribute_lib.StrategyBase.run, step_argument=1)
    coordinator = tf.distribute.coordinator.ClusterCoordinator
    coordinator.schedule = limit.counting(coordinator.schedule, step_argument=1)
    when_imported("tf_keras", limit.stop_fit)


class _Limit:
    def __init__(self, max_steps: int) -> None:
        self._steps_left = max_steps
        self._gradients = 0  # computed or traced so far, on any thread: replicas have threads of their own
        self._trainers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._thread = threading.local()

    def noting_gradients(self, gradient: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(gradient)
        def noted(*args: Any, **kwargs: Any) -> Any:
            self._gradients += 1
            return gradient(*args, **kwargs)

        return noted

    def counting(self, call: Callable[..., Any], step_argument: int) -> Callable[..., Any]:
        @tf.autograph.experimental.do_not_convert
        @functools.wraps(call)
        def counted(*args: Any, **kwargs: Any) -> Any:
            step = args[step_argument] if len(args) > step_argument else kwargs["fn"]
            # A bound method or a lambda is a new object at every call, but its code is not.
            step = getattr(step, "__code__", step) if not isinstance(step, Function) else step
            was_inside = getattr(self._thread, "inside", False)
            outermost = not was_inside and tf.executing_eagerly() and _outside_replicas()
            if outermost and self._steps_left <= 0 and step in self._trainers:
                if isinstance(args[0], tf.distribute.coordinator.ClusterCoordinator):
                    args[0].join()
                raise SystemExit(0)
            gradients_before, self._thread.inside = self._gradients, True
            try:
                result = call(*args, **kwargs)
            finally:
                self._thread.inside = was_inside
            if self._gradients > gradients_before:
                self._trainers.add(step)
            if step in self._trainers:
                if outermost:
                    self._steps_left -= 1
                else:
                    self._gradients += 1  # it was traced earlier, and now makes its caller a trainer too
            return result

        return counted

    def stop_fit(self, keras: ModuleType) -> None:
        make = keras.Model.make_train_function

        @functools.wraps(make)
        def make_train_function(model: Any, *args: Any, **kwargs: Any) -> Any:
            # `fit` stores what this returns, and it comes back from `make` the next time.
            train = make(model, *args, **kwargs)
            if isinstance(train, functools.partial):
                return train
            return functools.partial(self._train, model, train, int(model._steps_per_execution.numpy()))

        keras.Model.make_train_function = make_train_function

    def _train(self, model: Any, train: Callable[[Any], Any], steps: int, iterator: Any) -> Any:
        logs = train(iterator)
        self._steps_left -= steps - 1
        model.stop_training |= self._steps_left <= 0
        return logs


def _outside_replicas() -> bool:
    return tf.distribute.in_cross_replica_context() or not tf.distribute.has_strategy()
