"""Changes to TensorFlow itself that legacy scripts and tf-slim need."""

import importlib
import warnings
from types import ModuleType

import tensorflow as tf
from tensorflow.python.autograph.core import config as autograph_config
from tensorflow.python.layers import normalization
from tensorflow.python.util import deprecation
from tensorflow.python.util.lazy_loader import LazyLoader

from tfmigrate_compat.imports import when_imported

# Names that tf-slim still reads from internal modules that no longer have them.
SLIM_NEEDS = {
    "framework.ops": {"IndexedSlices": tf.IndexedSlices, "Tensor": tf.Tensor},
    "ops.array_ops": {"stack": tf.stack, "unstack": tf.unstack},
    "ops.control_flow_ops": {name: getattr(tf.compat.v1, name) for name in ("Assert", "case", "cond", "while_loop")},
    "ops.variable_scope": {"variable": tf.compat.v1.Variable},
}


def install() -> None:
    # Nearly every call of a legacy script is deprecated, which its user knows.
    deprecation._PRINT_DEPRECATION_WARNINGS = False
    warnings.filterwarnings("ignore", r"`(tf|layer)\.[\w.]+` is deprecated", UserWarning)
    tf.compat.v1.disable_v2_behavior()
    # Inside Dataset.map, AutoGraph would rewrite our adapters, though it leaves the functions behind them alone.
    autograph_config.CONVERSION_RULES += (autograph_config.DoNotConvert("tfmigrate_compat"),)
    # Renamed in 1.0.
    tf.TensorArray.pack = tf.TensorArray.stack
    tf.TensorArray.unpack = tf.TensorArray.unstack
    # TensorFlow looks for batch norm at tf_keras.legacy_tf_layers, which has moved below tf_keras.src.
    normalization.normalization = LazyLoader(
        "normalization", vars(normalization), "tf_keras.src.legacy_tf_layers.normalization"
    )
    when_imported("tf_slim", _restore_internals)


def _restore_internals(slim: ModuleType) -> None:
    for module, names in SLIM_NEEDS.items():
        vars(importlib.import_module(f"tensorflow.python.{module}")).update(names)
