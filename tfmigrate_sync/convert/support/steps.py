"""The model as a function of its inputs, and the tf.functions that run it."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from . import stand_ins, tracing, updates

Select = Callable[[Any], Any]  # picks tensors from what the model returned

callbacks: list[Any] = []  # told before and after each step; see loops.Callback


class Model:
    """Decorates the function that computes the model. Every call of it finds the same variables."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.before = tracing.Pass()
        tracing.collect("model", self)

    def build(self, **switches: bool) -> Any:
        """Makes the variables, by tracing the model once without running it."""
        self.before = tracing.current.branch(in_model=False)
        returned = []
        tf.function(lambda: returned.append(self(**switches)), autograph=False).get_concrete_function()
        tracing.current = tracing.current.branch(in_model=False)
        updates.prepare(tracing.take("pending"))
        return returned[0]

    def __call__(self, *inputs: Any, **switches: Any) -> Any:
        tracing.current = self.before.branch(in_model=True)
        outputs = self.function(*inputs, **switches)
        tracing.collect("outputs", outputs)
        return outputs


def as_input(value: Any, dtype: Any, shape: Any = None) -> tf.Tensor:
    """`value` with the type and shape that the model expects. A step that has no use for an input passes None."""
    spec = tf.TensorSpec(shape, dtype)
    if value is None:
        return stand_in(spec)
    value = tf.cast(value(spec) if callable(value) else value, spec.dtype)
    return value if spec.shape.rank is None else tf.ensure_shape(value, spec.shape)


def input_or(value: Any, default: Any, shape: Any = None) -> tf.Tensor:
    """`value` if the step passed one, else `default`."""
    default = tf.convert_to_tensor(default)
    if value is not None and shape is None and default.shape.rank:
        given = value.shape if tf.is_tensor(value) else default.shape  # a batch may be of another size
        shape = [
            old if new is None and axis else new
            for axis, (old, new) in enumerate(zip(default.shape, given, strict=True))
        ]
    return default if value is None else as_input(value, default.dtype, default.shape if shape is None else shape)


def stand_in(spec: tf.TensorSpec) -> tf.Tensor:
    """Zeros that show only the spec's shape to the code that uses them. TensorFlow prunes that code."""
    sizes = [size or 1 for size in spec.shape] if spec.shape.rank else []
    return tf.raw_ops.PlaceholderWithDefault(input=tf.zeros(sizes, spec.dtype), shape=spec.shape)


def to_numpy(values: Any) -> Any:
    if type(values) in (list, tuple):  # tf.nest takes as long as a small model's step
        return type(values)(map(to_numpy, values))
    if tf.nest.is_nested(values):
        return tf.nest.map_structure(to_numpy, values)
    return values.numpy() if hasattr(values, "numpy") else values


def _read(values: Any) -> Any:
    return tf.nest.map_structure(lambda value: value if value is None else tf.convert_to_tensor(value), values)


def step(
    function: Callable[..., Any], runner: Any = updates.Step, callbacks: list[Any] = callbacks
) -> Callable[..., Any]:
    """Runs `function` as a tf.function under the strategy, from NumPy values to NumPy values.

    What it returns is computed from the weights that it began with. Its updates are applied at its end.
    """
    signature = inspect.signature(function)
    selects: dict[Any, Select] = {}
    draws: dict[Any, list[stand_ins.Draw]] = {}  # for each set of selects, a first trace finds the batches to read

    def compute(inputs: dict[str, Any], batches: list[Any], wanted: tuple[Any, ...]) -> Any:
        with tracing.apart():
            for draw, batch in zip(draws.get(wanted, []), batches, strict=True):
                draw.reader.arrived[draw.turn] = batch
            results = _read(function(**inputs))
            extras = [_read(selects[key](tracing.collected("outputs")[-1])) for key in wanted]
            needed = stand_ins.draws_for(results, extras)
            draws.setdefault(wanted, needed)
            if not needed:  # else this trace only finds the batches
                stand_ins.skip_what_they_reach()
            return stand_ins.settled((results, extras)), tracing.take("pending")

    compiled = runner(compute)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(signature.parameters, args, strict=False)) | kwargs
        asked = {callback: select for callback in callbacks if (select := callback.before_step())}
        for callback in callbacks:
            given |= callback.inputs
        inputs = {name: tf.constant(np.asarray(value)) for name, value in given.items() if value is not None}
        selects.update({id(select.__code__): select for select in asked.values()})
        wanted = tuple(id(select.__code__) for select in asked.values())
        if wanted not in draws:
            compiled.trace(inputs, [], wanted)
        results, extras = compiled(inputs, [draw.reader.read() for draw in draws[wanted]], wanted)
        selected = dict(zip(asked, to_numpy(extras), strict=True))
        for callback in list(callbacks):
            callback.after_step(selected.get(callback))
        return to_numpy(results)

    return call
