"""Observes a worker of the conversion: its variables, its `tf.function` calls and its eager steps.

A training call is one that takes gradients. The update may be applied in it or some calls later, so the state is
offered to the referee after every call, until the referee accepts it or the next gradient is due.
"""

import inspect
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import wraps
from itertools import takewhile
from typing import Any

import numpy as np
from tensorflow.python.autograph.impl import api as autograph
from tensorflow.python.distribute import distribute_lib, values
from tensorflow.python.eager import backprop, context, record
from tensorflow.python.eager.polymorphic_function import concrete_function
from tensorflow.python.framework import constant_op, dtypes, ops
from tensorflow.python.ops import gen_resource_variable_ops as raw
from tensorflow.python.util import nest

from tfmigrate_sync.verify import ties
from tfmigrate_sync.verify.messages import Left, Next, Offer, Value
from tfmigrate_sync.verify.probes import graphs
from tfmigrate_sync.verify.probes.draws import Reseeding
from tfmigrate_sync.verify.probes.noise import Noise
from tfmigrate_sync.verify.probes.observer import Observer, Worker, input_values, result_values
from tfmigrate_sync.verify.probes.seeds import Seeds
from tfmigrate_sync.verify.probes.variables import Variables


@dataclass
class Step:
    """A worker's outermost call. A strategy runs it on several threads."""

    training: bool
    thread: int = field(default_factory=threading.get_ident)


class FunctionObserver(Observer):
    def install(self) -> None:
        noise = Noise(lambda: self.worker.number, self._noise_key, self.terms.in_order)
        self._variables = Variables(lambda: self.worker.number, noise.draws)
        self._takes_gradients: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()
        self._updates = -1  # the last that the referee has accepted
        self._givers: list[Worker] = []  # of the gradients that were taken since
        self._steps: dict[Worker, Step] = {}  # in progress
        self._returned: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # tensors, by id
        self._has_inner_loop = False
        self._key: Any = None  # tells the random ops in a tf.function the worker and its number of updates
        self._key_value: tuple[int, ...] | None = None
        self._making_key = threading.Lock()
        self._reseeding = Reseeding(lambda: self.worker.number)
        self._reseeding.install()
        self._seeds = Seeds(self)
        self._seeds.install()
        noise.install()
        self._variables.watch()
        self._watch_calls()
        self._watch_eager_code()

    def end(self) -> None:
        if not self._steps:
            self._offer_if_pending("end")
            if self._updates > 0:
                self.tell(Left(self._variables.read(is_last=True)))
        super().end()

    def _is_watched(self) -> bool:
        """Whether this thread's operations run now, and are a worker's."""
        return context.executing_eagerly()

    def is_feeder(self, is_training: bool) -> bool:
        return super().is_feeder(is_training) and not distribute_lib.has_strategy()  # a replica has a thread too

    def _turn(self, takes_gradients: bool) -> AbstractContextManager[object]:
        """What surrounds a call. A task of one worker has nobody to wait for."""
        return nullcontext()

    def _watch_calls(self) -> None:
        call_flat, run = concrete_function.ConcreteFunction._call_flat, distribute_lib.StrategyBase.run

        def call_function(function: Any, tensor_inputs: list[Any], captured_inputs: list[Any]) -> Any:
            if not self._is_watched() or self.is_feeder(self._is_training(function)):
                return call_flat(function, tensor_inputs, captured_inputs)
            named = [(placeholder.op.name, t) for placeholder, t in zip(function.inputs, tensor_inputs, strict=False)]
            return self._observe(
                lambda: call_flat(function, tensor_inputs, captured_inputs), named, self._is_training(function)
            )

        @wraps(run)
        def run_step(strategy: Any, fn: Any, args: Any = (), kwargs: Any = None, options: Any = None) -> Any:
            if not self._is_watched():
                return run(strategy, fn, args, kwargs, options)
            named = [(f"argument {number}", value) for number, value in enumerate(nest.flatten([args, kwargs]), 1)]
            return self._observe(lambda: run(strategy, fn, args, kwargs, options), named, False)

        concrete_function.ConcreteFunction._call_flat = call_function
        distribute_lib.StrategyBase.run = autograph.do_not_convert(run_step)

    def _watch_eager_code(self) -> None:
        enter, to_numpy, convert = (
            backprop.GradientTape.__enter__,
            ops._EagerTensorBase._numpy,
            autograph._convert_actual,
        )

        def enter_tape(tape: Any) -> Any:
            if self._is_watched() and not record.could_possibly_record():
                if step := self._steps.get(self.worker):
                    self._begin_gradient()
                    step.training = True
                else:
                    with self._turn(True):
                        self._begin_gradient()
                        self.record(True, (), ())
            return enter(tape)

        def read(tensor: Any) -> Any:
            array = to_numpy(tensor)
            frame = sys._getframe(1)
            while frame.f_back and frame.f_code.co_filename.startswith((ops.__file__, *np.__path__)):
                frame = frame.f_back
            is_new = tensor.dtype.is_floating and id(tensor) not in self._returned
            if is_new and self.source.is_users(frame) and self.worker not in self._steps and self._is_watched():
                with self._turn(False):
                    self._offer_if_pending("anything")
                    self.record(False, (), result_values("a value", array))
            return array

        def convert_function(entity: Any, *arguments: Any) -> Any:
            # AutoGraph compiles the function anew from its file, without the marks of `Source`.
            converted = convert(entity, *arguments)
            lines, first = inspect.getsourcelines(entity.__code__)
            self.source.ran.update((entity.__code__.co_filename, first + offset) for offset in range(len(lines)))
            return converted

        backprop.GradientTape.__enter__ = autograph.do_not_convert(enter_tape)
        ops._EagerTensorBase._numpy = read
        autograph._convert_actual = convert_function

    def _is_training(self, function: Any) -> bool:
        if function not in self._takes_gradients:
            self._takes_gradients[function] = graphs.takes_gradients(function.function_def, function.graph._functions)
            self._has_inner_loop |= graphs.trains_in_loop(function.function_def, function.graph._functions)
        return self._takes_gradients[function]

    def _observe(self, call: Callable[[], Any], arguments: list[tuple[str, Any]], takes_gradients: bool) -> Any:
        if step := self._steps.get(self.worker):
            if takes_gradients and not step.training:
                self._begin_gradient()
                step.training = True
            self._set_noise_key()
            return call()
        with self._turn(takes_gradients):
            if takes_gradients:
                self._begin_gradient()
            else:
                self._offer_if_pending("anything")  # eager code may have finished the update since the last call
            worker = self.worker
            self._set_noise_key()
            self._steps[worker] = step = Step(takes_gradients)
            try:
                returned = call()
            finally:
                del self._steps[worker]
            results = nest.flatten(returned)
            self._returned.update((id(each), each) for each in results if isinstance(each, ops.EagerTensor))
            inputs = (v for name, given in arguments for array in _arrays(given) for v in input_values(name, array))
            self.record(step.training, inputs, _results(results, not (step.training and self._is_in_keras())))
            self._offer_if_pending("anything")
        return returned

    def _is_in_keras(self) -> bool:
        """Whether `fit` makes this call. Its steps return the means of the epoch so far."""
        frames = takewhile(lambda frame: not self.source.is_users(frame), (f for f, _ in traceback.walk_stack(None)))
        return any(frame.f_globals.get("__name__", "").startswith(("keras.", "tf_keras.")) for frame in frames)

    def _begin_gradient(self) -> None:
        self._settle()
        self._stop_if_window_is_closed()
        self._add_giver()

    def _add_giver(self) -> None:
        self._givers.append(self.worker)
        self._reseeding.begin_step(self.worker.number, self.worker.updates)

    def _settle(self) -> None:
        """Before a gradient, the update before it must be complete."""
        if self._updates < 0:
            if self.terms.nudge:
                self._variables.write(ties.nudged(self._variables.read(), self.terms.nudge))
            self._offer("gradient")
        self._offer_if_pending("gradient")

    def _stop_if_window_is_closed(self) -> None:
        if self._updates >= self.terms.steps:
            step = self._steps.get(self.worker)
            # A strategy passes the exception on to the script's thread.
            self.close_window(step.thread if step else None)

    def _offer_if_pending(self, then: Next) -> None:
        if self._givers:
            self._offer(then)

    def _offer(self, then: Next) -> None:
        calls = {worker.number: tuple(worker.calls) for worker in self._givers}
        with record.stop_recording(), ops.device(None):
            adopted = self.tell(
                Offer(self._updates + 1, self._variables.read(is_last=then == "end"), calls, then, self._has_inner_loop)
            )
            if adopted is not None:
                self._variables.write(adopted)
                self._accept()

    def _accept(self) -> None:
        for worker in set(self._givers):
            worker.updates, worker.calls = worker.updates + 1, []
        self._updates, self._givers = self._updates + 1, []

    def _noise_key(self, earlier: Callable[[], int], is_stateful: bool) -> tuple[Any, Any]:
        if context.executing_eagerly():
            count = self._counts()[is_stateful] if self._updates >= 0 else earlier()
            return self.worker.number, constant_op.constant(count, dtypes.int64)
        with self._making_key, ops.init_scope(), ops.device(None):
            if self._key is None:
                # A bare handle, which no strategy mirrors and no checkpoint or Module finds.
                handle = raw.var_handle_op(dtypes.int64, [3], shared_name=context.anonymous_name())
                raw.assign_variable_op(handle, constant_op.constant([0, 0, 0], dtypes.int64))
                self._key = handle
        key = raw.read_variable_op(self._key, dtypes.int64)
        return key[0], key[1 + is_stateful]

    def _counts(self) -> tuple[int, int]:
        """For stateless ops, and for stateful ones."""
        worker = self.worker
        return worker.updates, worker.updates - self._reseeding.setback(worker.number)

    def _set_noise_key(self) -> None:
        value = self.worker.number, *self._counts()
        if self._key is not None and value != self._key_value:
            self._key_value = value
            raw.assign_variable_op(self._key, constant_op.constant(value, dtypes.int64))


def _results(returned: list[Any], binding: bool) -> Iterator[Value]:
    for number, each in enumerate(returned, 1):
        for array in _arrays(each):
            yield from result_values(f"result {number}", array[()], binding)


def _arrays(given: Any) -> Iterator[np.ndarray]:
    if isinstance(given, values.PerReplica):
        given = given.values[0]
    if isinstance(given, ops.EagerTensor):
        if given.dtype not in (dtypes.resource, dtypes.variant):
            yield np.asarray(given.numpy(), object if given.dtype == dtypes.string else None)
    elif isinstance(given, np.ndarray):
        yield given
