"""Writes the model as a SavedModel, for serving."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from . import steps, tracing, weights


class Signature(NamedTuple):
    inputs: Mapping[str, str]  # a key of the request -> the model's parameter
    outputs: Any  # picks the response from the model's outputs; or a dict of functions, each of which picks a part

    def function(self) -> Callable[..., Any]:
        model = tracing.collected("model")[-1]
        specs: dict[str, tf.TensorSpec] = {}

        def respond(**given: Any) -> dict[str, tf.Tensor]:
            with tracing.apart():
                computed = model(**{name: given[key] for key, name in self.inputs.items()})
                picked = tf.nest.map_structure(lambda select: select(computed), self.outputs)
                return {key: tf.convert_to_tensor(each) for key, each in picked.items()}

        def measure(key: str) -> Callable[[tf.TensorSpec], tf.Tensor]:
            return lambda spec: steps.stand_in(specs.setdefault(key, tf.TensorSpec(spec.shape, spec.dtype, key)))

        tf.function(
            lambda: respond(**{key: measure(key) for key in self.inputs}), autograph=False
        ).get_concrete_function()
        return tf.function(respond, autograph=False).get_concrete_function(**specs)


class Builder:
    def __init__(self, export_dir: str | bytes) -> None:
        self.folder = tf.compat.as_str(export_dir)
        self.signatures: Mapping[str, Signature] = {}

    def add_signatures(self, signature_def_map: Mapping[str, Signature] | None = None) -> None:
        self.signatures = signature_def_map or {}

    def save(self) -> str:
        functions = {key: signature.function() for key, signature in self.signatures.items()}
        root = tf.Module()
        root.held = [
            list(weights.by_name.values()),
            [each for each in tracing.everything_made() if isinstance(each, tf.lookup.StaticHashTable)],
        ]
        tf.saved_model.save(root, self.folder, functions)
        return self.folder


def simple_save(export_dir: str, inputs: Mapping[str, str], outputs: steps.Select) -> None:
    builder = Builder(export_dir)
    builder.add_signatures({tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY: Signature(inputs, outputs)})
    builder.save()
