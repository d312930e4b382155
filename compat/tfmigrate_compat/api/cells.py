"""RNN cells as they were before 1.1, when a cell owned no weights and took them from the scope of each call."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType
from typing import Any

import tensorflow as tf

from tfmigrate_compat.imports import when_imported

# Where each cell had its `input_size` argument, which was ignored and then removed.
_INPUT_SIZE_POSITION = {"BasicLSTMCell": 2, "BasicRNNCell": 1, "GRUCell": 1, "LSTMCell": 1}


def install(before_1_0: bool) -> None:
    def patch(module: ModuleType) -> None:
        for name, position in _INPUT_SIZE_POSITION.items():
            _patch_cell(getattr(module, name), position, before_1_0)

    when_imported("tf_keras.src.layers.rnn.legacy_cells", patch)


class _Copies:
    """The cells that stand in for one cell. `MultiRNNCell([cell] * 2)` had two sets of weights, and now has one."""

    def __init__(self, cell: Any, make: Callable[[], Any], by_scope: bool) -> None:
        self._first, self._make, self._by_scope = cell, make, by_scope
        self._cells: dict[str, Any] = {}
        self._width: int | None = None

    def for_call(self, inputs: Any) -> Any:
        scope, width = tf.compat.v1.get_variable_scope().name, tf.compat.dimension_value(inputs.shape[-1])
        if not self._cells:
            self._cells[scope], self._width = self._first, width
        # Inputs of another width cannot have shared the weights in any release.
        self._by_scope |= width != self._width
        if self._by_scope and scope not in self._cells:
            self._cells[scope] = self._make()
        return self._cells.get(scope, self._first)


@contextmanager
def _unit_scaling_by_default() -> Iterator[None]:
    """Keras fills in Glorot's initializer before `get_variable` can choose the default of 0.x."""
    scope = tf.compat.v1.get_variable_scope()
    own = scope.initializer
    scope.set_initializer(tf.compat.v1.uniform_unit_scaling_initializer() if own is None else own)
    try:
        yield
    finally:
        scope.set_initializer(own)


def _patch_cell(cell_class: Any, position: int, before_1_0: bool) -> None:
    initialize, call = cell_class.__init__, cell_class.__call__

    @functools.wraps(initialize)
    def __init__(self: Any, *args: Any, input_size: int | None = None, **kwargs: Any) -> None:
        if len(args) > position and type(args[position]) is int and args[position] > 1:
            args = args[:position] + args[position + 1 :]
        initialize(self, *args, **kwargs)
        if type(self) is cell_class:
            vars(self)["_copies"] = _Copies(self, lambda: type(self)(*args, **kwargs), by_scope=before_1_0)

    @functools.wraps(call)
    def __call__(self: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        has_copies = "_copies" in vars(self) and tf.is_tensor(inputs)
        with _unit_scaling_by_default() if before_1_0 else nullcontext():
            return call(self._copies.for_call(inputs) if has_copies else self, inputs, *args, **kwargs)

    cell_class.__init__, cell_class.__call__ = __init__, __call__
