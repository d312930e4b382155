"""Turns a feed into keyword arguments, named after the model's parameters."""

import ast

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.paths import Unreachable
from tfmigrate_sync.convert.text import Part
from tfmigrate_sync.record.facts import Entries, Items, Plain, Tensor, Value


def input_name(conversion: Conversion, key: Value) -> str | None:
    if isinstance(key, Plain) and isinstance(key.constant, str):  # a tensor's name in the graph
        tensors = [v for values in conversion.facts.values.values() for v in values if isinstance(v, Tensor)]
        key = next((tensor for tensor in tensors if f"{tensor.name}:0" == key.constant), key)
    return conversion.model.inputs.get(key.origin) if isinstance(key, Tensor) else None


def _name_of(conversion: Conversion, key: ast.expr | None) -> str | None:
    names = {input_name(conversion, value) for value in conversion.values(key)}
    return names.pop() if len(names) == 1 else None


def as_arguments(conversion: Conversion, feed: ast.expr | None) -> tuple[list[str], list[Part]]:
    """The inputs that a feed may give, and the arguments that pass it."""
    if feed is None:
        return [], []
    if isinstance(feed, ast.Dict) and all(names := [_name_of(conversion, key) for key in feed.keys]):
        parts = [part for name, value in zip(names, feed.values, strict=True) for part in (", ", f"{name}=", value)]
        return [name for name in names if name], parts[1:]
    for value in conversion.values(feed):
        if isinstance(value, Entries) and not all(input_name(conversion, key) for key, _ in value.pairs):
            raise Unreachable("this feeds a tensor that could not be made an input of the model")
    # Other arguments may add other keys.
    return [name for name, default in conversion.model.parameters.items() if default == "None"], ["**", feed]


def name_keys(conversion: Conversion) -> None:
    """In feeds that are built elsewhere, puts the name of each input in place of its tensor."""
    code = conversion.code
    for node in conversion.shown():
        parent = code.parents.get(node)
        is_key = node in getattr(parent, "keys", ()) or node in (getattr(parent, "key", 0), getattr(parent, "slice", 0))
        if isinstance(node, ast.expr) and is_key and conversion.values.tensors(node):
            if name := _name_of(conversion, node):
                conversion.replace(node, f'"{name}"')
            elif node not in conversion.model.traced:
                conversion.leave(node, "this key stands for different inputs at different times")
        elif isinstance(parent, ast.Call) and code.dotted(parent.func) == "zip" and node not in conversion.model.traced:
            lists = [value.values for value in conversion.values(node) if isinstance(value, Items)]
            if lists and lists[0] and all(names := [input_name(conversion, item) for item in lists[0]]):
                conversion.replace(node, "[" + ", ".join(f'"{name}"' for name in names) + "]")
