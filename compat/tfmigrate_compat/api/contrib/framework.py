"""Names of tf.contrib.framework that are now internal to TensorFlow or tf-slim."""

from tensorflow.python.framework.ops import get_name_scope, prepend_name_scope, strip_name_scope
from tensorflow.python.framework.smart_cond import smart_case, smart_cond, smart_constant_value
from tensorflow.python.util.deprecation import deprecated, deprecated_arg_values, deprecated_args
from tf_slim.ops import variables

__all__ = [
    "deprecated",
    "deprecated_arg_values",
    "deprecated_args",
    "get_name_scope",
    "prepend_name_scope",
    "smart_case",
    "smart_cond",
    "smart_constant_value",
    "strip_name_scope",
    "variables",
]
