"""Changes to TensorFlow itself that legacy scripts and tf-slim need."""

import importlib
import warnings
from types import ModuleType
from typing import Any

import tensorflow as tf
from tensorflow.python.autograph.core import config as autograph_config
from tensorflow.python.layers import normalization
from tensorflow.python.ops import variable_scope
from tensorflow.python.util import deprecation, nest
from tensorflow.python.util.lazy_loader import LazyLoader

from tfmigrate_compat.imports import when_imported

# Names that tf-slim still reads from internal modules that no longer have them.
SLIM_NEEDS = {
    "framework.ops": {"IndexedSlices": tf.IndexedSlices, "Tensor": tf.Tensor},
    "ops.array_ops": {"stack": tf.stack, "unstack": tf.unstack},
    "ops.control_flow_ops": {name: getattr(tf.compat.v1, name) for name in ("Assert", "case", "cond", "while_loop")},
    "ops.variable_scope": {"variable": tf.compat.v1.Variable},
}


def install(before_1_0: bool) -> None:
    # Nearly every call of a legacy script is deprecated, which its user knows.
    deprecation._PRINT_DEPRECATION_WARNINGS = False
    warnings.filterwarnings("ignore", r"`(tf|layer)\.[\w.]+` is deprecated", UserWarning)
    tf.compat.v1.disable_v2_behavior()
    # Inside Dataset.map, AutoGraph would rewrite our adapters, though it leaves the functions behind them alone.
    autograph_config.CONVERSION_RULES += (autograph_config.DoNotConvert("tfmigrate_compat"),)
    # Renamed in 1.0.
    tf.TensorArray.pack = tf.TensorArray.stack
    tf.TensorArray.unpack = tf.TensorArray.unstack
    # Renamed in 2.x. contrib.framework.nest was this internal module.
    nest.is_sequence = nest.is_nested
    # TensorFlow looks for batch norm at tf_keras.legacy_tf_layers, which has moved below tf_keras.src.
    normalization.normalization = LazyLoader(
        "normalization", vars(normalization), "tf_keras.src.legacy_tf_layers.normalization"
    )
    when_imported("tf_slim", _restore_internals)
    if before_1_0:
        _default_to_unit_scaling()


def _default_to_unit_scaling() -> None:
    """`get_variable` has defaulted to Glorot's initializer only since 1.0."""
    default = variable_scope._VariableStore._get_default_initializer

    def old_default(store: Any, name: str, shape: Any = None, dtype: tf.DType = tf.float32) -> Any:
        if not dtype.is_floating:
            return default(store, name, shape, dtype)
        return tf.compat.v1.uniform_unit_scaling_initializer(dtype=dtype), False

    variable_scope._VariableStore._get_default_initializer = old_default


def _restore_internals(slim: ModuleType) -> None:
    for module, names in SLIM_NEEDS.items():
        vars(importlib.import_module(f"tensorflow.python.{module}")).update(names)
