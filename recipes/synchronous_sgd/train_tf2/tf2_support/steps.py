"""The model as a function of its inputs, and the tf.functions that run it."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from . import cluster, tracing, updates

Select = Callable[[Any], Any]  # picks tensors from what the model returned

callbacks: list[Any] = []  # told before and after each step; see loops.Callback


class Model:
    """Decorates the function that computes the model. Every call of it finds the same variables."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.before = tracing.Pass()

    def build(self, **switches: bool) -> Any:
        """Makes the variables, by tracing the model once without running it."""
        self.before = tracing.current.branch(in_model=False)
        returned = []
        tf.function(lambda: returned.append(self(**switches)), autograph=False).get_concrete_function()
        tracing.current = tracing.current.branch(in_model=False)
        updates.prepare()
        return returned[0]

    def __call__(self, *inputs: Any, **switches: Any) -> Any:
        tracing.current = self.before.branch(in_model=True)
        outputs = self.function(*inputs, **switches)
        tracing.collect("outputs", outputs)
        return outputs


def as_input(value: Any, dtype: Any, shape: Any = None) -> tf.Tensor:
    """`value` with the type and shape that the model expects. A step that has no use for an input passes None."""
    spec = tf.TensorSpec(shape, dtype)
    return stand_in(spec) if value is None else tf.ensure_shape(tf.cast(value, spec.dtype), spec.shape)


def stand_in(spec: tf.TensorSpec) -> tf.Tensor:
    """Zeros that show only the spec's shape to the code that uses them. TensorFlow prunes that code."""
    sizes = [size or 1 for size in spec.shape] if spec.shape.rank else []
    return tf.function(lambda zeros: zeros, input_signature=[spec], autograph=False)(tf.zeros(sizes, spec.dtype))


def to_numpy(values: Any) -> Any:
    return tf.nest.map_structure(lambda value: value.numpy() if hasattr(value, "numpy") else value, values)


def _read(values: Any) -> Any:
    return tf.nest.map_structure(lambda value: value if value is None else tf.convert_to_tensor(value), values)


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Runs `function` as a tf.function under the strategy, from NumPy values to NumPy values.

    What it returns is computed from the weights that it began with. Its updates are applied at its end.
    """
    signature = inspect.signature(function)
    selects: dict[Any, Select] = {}
    is_collective: list[bool] = []

    def in_replica(inputs: dict[str, Any], wanted: tuple[Any, ...]) -> Any:
        outside = tracing.current
        try:
            results = _read(function(**inputs))
            extras = [_read(selects[key](tracing.collected("outputs")[-1])) for key in wanted]
            is_collective.append(updates.apply_pending())
        finally:
            tracing.current = outside
        return results, extras

    @tf.function(autograph=False, reduce_retracing=True)
    def compiled(wanted: tuple[Any, ...], /, **inputs: Any) -> Any:
        return cluster.strategy.run(lambda: in_replica(inputs, wanted))

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        inputs = {name: tf.convert_to_tensor(np.asarray(value)) for name, value in given.items()}
        asked = {callback: select for callback in callbacks if (select := callback.before_step())}
        selects.update({id(select.__code__): select for select in asked.values()})
        wanted = tuple(id(select.__code__) for select in asked.values())
        if not is_collective:
            compiled.get_concrete_function(wanted, **inputs)
        if is_collective[0]:
            updates.join()
        results, extras = compiled(wanted, **inputs)
        selected = dict(zip(asked, to_numpy(extras), strict=True))
        for callback in list(callbacks):
            callback.after_step(selected.get(callback))
        return to_numpy(results)

    return call
