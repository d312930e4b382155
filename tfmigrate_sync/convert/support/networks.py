"""Keras's models, as layers that call other layers."""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from . import objects, steps, weights


def Input(
    shape: Any = None, name: str | None = None, dtype: Any = None, tensor: Any = None, batch_shape: Any = None
) -> tf.Tensor:
    """`tensor` is the step's value for it. Without one, the model only serves to be called on other tensors."""
    if shape is None and batch_shape is None:
        return tf.identity(tensor)
    dtype = dtype or (tensor.dtype if hasattr(tensor, "op") and tensor.dtype.is_integer else tf.float32)
    return tf.identity(steps.as_input(tensor, dtype, batch_shape or [None, *tf.nest.flatten(shape)]))


class Model(objects.Layer):
    """The layers that led from `inputs` to `outputs`. A subclass has a `call` of its own instead."""

    def __init__(self, inputs: Any = None, outputs: Any = None, name: str | None = None) -> None:
        super().__init__(name=name)
        self.inputs, self.outputs = tf.nest.flatten(inputs), tf.nest.flatten(outputs)
        self.input, self.output = (each[0] if len(each) == 1 else each for each in (self.inputs, self.outputs))
        self.turns: list[tuple[Any, ...]] = []  # each call of a layer: the layer, its inputs and its `training`
        for each in self.outputs if outputs is not None else ():
            self._find_turns(each)

    def _find_turns(self, tensor: Any) -> None:
        if any(tensor is each for each in self.inputs):
            return
        if not hasattr(tensor, "made_by"):
            raise ValueError(f"Only layers may lie between a model's inputs and outputs. Put {tensor} in a Lambda.")
        layer, inputs, training, _ = tensor.made_by
        if not any(turn[0] is layer and turn[1] is inputs for turn in self.turns):
            for each in tf.nest.flatten(inputs):
                self._find_turns(each)
            self.turns.append((layer, inputs, training))

    def call(self, inputs: Any, training: Any = None, update: bool = True) -> Any:
        given = {id(old): new for old, new in zip(self.inputs, tf.nest.flatten(inputs), strict=True)}
        results: dict[tuple[int, int], list[Any]] = {}

        def value(tensor: Any) -> Any:
            if id(tensor) in given:
                return given[id(tensor)]
            layer, its_inputs, _, place = tensor.made_by
            return results[id(layer), id(its_inputs)][place]

        for layer, its_inputs, fixed in self.turns:
            outputs = _call(layer, tf.nest.map_structure(value, its_inputs), fixed, update)
            results[id(layer), id(its_inputs)] = tf.nest.flatten(outputs)
        outputs = list(map(value, self.outputs))
        return outputs[0] if len(outputs) == 1 else outputs

    @property
    def layers(self) -> list[objects.Layer]:
        held = tf.nest.flatten([v for name, v in vars(self).items() if not name.startswith(("input", "output"))])
        return list(dict.fromkeys(each for each in held if isinstance(each, objects.Layer)))

    def get_layer(self, name: str | None = None, index: int = 0) -> objects.Layer:
        return next(layer for layer in self.layers if layer.name == name) if name else self.layers[index]

    def summary(self) -> None:
        for layer in self.layers:
            print(f"{layer.name:<40}{layer.count_params():>12,}")
        print(f"{'Total params:':<40}{self.count_params():>12,}")


def _call(layer: objects.Layer, inputs: Any, training: Any, update: bool) -> Any:
    is_stock = isinstance(layer, objects.Function) or type(layer) in (Model, Sequential)
    return layer(inputs, training=training, **{"update": update} if is_stock else {})


class Sequential(Model):
    """If its first layer has an `input_shape`, it has an `output` for the step's value `tensor`."""

    def __init__(
        self, layers: Sequence[objects.Layer] = (), name: str | None = None, tensor: Any = None, update: bool = True
    ) -> None:
        objects.Layer.__init__(self, name=name)
        self.members, self.input_tensor, self.is_updating = list(layers), tensor, update

    def add(self, layer: objects.Layer, tensor: Any = None, update: bool = True) -> None:
        self.members.append(layer)
        self.input_tensor = self.input_tensor if tensor is None else tensor
        self.is_updating &= update

    def call(self, inputs: Any, training: Any = None, update: bool = True) -> Any:
        # Only a model that had to wait for its inputs put its own name before those of its variables.
        with weights.scope(weights.Scope() if self.members[0].expected_shape else self.scope):
            return functools.reduce(lambda x, layer: _call(layer, x, training, update), self.members, inputs)

    def _input(self, tensor: Any) -> tf.Tensor:
        return Input(self.members[0].expected_shape, None, getattr(self.members[0], "input_dtype", None), tensor)

    def __getattr__(self, name: str) -> Any:
        if name not in ("input", "inputs", "output", "outputs") or not self.members[0].expected_shape:
            raise AttributeError(name)
        self.input = self._input(self.input_tensor)
        self.output = self.call(self.input, update=self.is_updating)
        self.inputs, self.outputs = [self.input], [self.output]
        return vars(self)[name]

    @property
    def layers(self) -> list[objects.Layer]:
        if self.members and self.members[0].expected_shape and self.members[-1].scope is None:
            self.call(self._input(None), False, False)  # makes the variables
        return self.members
