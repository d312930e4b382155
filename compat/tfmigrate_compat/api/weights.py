"""Variable scopes, for the modules that converted code gets a copy of. There, its own `weights` takes this place."""

from typing import Any

import tensorflow.compat.v1 as tf

scope = tf.variable_scope


def get(name: str, shape: Any = None, dtype: Any = None, initializer: Any = None) -> tf.Variable:
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE, auxiliary_name_scope=False):
        return tf.get_variable(name, shape, dtype, initializer)
