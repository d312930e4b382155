"""Finds, reads and writes the variables of the conversion."""

import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from typing import Any

import numpy as np
from tensorflow.python.autograph.impl import api as autograph
from tensorflow.python.distribute import ps_values
from tensorflow.python.eager import backprop
from tensorflow.python.framework import constant_op, ops
from tensorflow.python.ops import gen_resource_variable_ops as raw
from tensorflow.python.ops import resource_variable_ops, variables
from tensorflow.python.util import nest

from tfmigrate_sync.verify.messages import State, Variable, of_worker
from tfmigrate_sync.verify.probes.draws import Draws

# An assignment returns a second object for the same variable, and a coordinator cannot read its workers' own.
IGNORED = resource_variable_ops._UnreadVariable, ps_values.PerWorkerVariable


class Variables:
    """`maker` gives the number of the worker whose code is running."""

    def __init__(self, maker: Callable[[], int], draws: Draws) -> None:
        self._maker, self._first, self._draws = maker, maker(), draws
        self._made: list[tuple[weakref.ref[Any], int]] = []
        self._live: Mapping[int, Any] = {}  # as of the last reading
        self._kept: list[Any] = []  # the same, held for a last reading after the script's `main` has returned
        # By id. The second holds those of the first that a loss depends on.
        self._differentiated: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._reached: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def watch(self) -> None:
        initialize, gradient = resource_variable_ops.BaseResourceVariable.__init__, backprop.GradientTape.gradient

        @wraps(initialize)
        def note(variable: Any, *arguments: Any, **keywords: Any) -> None:
            initialize(variable, *arguments, **keywords)
            if not isinstance(variable, IGNORED):
                self._made.append((weakref.ref(variable), self._maker()))

        @wraps(gradient)
        def note_sources(tape: Any, target: Any, sources: Any, *arguments: Any, **keywords: Any) -> Any:
            gradients = gradient(tape, target, sources, *arguments, **keywords)
            each, found = nest.flatten(sources), nest.flatten(gradients)
            self._differentiated.update(_by_id(each))
            if len(each) == len(found):  # the gradients of a partitioned source may come as one
                self._reached.update(_by_id(one for one, given in zip(each, found, strict=True) if given is not None))
            return gradients

        resource_variable_ops.BaseResourceVariable.__init__ = note
        backprop.GradientTape.gradient = autograph.do_not_convert(note_sources)

    def read(self, is_last: bool = False) -> State:
        if not is_last:
            self._kept.clear()
        made: dict[int, Any] = {number: reference() for number, (reference, _) in enumerate(self._made)}
        known = {number for number, v in made.items() if v is not None and (number in self._live or self._counts(v))}
        self._live = live = weakref.WeakValueDictionary({number: made[number] for number in sorted(known)})
        # A hand-written optimizer seldom troubles to mark its own state as not trainable.
        trained = {n for n, v in live.items() if id(v) in self._differentiated} or {
            n for n, v in live.items() if v.trainable
        }
        self._kept = list(live.values())
        names = {number: v.name.removesuffix(":0") for number, v in live.items()}
        uses = Counter(names.values())
        for number, variable in live.items():
            maker = self._made[number][1]
            if maker != self._first and (uses[names[number]] > 1 or "/job:ps" not in variable.device):
                names[number] = of_worker(names[number], maker)
        values = {number: np.asarray(raw.read_variable_op(v.handle, v.dtype)) for number, v in live.items()}
        described = {
            number: Variable(
                names[number],
                number in trained,
                has_gradient=id(live[number]) in self._reached,
                draws=self._draws.count(value.shape),
                shares_seed=self._draws.repeats(value.shape),
            )
            for number, value in values.items()
        }
        return State(described, values)

    def write(self, values: dict[int, np.ndarray]) -> None:
        for number, value in values.items():
            if (variable := self._live.get(number)) is not None:
                value = value.reshape(variable.shape).astype(variable.dtype.as_numpy_dtype, copy=False)
                for copy in getattr(_container(variable), "_values", [variable]):
                    raw.assign_variable_op(copy.handle, constant_op.constant(value))

    def _counts(self, variable: Any) -> bool:
        is_numeric = variable.dtype.is_floating or variable.dtype.is_integer
        if not (is_numeric and isinstance(variable.handle, ops.EagerTensor)):
            return False
        container = _container(variable)
        if container is not None and container._values[0] is not variable:
            return False
        # Moving averages may be kept by the chief alone.
        mirrored = container is not None and variable.synchronization != variables.VariableSynchronization.ON_READ
        return (self._first == 0 or mirrored or variable.trainable) and bool(raw.var_is_initialized_op(variable.handle))


def _by_id(sources: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Keras and ParameterServerStrategy wrap a variable, and other strategies have a copy on each device."""
    unwrapped = (getattr(source, "_value", source) for source in sources)
    for part in (part for each in unwrapped for part in getattr(each, "variables", [each])):
        if isinstance(part := getattr(part, "_v", part), variables.Variable):
            yield from ((id(copy), copy) for copy in getattr(part, "_values", [part]))


def _container(variable: Any) -> Any:
    """The distributed variable of which this is one device's copy."""
    reference = getattr(variable, "_distributed_container", None)
    return reference() if reference else None
