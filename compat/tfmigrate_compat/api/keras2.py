"""Keras 2, which lives on as tf_keras, under the names that it had. It is loaded on first use."""

import functools
import importlib.util
import os
from pathlib import Path
from types import ModuleType
from typing import Literal

import tensorflow as tf

from tfmigrate_compat import imports
from tfmigrate_compat.api import names


def install(api: Literal["v1", "v2"]) -> None:
    """`api` is the TensorFlow whose Keras `import keras` gives. That of 1.x has sessions and graph-mode optimizers."""
    # tf.keras, tf.layers and tf.nn.rnn_cell read this when they are first touched.
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    imports.substitute("keras", functools.partial(_standalone, api))
    imports.when_imported("tf_keras.src.engine.base_layer_utils", _keep_constants_in_the_graph)
    # TensorFlow chose where `import tensorflow.keras` looks when it was itself imported, which was before this.
    spec = importlib.util.find_spec("tf_keras")
    if spec and spec.origin:
        tf.__path__.insert(0, str(Path(spec.origin).parent / "api" / "_v2"))


def _keep_constants_in_the_graph(module: ModuleType) -> None:
    """A layer that follows plain ops would compute their constants in a local session, which has no ps."""
    vars(module)["_UNSAFE_GRAPH_OP_LAYER_CREATION"] = not tf.executing_eagerly()


@functools.cache
def _standalone(api: str) -> ModuleType:
    keras = importlib.import_module(f"tf_keras.api._{api}.keras")
    for name, submodules in names.KERAS_FLATTENED.items():
        parent = getattr(keras, name)
        for submodule in submodules.split():
            setattr(parent, submodule, parent)
    return keras
