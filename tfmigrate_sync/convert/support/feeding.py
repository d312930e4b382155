"""Readers whose dataset is made from the model's inputs, or is chosen anew for each step."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from . import batches, tracing

_by_handle: dict[str, batches.Reader] = {}
_step_inputs: dict[str, Any] = {}  # of the step that is being called


def output_types(dataset: tf.data.Dataset) -> Any:
    return tf.nest.map_structure(lambda spec: spec.dtype, dataset.element_spec)


def output_shapes(dataset: tf.data.Dataset) -> Any:
    return tf.nest.map_structure(lambda spec: spec.shape, dataset.element_spec)


def _specs(types: Any, shapes: Any) -> Any:
    if isinstance(types, dict):
        return {key: _specs(each, shapes and shapes[key]) for key, each in types.items()}
    if isinstance(types, tuple | list):
        return tuple(_specs(each, shapes and shapes[at]) for at, each in enumerate(types))
    return tf.TensorSpec(shapes, types)


def _no_elements(types: Any, shapes: Any) -> tf.data.Dataset:
    return tf.data.Dataset.from_generator(tuple, output_signature=_specs(types, shapes))


def empty_reader(output_types: Any, output_shapes: Any = None) -> batches.Reader:
    """Has nothing to read until it is restarted on a dataset."""
    return batches.Reader(_no_elements(output_types, output_shapes))


def fed_reader(dataset: tf.data.Dataset, start: bool) -> batches.Reader:
    """The reader of a dataset that is made from inputs. With `start`, this pass restarts it."""
    reader = tracing.once(lambda: empty_reader(output_types(dataset), output_shapes(dataset)))
    if start:
        start_on(reader, dataset)
    return reader


def start_on(reader: batches.Reader, dataset: tf.data.Dataset) -> None:
    tracing.collect("starts", (reader, dataset))


def restarts(function: Callable[..., None]) -> Callable[..., None]:
    """Decorates a function that passes inputs to the model, to restart the readers of the datasets made from them."""
    readers: list[batches.Reader] = []

    @tf.function(autograph=False, reduce_retracing=True)
    def make_datasets(step_inputs: dict[str, tf.Tensor]) -> list[tf.data.Dataset]:
        with tracing.apart():
            function(**step_inputs)
            readers[:], datasets = zip(*tracing.collected("starts"), strict=True)
        return list(datasets)

    @functools.wraps(function)
    def call(**inputs: Any) -> None:
        datasets = make_datasets({name: tf.constant(np.asarray(value)) for name, value in inputs.items()})
        for reader, dataset in zip(readers, datasets, strict=True):
            reader.restart(dataset)

    return call


def handle_of(reader: batches.Reader) -> str:
    """What to pass to a step, for a ChosenReader to read from this reader."""
    handle = next((handle for handle, each in _by_handle.items() if each is reader), f"reader {len(_by_handle)}")
    _by_handle[handle] = reader
    return handle


class ChosenReader(batches.Reader):
    """Reads from the reader whose handle the step was given as the input `name`."""

    def __init__(self, name: str, output_types: Any, output_shapes: Any = None) -> None:
        super().__init__(_no_elements(output_types, output_shapes))
        self.name = name

    def read(self) -> Any:
        return _by_handle[tf.constant(_step_inputs[self.name]).numpy().decode()].read()


def choosing(step: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a step that takes a handle. Batches are read before the step runs, so the choice is made here."""

    @functools.wraps(step)
    def call(*wanted: Any, **inputs: Any) -> Any:
        _step_inputs.update(inputs)
        return step(*wanted, **inputs)

    return call
