"""Inputs that cannot be parameters of their own, because a loop makes them or they are parts of a structure.

The model gets them all in one dict. Each tensor knows its name there, so that a feed can be keyed by `key(tensor)`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from . import steps, tracing

Given = Mapping[str, Any] | None


class SparseValue(NamedTuple):
    indices: Any
    values: Any
    dense_shape: Any


def _next_name(stem: str) -> str:
    return f"{stem}_no{tracing.occurrence(('input', stem))}"


def _labelled(tensor: Any, name: Any) -> Any:
    tensor.input_name = name
    return tensor


def as_input(stem: str, given: Given, dtype: Any, shape: Any = None) -> tf.Tensor:
    """The next input of this stem."""
    name = _next_name(stem)
    return _labelled(tf.identity(steps.as_input((given or {}).get(name), dtype, shape)), name)


def input_or(stem: str, given: Given, default: Any, shape: Any = None) -> Any:
    """`default`, which may be a structure such as a recurrent state, but for the parts that the step passed."""

    def part(tensor: Any) -> tf.Tensor:
        name = _next_name(stem)
        return _labelled(tf.identity(steps.input_or((given or {}).get(name), tensor, shape)), name)

    return tf.nest.map_structure(part, default) if shape is None else part(default)


def sparse_input(stem: str, given: Given, dtype: Any, shape: Any = None) -> tf.SparseTensor:
    rank = None if shape is None else len(shape)
    layouts = [(tf.int64, [None, rank]), (dtype, [None]), (tf.int64, [rank])]
    parts = tuple(as_input(stem, given, *layout) for layout in layouts)
    return _labelled(tf.SparseTensor(*parts), key(parts))


def key(tensors: Any) -> Any:
    """What stands for an input, or a tuple of them, in a feed."""
    return tuple(map(key, tensors)) if isinstance(tensors, tuple) else getattr(tensors, "input_name", tensors)


def flat(feed: Mapping[Any, Any]) -> dict[str, Any]:
    """A feed with one name for each array."""
    found: dict[str, Any] = {}
    for name, value in feed.items():
        found |= flat(dict(zip(name, value, strict=True))) if isinstance(name, tuple) else {name: value}
    return found
