"""Keras 2, which lives on as tf_keras, under the names that it had. It is loaded on first use."""

import functools
import importlib.util
import os
from pathlib import Path
from types import ModuleType
from typing import Literal

import tensorflow as tf

from tfmigrate_compat import imports

# Submodules that scripts imported from. Their public names are all in the parent.
_FLATTENED = {
    "layers": "advanced_activations convolutional core embeddings merge noise normalization pooling recurrent wrappers",
    "utils": "data_utils generic_utils np_utils vis_utils",
}


def install(api: Literal["v1", "v2"]) -> None:
    """`api` is the TensorFlow whose Keras `import keras` gives. That of 1.x has sessions and graph-mode optimizers."""
    # tf.keras, tf.layers and tf.nn.rnn_cell read this when they are first touched.
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    imports.substitute("keras", functools.partial(_standalone, api))
    # TensorFlow chose where `import tensorflow.keras` looks when it was itself imported, which was before this.
    spec = importlib.util.find_spec("tf_keras")
    if spec and spec.origin:
        tf.__path__.insert(0, str(Path(spec.origin).parent / "api" / "_v2"))


@functools.cache
def _standalone(api: str) -> ModuleType:
    keras = importlib.import_module(f"tf_keras.api._{api}.keras")
    for name, submodules in _FLATTENED.items():
        parent = getattr(keras, name)
        for submodule in submodules.split():
            setattr(parent, submodule, parent)
    return keras
