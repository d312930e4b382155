"""Steps whose caller chooses, by name, what they compute."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from . import steps


def step(function: Callable[..., Mapping[str, Any]]) -> Callable[..., Any]:
    """`function` takes the set of names that are wanted, and returns every value by name.

    The step takes names in any structure of lists and dicts, and gives their values in the same structure.
    """

    @functools.cache
    def step_for(names: frozenset[str]) -> Callable[..., Any]:
        def compute(**inputs: Any) -> dict[str, Any]:
            values = function(names, **inputs)
            return {name: values[name] for name in sorted(names)}

        return steps.step(compute)

    @functools.wraps(function)
    def call(wanted: Any, /, **inputs: Any) -> Any:
        values = step_for(frozenset(tf.nest.flatten(wanted)))(**inputs)
        return tf.nest.map_structure(values.get, wanted)

    return call
