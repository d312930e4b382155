"""Keras 2, which lives on as tf_keras, under the names that it had. It is loaded on first use."""

import functools
import importlib
import os

from tfmigrate_compat import imports


def install() -> None:
    # tf.keras, tf.layers and tf.nn.rnn_cell read this when they are first touched.
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    imports.substitute("keras", functools.partial(importlib.import_module, "tf_keras"))
