"""Observes a worker of the conversion: its variables, its `tf.function` calls and its eager steps.

A training call is one that takes gradients. The update may be applied in it or some calls later, so the state is
offered to the referee after every call, until the referee accepts it or the next gradient is due.
"""

import inspect
import itertools
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import numpy as np
from tensorflow.python.autograph.impl import api as autograph
from tensorflow.python.distribute import distribute_lib, values
from tensorflow.python.eager import backprop, context, record
from tensorflow.python.eager.polymorphic_function import concrete_function
from tensorflow.python.framework import constant_op, dtypes, ops
from tensorflow.python.ops import gen_resource_variable_ops as raw
from tensorflow.python.ops import resource_variable_ops, variables
from tensorflow.python.util import nest

from tfmigrate_sync.verify.messages import Next, Offer, State, Value, Variable
from tfmigrate_sync.verify.probes import graphs, seeds
from tfmigrate_sync.verify.probes.noise import Noise
from tfmigrate_sync.verify.probes.observer import Observer, input_values, result_values


class FunctionObserver(Observer):
    def install(self) -> None:
        self._variables: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._takes_gradients: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()
        self._differentiated: set[int] = set()
        self._begun = False
        self._pending = False  # a gradient was taken, and its update has not been accepted
        self._step: _Step | None = None  # the outermost call in progress; a strategy runs it on several threads
        self._returned: list[Any] = []
        self._count: Any = None
        seeds.fix(self)
        Noise(self.worker, self._noise_count).install()
        self._watch_variables()
        self._watch_calls()
        self._watch_eager_code()

    def end(self) -> None:
        if not self._step:
            self._offer_if_pending("end")
        super().end()

    def _watch_variables(self) -> None:
        numbers = itertools.count()
        initialize = resource_variable_ops.BaseResourceVariable.__init__

        @wraps(initialize)
        def note(variable: Any, *arguments: Any, **keywords: Any) -> None:
            initialize(variable, *arguments, **keywords)
            # An assignment returns a second object for the same variable.
            if not isinstance(variable, resource_variable_ops._UnreadVariable):
                self._variables[next(numbers)] = variable

        gradient = backprop.GradientTape.gradient

        @wraps(gradient)
        def note_sources(tape: Any, target: Any, sources: Any, *arguments: Any, **keywords: Any) -> Any:
            for source in nest.flatten(sources):
                source = getattr(source, "_value", source)  # of a Keras variable
                source = getattr(source, "_v", source)  # of a ParameterServerStrategy's
                if isinstance(source, variables.Variable):
                    self._differentiated.update(map(id, getattr(source, "_values", [source])))
            return gradient(tape, target, sources, *arguments, **keywords)

        resource_variable_ops.BaseResourceVariable.__init__ = note
        backprop.GradientTape.gradient = autograph.do_not_convert(note_sources)

    def _watch_calls(self) -> None:
        call_flat, run = concrete_function.ConcreteFunction._call_flat, distribute_lib.StrategyBase.run

        def call_function(function: Any, tensor_inputs: list[Any], captured_inputs: list[Any]) -> Any:
            if not context.executing_eagerly():
                return call_flat(function, tensor_inputs, captured_inputs)
            if function not in self._takes_gradients:
                self._takes_gradients[function] = graphs.takes_gradients(
                    function.function_def, function.graph._functions
                )
            named = [(placeholder.op.name, t) for placeholder, t in zip(function.inputs, tensor_inputs, strict=False)]
            return self._observe(
                lambda: call_flat(function, tensor_inputs, captured_inputs), named, self._takes_gradients[function]
            )

        @wraps(run)
        def run_step(strategy: Any, fn: Any, args: Any = (), kwargs: Any = None, options: Any = None) -> Any:
            if not context.executing_eagerly():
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
            if context.executing_eagerly() and not record.could_possibly_record():
                self._begin_gradient()
                if self._step:
                    self._step.training = True
                else:
                    self.record(True, (), ())
            return enter(tape)

        def read(tensor: Any) -> Any:
            array = to_numpy(tensor)
            frame = sys._getframe(1)
            while frame.f_back and frame.f_code.co_filename == ops.__file__:
                frame = frame.f_back
            is_new = tensor.dtype.is_floating and not any(tensor is known for known in self._returned)
            if is_new and not self._step and self.source.is_users(frame):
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

    def _observe(self, call: Callable[[], Any], arguments: list[tuple[str, Any]], takes_gradients: bool) -> Any:
        if self._step:
            if takes_gradients and not self._step.training:
                self._begin_gradient()
                self._step.training = True
            return call()
        if takes_gradients:
            self._begin_gradient()
        else:
            self._offer_if_pending("anything")  # eager code may have finished the update since the last call
        self._step = step = _Step(takes_gradients)
        try:
            returned = call()
        finally:
            self._step = None
        self._returned = nest.flatten(returned)
        inputs = (value for name, given in arguments for array in _arrays(given) for value in input_values(name, array))
        self.record(step.training, inputs, self._results())
        self._offer_if_pending("anything")
        return returned

    def _results(self) -> Iterator[Value]:
        for number, returned in enumerate(self._returned, 1):
            for array in _arrays(returned):
                yield from result_values(f"result {number}", array[()])

    def _begin_gradient(self) -> None:
        if not self._begun:
            self._begun = True
            self._offer(0, "gradient")
        self._offer_if_pending("gradient")
        # A strategy passes an exception of its replica thread on to the script's.
        self.stop_if_window_is_closed(self._step.thread if self._step else None)
        self._pending = True

    def _offer_if_pending(self, then: Next) -> None:
        if self._pending:
            self._offer(self.updates + 1, then)

    def _offer(self, update: int, then: Next) -> None:
        with record.stop_recording(), ops.device(None):
            live = {number: variable for number, variable in self._variables.items() if self._is_compared(variable)}
            # A hand-written optimizer seldom troubles to mark its own state as not trainable.
            trained = {n for n, v in live.items() if id(v) in self._differentiated} or {
                n for n, v in live.items() if v.trainable
            }
            state = State(
                {number: Variable(v.name.removesuffix(":0"), number in trained) for number, v in live.items()},
                {number: np.asarray(raw.read_variable_op(v.handle, v.dtype)) for number, v in live.items()},
            )
            adopted = self.tell(Offer(update, state, tuple(self.calls), then))
            if adopted is None:
                return
            for number, value in adopted.items():
                variable = live[number]
                value = value.reshape(variable.shape).astype(variable.dtype.as_numpy_dtype)
                for copy in getattr(_container(variable), "_values", [variable]):
                    raw.assign_variable_op(copy.handle, constant_op.constant(value))
            if update:
                self.updates, self.calls, self._pending = update, [], False
                if self._count is not None:
                    raw.assign_variable_op(self._count, constant_op.constant(update, dtypes.int64))

    def _is_compared(self, variable: Any) -> bool:
        if not isinstance(variable.handle, ops.EagerTensor) or not (
            variable.dtype.is_floating or variable.dtype.is_integer
        ):
            return False
        container = _container(variable)
        if container is not None and container._values[0] is not variable:
            return False
        # Moving averages may be kept by the chief alone.
        mirrored = container is not None and variable.synchronization != variables.VariableSynchronization.ON_READ
        return (self.worker == 0 or mirrored or variable.trainable) and bool(raw.var_is_initialized_op(variable.handle))

    def _noise_count(self, earlier: Callable[[], int]) -> Any:
        if context.executing_eagerly():
            return constant_op.constant(self.updates if self._begun else earlier(), dtypes.int64)
        if self._count is None:
            with ops.init_scope():
                # A bare handle, which no strategy mirrors and no checkpoint or Module finds.
                self._count = raw.var_handle_op(dtypes.int64, [], shared_name=context.anonymous_name())
                raw.assign_variable_op(self._count, constant_op.constant(self.updates, dtypes.int64))
        return raw.read_variable_op(self._count, dtypes.int64)


class _Step:
    def __init__(self, training: bool) -> None:
        self.training = training
        self.thread = threading.get_ident()


def _container(variable: Any) -> Any:
    """The distributed variable of which this is one device's copy."""
    reference = getattr(variable, "_distributed_container", None)
    return reference() if reference else None


def _arrays(given: Any) -> Iterator[np.ndarray]:
    if isinstance(given, values.PerReplica):
        given = given.values[0]
    if isinstance(given, ops.EagerTensor):
        if given.dtype not in (dtypes.resource, dtypes.variant):
            yield np.asarray(given.numpy(), object if given.dtype == dtypes.string else None)
    elif isinstance(given, np.ndarray):
        yield given
