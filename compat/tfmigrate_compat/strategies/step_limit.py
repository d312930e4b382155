"""Ends training after a number of steps.

A step is an outermost call of a `tf.function`, `strategy.run` or `coordinator.schedule` that computes a gradient.
Scheduled functions that leave the update to the coordinator make one step together, one for each worker.
`fit` returns at the limit, so the rest of the script runs. Any step beyond it ends the task, with success.
"""

import functools
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from types import ModuleType
from typing import Any

import tensorflow as tf
from tensorflow.python.distribute import distribute_lib
from tensorflow.python.eager.polymorphic_function.concrete_function import ConcreteFunction
from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
from tensorflow.python.ops import gradients_util

from tfmigrate_compat.imports import when_imported

_WRITES = ("ResourceApply", "ResourceSparseApply", "ResourceScatter", "Assign")


def install(max_steps: int, cluster: Mapping[str, Sequence[str]]) -> None:
    limit = _Limit(max_steps, len(cluster.get("worker", ())))
    gradients_util._GradientsHelper = limit.noting_gradients(gradients_util._GradientsHelper)  # behind tf.gradients
    Function.get_concrete_function = limit.noting_traces(Function.get_concrete_function)
    if not cluster.get("ps"):  # a coordinator's threads call what was counted when it was scheduled
        ConcreteFunction.__call__ = limit.counting(ConcreteFunction.__call__, step_argument=0)
    tf.GradientTape.gradient = limit.noting_gradients(tf.GradientTape.gradient)
    Function.__call__ = limit.counting(Function.__call__, step_argument=0)
    distribute_lib.StrategyBase.run = limit.counting(distribute_lib.StrategyBase.run, step_argument=1)
    coordinator = tf.distribute.coordinator.ClusterCoordinator
    coordinator.schedule = limit.counting(coordinator.schedule, step_argument=1)
    when_imported("tf_keras", limit.stop_fit)


class _Limit:
    def __init__(self, max_steps: int, workers: int) -> None:
        self._steps_left = Fraction(max_steps)
        self._workers = workers
        self._lock = threading.Lock()
        self._differentiating: weakref.WeakSet[tf.Graph] = weakref.WeakSet()
        self._leaving_the_update: weakref.WeakSet[Any] = weakref.WeakSet()
        self._gradients = 0  # computed or traced so far, on any thread: replicas have threads of their own
        self._trainers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._thread = threading.local()

    def noting_gradients(self, gradient: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(gradient)
        def noted(*args: Any, **kwargs: Any) -> Any:
            self._gradients += 1
            graph = tf.compat.v1.get_default_graph()
            while graph is not None and graph.building_function:
                self._differentiating.add(graph)
                graph = graph.outer_graph
            return gradient(*args, **kwargs)

        return noted

    def noting_traces(self, get_concrete_function: Callable[..., Any]) -> Callable[..., Any]:
        """A function that is traced ahead of its first call computes no new gradient in that call."""

        @functools.wraps(get_concrete_function)
        def noted(function: Any, *args: Any, **kwargs: Any) -> Any:
            trace = get_concrete_function(function, *args, **kwargs)
            if trace.graph in self._differentiating and trace not in self._trainers:
                self._trainers.update([function, trace])
                if not _writes_variables(trace):
                    self._leaving_the_update.update([function, trace])
            return trace

        return noted

    def counting(self, call: Callable[..., Any], step_argument: int) -> Callable[..., Any]:
        @tf.autograph.experimental.do_not_convert
        @functools.wraps(call)
        def counted(*args: Any, **kwargs: Any) -> Any:
            step = args[step_argument] if len(args) > step_argument else kwargs["fn"]
            # A bound method or a lambda is a new object at every call, but its code is not.
            step = getattr(step, "__code__", step) if not isinstance(step, Function | ConcreteFunction) else step
            is_scheduled = isinstance(args[0], tf.distribute.coordinator.ClusterCoordinator)
            was_inside = getattr(self._thread, "inside", False)
            outermost = not was_inside and tf.executing_eagerly() and _outside_replicas()
            if outermost and self._steps_left <= 0 and step in self._trainers:
                if is_scheduled:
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
                    is_share = is_scheduled and step in self._leaving_the_update
                    with self._lock:
                        self._steps_left -= Fraction(1, self._workers) if is_share else 1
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


def _writes_variables(trace: ConcreteFunction) -> bool:
    definition = trace.graph.as_graph_def()
    bodies = [definition.node, *(function.node_def for function in definition.library.function)]
    return any(node.op.startswith(_WRITES) for body in bodies for node in body)


def _outside_replicas() -> bool:
    return tf.distribute.in_cross_replica_context() or not tf.distribute.has_strategy()
