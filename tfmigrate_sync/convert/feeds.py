"""Turns a feed into keyword arguments, named after the model's parameters."""

import ast
from collections.abc import Iterable

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.fetches import Fetch
from tfmigrate_sync.convert.paths import Unreachable
from tfmigrate_sync.record.facts import Entries, Items, Tensor, Value


def input_name(conversion: Conversion, key: Value) -> str | None:
    key = conversion.values.looked_up(key)
    return conversion.model.inputs.get(key.origin) if isinstance(key, Tensor) else None


def _name_of(conversion: Conversion, keys: Iterable[Value]) -> str | None:
    names = {input_name(conversion, key) for key in keys}
    return names.pop() if len(names) == 1 else None


def written_out(conversion: Conversion, fetch: Fetch) -> list[str] | None:
    """The input for each key, if the call spells out its feed."""
    names = [name for key in fetch.keys if (name := _name_of(conversion, key))]
    return names if len(names) == len(fetch.keys) and (names or not fetch.feed) else None


def possible_inputs(conversion: Conversion, feed: ast.expr | None) -> list[str]:
    """Those that a feed which is built elsewhere may give."""
    for value in conversion.values(feed):
        if isinstance(value, Entries) and not all(input_name(conversion, key) for key, _ in value.pairs):
            raise Unreachable("this feeds a tensor that could not be made an input of the model")
    # Other arguments may add other keys.
    return [name for name, default in conversion.model.parameters.items() if default == "None"]


def _is_key(conversion: Conversion, node: ast.AST) -> bool:
    match parent := conversion.code.parents.get(node):
        case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[feed]):
            return key is node and not conversion.values.tensors(feed)
        case ast.Call(func=ast.Attribute(attr="get" | "pop" | "setdefault"), args=[key, *_]):
            return key is node
    return node in getattr(parent, "keys", ()) or node in (getattr(parent, "key", 0), getattr(parent, "slice", 0))


def name_keys(conversion: Conversion) -> None:
    """In feeds that are built elsewhere, puts the name of each input in place of its tensor."""
    code = conversion.code
    for node in conversion.shown():
        parent = code.parents.get(node)
        is_key = _is_key(conversion, node)
        if isinstance(node, ast.expr) and is_key and conversion.values.tensors(node):
            if name := _name_of(conversion, conversion.values(node)):
                conversion.replace(node, f'"{name}"')
            elif node not in conversion.model.traced:
                conversion.leave(node, "this key stands for different inputs at different times")
        elif is_key and isinstance(node, ast.Constant) and str(node.value).endswith(":0"):
            if name := _name_of(conversion, conversion.values(node)):
                conversion.replace(node, f'"{name}"')
        elif isinstance(parent, ast.Call) and code.dotted(parent.func) == "zip" and node not in conversion.model.traced:
            lists = [value.values for value in conversion.values(node) if isinstance(value, Items)]
            if lists and lists[0] and all(names := [input_name(conversion, item) for item in lists[0]]):
                conversion.replace(node, "[" + ", ".join(f'"{name}"' for name in names) + "]")
