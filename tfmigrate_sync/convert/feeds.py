"""Turns a feed into keyword arguments, named after the model's parameters."""

import ast
from collections.abc import Iterable

from tfmigrate_sync.convert.arguments import arguments, written
from tfmigrate_sync.convert.code import method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.fetches import Fetch
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.paths import Unreachable
from tfmigrate_sync.convert.text import Part
from tfmigrate_sync.convert.value_parts import leaves
from tfmigrate_sync.record.facts import Entries, Items, Stack, Tensor, Value


def origins(conversion: Conversion, keys: Iterable[Value]) -> set[Stack]:
    """Where the tensors that these keys stand for were made. Anything else has the empty origin."""
    found = leaves(map(conversion.values.looked_up, keys))
    return {key.origin if isinstance(key, Tensor) else () for key in found}


def name_of(conversion: Conversion, keys: Iterable[Value]) -> str | None:
    """The one parameter of the model that these keys stand for."""
    keys = list(keys)
    names = {conversion.model.inputs.get(origin) for origin in origins(conversion, keys)}
    return names.pop() if len(names) == 1 and not any(isinstance(key, Items) for key in keys) else None


def written_out(conversion: Conversion, fetch: Fetch) -> list[str] | None:
    """The input for each key, if the call spells out its feed."""
    names = [name for key in fetch.keys if (name := name_of(conversion, key))]
    return names if len(names) == len(fetch.keys) and (names or not fetch.feed) else None


def keys_of(conversion: Conversion, feed: ast.expr | None) -> list[Value]:
    return [key for value in conversion.values(feed) if isinstance(value, Entries) for key, _ in value.pairs]


def of_hooks(conversion: Conversion) -> list[ast.expr]:
    """The feeds that hooks add to each run."""
    if "train.SessionRunArgs" not in conversion.code.api_names():
        return []
    calls = [call for call in conversion.calls() if conversion.code.api(call) == "train.SessionRunArgs"]
    return [feed for call in calls if (feed := arguments(conversion, call).get("feed_dict"))]


def possible_inputs(conversion: Conversion, feed: ast.expr) -> list[str]:
    """The parameters that a feed which is built elsewhere may give."""
    model = conversion.model
    if not origins(conversion, keys_of(conversion, feed)) <= model.inputs.keys() | model.numbered:
        raise Unreachable("this feeds a tensor that could not be made an input of the model")
    # Other arguments may add other keys.
    return [name for name, default in model.parameters.items() if default == "None" and name != model.more_inputs]


def unpacked(conversion: Conversion, feed: ast.expr) -> list[Part]:
    """The feed as the arguments of a step."""
    return ["**", *(written(needs("numbered.flat"), feed) if conversion.model.has_nested_inputs else [feed])]


def key_nodes(conversion: Conversion) -> list[ast.expr]:
    """The expressions that are used as a key and hold tensors, or their names."""
    nodes = [node for node in conversion.shown() if isinstance(node, ast.expr) and _is_key(conversion, node)]
    return [node for node in nodes if conversion.values.tensors(node) or str(getattr(node, "value", "")).endswith(":0")]


def _is_key(conversion: Conversion, node: ast.AST) -> bool:
    match parent := conversion.code.parents.get(node):
        case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[feed]):
            return key is node and not conversion.values.tensors(feed)
        case ast.Call(func=ast.Attribute(attr="get" | "pop" | "setdefault"), args=[key, *_]):
            return key is node
        case ast.Subscript(value=container, slice=key):
            return key is node and not conversion.values.tensors(container)
    return node in getattr(parent, "keys", ()) or node is getattr(parent, "key", None)


def key_lists(conversion: Conversion) -> list[ast.expr]:
    """The first argument of each `dict(zip(tensors, values))`."""
    code = conversion.code
    zips = [call for call in conversion.calls() if code.dotted(call.func) == "zip" and call.args]
    makers = {call: code.parents[call] for call in zips if call not in conversion.model.traced}
    return [
        call.args[0]
        for call, maker in makers.items()
        if isinstance(maker, ast.Call) and (code.dotted(maker.func) == "dict" or method_name(maker) == "update")
        if conversion.values.tensors(call.args[0])
    ]


def name_keys(conversion: Conversion) -> None:
    """In feeds that are built elsewhere, puts the name of each input in place of its tensor."""
    model, values = conversion.model, conversion.values
    for node in key_nodes(conversion):
        if name := name_of(conversion, values(node)):
            conversion.replace(node, f'"{name}"')
        elif values.tensors(node) and origins(conversion, values(node)) <= model.numbered:
            conversion.replace(node, *written(needs("numbered.key"), node))
        elif node not in model.traced and origins(conversion, values(node)) != {()}:
            conversion.leave(node, "this key is not one of the model's inputs")
    for node in key_lists(conversion):
        lists = [value.values for value in values(node) if isinstance(value, Items)]
        if origins(conversion, values(node)) <= model.numbered:
            conversion.replace(node, *written("map", needs("numbered.key"), node))
        elif lists and all(names := [name_of(conversion, [item]) for item in lists[0]]):
            conversion.replace(node, "[" + ", ".join(f'"{name}"' for name in names) + "]")
