"""Each placeholder becomes a parameter of the model, passed down to the line that declared it."""

import ast
import keyword
import re

from tfmigrate_sync.convert.arguments import arguments, written
from tfmigrate_sync.convert.chains import Chain, from_model, is_taken_by, pass_down
from tfmigrate_sync.convert.code import literal
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.native import is_native
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.record.facts import Entries, Tensor

STAGE = Stage.INPUTS


def apply(conversion: Conversion) -> None:
    model, given = conversion.model, {}
    declarations = [call for call in conversion.calls() if conversion.code.api(call).startswith("placeholder")]
    computed = _fed_but_computed(conversion)
    for node in [*declarations, *computed]:
        chains = from_model(conversion, node)
        loops = (ast.For, ast.While, ast.ListComp, ast.DictComp, ast.GeneratorExp)
        if any(
            isinstance(outer, loops) for chain in chains for link in chain for outer in conversion.code.ancestors(link)
        ):
            conversion.leave(node, "inputs that are made in a loop cannot become named parameters")
            continue
        for chain in chains:
            given[chain] = name = _name(conversion, chain)
            model.parameters[name] = "None"
    for node, name in pass_down(conversion, given, "None").items():
        if node in computed:
            conversion.replace(node, *written(needs("steps.input_or"), name, node))
        else:
            assert isinstance(node, ast.Call)
            _declare(conversion, node, name)
    for chain, name in given.items():
        for tensor in conversion.values.tensors(chain[-1]):
            if is_taken_by(conversion, chain, tensor.origin):
                model.inputs[tensor.origin] = name


def _fed_but_computed(conversion: Conversion) -> list[ast.AST]:
    """A script may feed any tensor, in place of computing it."""
    feeds = [value for fetch in conversion.model.fetches for value in conversion.values(fetch.feed)]
    keys = {key for feed in feeds if isinstance(feed, Entries) for key, _ in feed.pairs if isinstance(key, Tensor)}
    places = {key: conversion.code.at(key.origin[-1]) for key in keys if key.origin and not key.is_input}
    found = {node for key, node in places.items() if node and key in conversion.values(node)}
    return [node for node in conversion.shown() if node in found]


def _declare(conversion: Conversion, call: ast.Call, name: str) -> None:
    given = arguments(conversion, call)
    if "input" in given:
        conversion.replace(call, *written(needs("steps.input_or"), name, given["input"], shape=given["shape"]))
    else:
        conversion.replace(call, *written(needs("steps.as_input"), name, given["dtype"], shape=given.get("shape")))


def _name(conversion: Conversion, chain: Chain) -> str:
    """What the author called it, if that name means nothing else on the way there."""
    code, node = conversion.code, chain[-1]
    target = _target(conversion, chain)
    label = literal(arguments(conversion, node).get("name")) if isinstance(node, ast.Call) else ...
    parent = code.parents[node]
    if isinstance(parent, ast.Dict) and node in parent.values:
        label = literal(parent.keys[parent.values.index(node)])
    wish = getattr(target, "id", None) or getattr(target, "attr", None) or (label if isinstance(label, str) else "fed")
    wish = re.sub(r"^(?=\d)|\W", "_", wish)
    wish = wish if is_native(wish) and not keyword.iskeyword(wish) else "fed"
    is_free = wish not in conversion.model.parameters and not any(_is_taken(conversion, wish, link) for link in chain)
    conversion.names.add(wish)
    return wish if is_free else conversion.fresh(wish if wish in conversion.model.parameters else f"{wish}_in")


def _target(conversion: Conversion, chain: Chain) -> ast.AST | None:
    """What the input is assigned to, where it is made or in a function that it is returned to."""
    code, values = conversion.code, conversion.values
    made = {tensor for tensor in values.tensors(chain[-1]) if is_taken_by(conversion, chain, tensor.origin)}
    for link in reversed(chain):
        for node in ast.walk(code.statement(link).node or link):
            is_target = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)
            if is_target and (code.assigned(node) is chain[-1] or made & values(node)):
                return node
    return None


def _moves(conversion: Conversion, node: ast.AST) -> bool:
    statements = [each for each in conversion.code.ancestors(node) if isinstance(each, ast.stmt)]
    return node in conversion.model.shown_at_first and any(conversion.code.statement(s).in_model for s in statements)


def _is_taken(conversion: Conversion, name: str, link: ast.AST) -> bool:
    """Whether a parameter of this name would be hidden before `link`, or hide something that is needed."""
    code, model = conversion.code, conversion.model
    function, statement = code.scope(link), code.statement(link).node
    assert statement
    is_host = function is model.host
    for node in code.mentions(name):
        if not (_moves(conversion, node) if is_host else code.is_inside(node, function)):
            continue
        if isinstance(node, ast.arg | ast.Global | ast.Nonlocal):
            return True
        if isinstance(node, ast.Name):
            is_foreign = not any(code.scope(each) is function for each in code.definitions(node))
            is_needed = isinstance(node.ctx, ast.Load) and (is_foreign or code.is_inside(node, statement))
            if is_needed or node.lineno < statement.lineno:
                return True
    return is_host and name in model.shared_names
