"""Variables that are made once, under the names that TensorFlow 1 gave them and its checkpoints use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import variable_scope

from . import cluster, tracing

by_name: dict[str, tf.Variable] = {}
shared: dict[str, tf.Variable] = {}  # the ones that are not one worker's own
unsaved: set[str] = set()  # those that checkpoints leave out
slices: dict[str, str] = {}  # where each part of a partitioned variable lies in the whole
constraints: dict[str, Callable[[tf.Variable], tf.Tensor]] = {}  # what an optimizer assigns after its update


@dataclass
class Scope:
    """A prefix for the names given to `get`, with defaults for the variables below it."""

    name: str = ""
    initializer: Any = None
    regularizer: Any = None
    reuse: bool = False
    custom_getter: Any = None  # is given a function that finds a variable, and its arguments
    partitioner: Any = None
    dtype: Any = tf.float32

    @property
    def original_name_scope(self) -> str:
        return f"{self.name}/"

    def below(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name

    def reuse_variables(self) -> None:
        self.reuse = True


_scopes = [Scope()]


def current_scope() -> Scope:
    return _scopes[-1]


@contextmanager
def scope(
    name_or_scope: str | Scope | None,
    default_name: str | None = None,
    initializer: Any = None,
    regularizer: Any = None,
    reuse: bool | None = None,
    custom_getter: Any = None,
    partitioner: Any = None,
    dtype: Any = None,
) -> Iterator[Scope]:
    outer = current_scope()
    if isinstance(name_or_scope, Scope):
        inner = replace(name_or_scope)
    elif name_or_scope is None:
        inner = replace(outer, name=tracing.unique_name(outer.below(default_name or ""), "scope"))
    else:
        inner = replace(outer, name=outer.below(name_or_scope))
    inner.initializer = initializer or inner.initializer
    inner.regularizer = regularizer or inner.regularizer
    inner.partitioner = partitioner or inner.partitioner
    inner.custom_getter = custom_getter or inner.custom_getter
    inner.dtype = dtype or inner.dtype
    inner.reuse = bool(reuse) or inner.reuse
    _scopes.append(inner)
    try:
        with tf.name_scope(inner.name.rpartition("/")[2]) if inner.name else nullcontext():
            yield inner
    finally:
        _scopes.pop()
        # Entering this scope again numbers its layers from the start, so that they find their variables.
        for key in [key for key in tracing.current.counts if isinstance(key, tuple) and key[0] == "scope"]:
            if inner.name and key[1].startswith(f"{inner.name}/"):
                del tracing.current.counts[key]


_on_worker = [False]


@contextmanager
def _without_caching() -> Iterator[None]:
    """tf.scan and tf.map_fn turn on a way of caching variables, under which no new one can be made."""
    hidden = variable_scope.get_variable_scope()
    caching, hidden._caching_device = hidden.caching_device, None
    try:
        yield
    finally:
        hidden._caching_device = caching


def named(
    name: str, initial_value: Any, dtype: Any = None, trainable: bool = False, local: bool = False, beside: Any = None
) -> Any:
    """The variable of exactly this name, made on first use. A local one belongs to this worker alone."""
    if name not in by_name:
        local = local or (_on_worker[-1] if beside is None else name_of(beside) not in shared)
        with tf.init_scope(), tf.name_scope(""), _without_caching():

            def value() -> tf.Tensor:
                return tf.convert_to_tensor(initial_value() if callable(initial_value) else initial_value, dtype)

            if local:
                by_name[name] = tf.Variable(value(), name=name, trainable=trainable)
            else:
                by_name[name] = shared[name] = cluster.shared_variable(name, value, trainable, beside)
    if not tracing.occurrence(("variable", name)):
        tracing.collect("local_variables" if name in unsaved else "variables", by_name[name])
        if trainable:
            tracing.collect("trainable_variables", by_name[name])
    return by_name[name]


def variable(
    initial_value: Any,
    trainable: bool = True,
    name: str | None = None,
    dtype: Any = None,
    local: bool = False,
    saved: bool = True,
) -> tf.Variable:
    """A new variable. Inside the model, pass the initial value as a function, so that it is computed only once."""
    path = "/".join(filter(None, [tf.get_current_name_scope(), name or "Variable"]))
    path = tracing.unique_name(path, "name")
    unsaved.update([] if saved else [path])
    return named(path, initial_value, dtype, trainable, local)


def global_step() -> tf.Variable:
    """The count of updates: the variable called `global_step`, made on first use."""
    return named("global_step", 0, tf.int64)


def trainable_variables(scope: str | None = None) -> list[tf.Variable]:
    return tracing.collected("trainable_variables", scope)


def name_of(weight: tf.Variable) -> str:
    return weight.name.removesuffix(":0")
