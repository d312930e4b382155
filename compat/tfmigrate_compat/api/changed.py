"""Top-level names whose arguments changed by more than their order or spelling."""

from typing import Any

import numpy as np
import tensorflow as tf

__all__ = ["VERSION", "__version__", "ones_initializer", "reverse", "zeros_initializer"]

# Scripts choose between APIs by the version, and this is the newest that the runtime stands in for.
VERSION = __version__ = "1.15.5"


def reverse(tensor: Any, axis: Any = None, name: str | None = None, dims: Any = None) -> tf.Tensor:
    """Before 1.0 the axes were given as one boolean for each dimension."""
    axis = dims if axis is None else axis
    if not tf.is_tensor(axis) and np.asarray(axis).dtype == bool:
        axis = np.flatnonzero(axis)
    elif tf.is_tensor(axis) and axis.dtype == tf.bool:
        axis = tf.where(axis)[:, 0]
    return tf.reverse(tensor, axis, name)


def _also_a_function(initializer: type) -> type:
    """Before 1.0, `tf.zeros_initializer(shape)` was the tensor itself, and not something that makes it."""

    def new(cls: type, *args: Any, **kwargs: Any) -> Any:
        if "shape" in kwargs or (args and not isinstance(args[0], tf.DType | type | str | np.dtype)):
            return initializer()(*args, **kwargs)
        return object.__new__(cls)

    return type(initializer.__name__, (initializer,), {"__new__": new})


zeros_initializer = _also_a_function(tf.compat.v1.zeros_initializer)
ones_initializer = _also_a_function(tf.compat.v1.ones_initializer)
