"""Functions of tf.image whose arguments changed."""

import numbers
from typing import Any

import tensorflow as tf

__all__ = ["resize_images"]


def resize_images(images: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
    """Before 0.11 the height and the width were two arguments."""
    if "new_width" in kwargs:
        height, args = (args[0], args[1:]) if args else (kwargs.pop("new_height"), args)
        args = ([height, kwargs.pop("new_width")], *args)
    elif len(args) > 1 and (isinstance(args[0], numbers.Integral) or getattr(args[0], "shape", None) == ()):
        args = (args[:2], *args[2:])
    return tf.compat.v1.image.resize_images(images, *args, **kwargs)
