"""Each placeholder becomes a parameter of the model, passed down to the line that declared it."""

import ast
import keyword
import re

from tfmigrate_sync.convert import feeds
from tfmigrate_sync.convert.arguments import arguments, written
from tfmigrate_sync.convert.chains import Chain, from_model, is_taken_by, pass_down
from tfmigrate_sync.convert.code import literal
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.native import is_native
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.value_parts import leaves
from tfmigrate_sync.record.facts import Items, Stack, Tensor

STAGE = Stage.INPUTS

_DECLARATIONS = {"placeholder": "as_input", "placeholder_with_default": "input_or"}
_DECLARATIONS |= dict.fromkeys(("sparse_placeholder", "sparse.placeholder"), "sparse_input")
_NAMELESS = "fed"
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.DictComp, ast.GeneratorExp)


def apply(conversion: Conversion) -> None:
    model, code, values = conversion.model, conversion.code, conversion.values
    declarations = [call for call in conversion.calls() if code.api(call) in _DECLARATIONS]
    computed = _fed_but_computed(conversion)
    chains = {node: from_model(conversion, node) for node in [*declarations, *computed]}
    names = _names(conversion, [chain for ways in chains.values() for chain in ways])
    made = {
        chain: {each.origin for each in values.tensors(chain[-1]) if is_taken_by(conversion, chain, each.origin)}
        for chain in names
    }
    model.inputs |= {origin: name for chain, name in names.items() for origin in made[chain]}
    nested = {node for node in chains if "sparse" in code.api(node) or any(isinstance(v, Items) for v in values(node))}
    model.has_nested_inputs = bool(nested)
    numbered = nested | {chain[-1] for chain in names if _is_in_loop(conversion, chain)}
    _spread(conversion, numbered, made)
    if numbered:
        model.more_inputs = conversion.fresh("more_inputs")
    given = {chain: model.more_inputs if chain[-1] in numbered else name for chain, name in names.items()}
    model.parameters |= dict.fromkeys(given.values(), "None")
    for node, name in pass_down(conversion, given, "None").items():
        stem = [f'"{names[chains[node][0]]}"'] * (node in numbered)
        _declare(conversion, node, "numbered" if stem else "steps", [*stem, name])
    for node in declarations:
        if not chains[node]:
            conversion.leave(node, "no plain call leads to this placeholder, so it cannot be passed its value")


def _is_in_loop(conversion: Conversion, chain: Chain) -> bool:
    return any(isinstance(outer, _LOOPS) for link in chain for outer in conversion.code.ancestors(link))


def _spread(conversion: Conversion, numbered: set[ast.AST], made: dict[Chain, set[Stack]]) -> None:
    """Adds the inputs that a key stands for by turns. Such a key must ask the tensor for its name."""
    model, values = conversion.model, conversion.values
    keys = [node for node in feeds.key_nodes(conversion) if node not in model.traced]
    lists = [feeds.origins(conversion, values(node)) for node in feeds.key_lists(conversion)]
    while True:
        model.numbered = {origin for chain in made if chain[-1] in numbered for origin in made[chain]}
        model.inputs = {origin: name for origin, name in model.inputs.items() if origin not in model.numbered}
        spelled = {fetch.feed for fetch in model.fetches}
        spelled -= {fetch.feed for fetch in model.fetches if feeds.written_out(conversion, fetch) is None}
        unnamed = [key for key in keys if conversion.code.parents[key] not in spelled]
        groups = [feeds.origins(conversion, values(k)) for k in unnamed if not feeds.name_of(conversion, values(k))]
        reached = set().union(*groups, *(group for group in lists if group & model.numbered))
        more = {chain[-1] for chain in made if made[chain] & reached} - numbered
        if not more:
            return
        numbered |= more


def _fed_but_computed(conversion: Conversion) -> list[ast.AST]:
    """A script may feed any tensor, in place of computing it."""
    given = [*(fetch.feed for fetch in conversion.model.fetches), *feeds.of_hooks(conversion)]
    keys = [key for feed in given for key in feeds.keys_of(conversion, feed)]
    fed = {key for key in leaves(keys) if isinstance(key, Tensor) and key.origin and not key.is_input}
    places = {key: conversion.code.at(key.origin[-1]) for key in fed}
    found = {node for key, node in places.items() if node and key in conversion.values.tensors(node)}
    return [node for node in conversion.shown() if node in found and conversion.code.api(node) not in _DECLARATIONS]


def _declare(conversion: Conversion, node: ast.AST, module: str, source: list[str]) -> None:
    """`source` are the arguments from which the support module's function takes the value."""
    if not isinstance(node, ast.Call) or conversion.code.api(node) not in _DECLARATIONS:
        conversion.replace(node, *written(needs(f"{module}.input_or"), *source, node))
        return
    given, function = arguments(conversion, node), _DECLARATIONS[conversion.code.api(node)]
    first = given.get("input") or given["dtype"]
    conversion.replace(node, *written(needs(f"{module}.{function}"), *source, first, shape=given.get("shape")))


def _names(conversion: Conversion, chains: list[Chain]) -> dict[Chain, str]:
    """An input that only other arguments make stands in for the recorded one of the same name."""
    ran = {chain for chain in chains if all(map(conversion.values.recorded, chain))}
    names: dict[Chain, str] = {}
    first: dict[str, str] = {}
    taken: set[str] = set()
    for chain in sorted(chains, key=lambda each: each not in ran):
        wish = _wish(conversion, chain)
        if chain in ran or wish not in first or wish == _NAMELESS:
            is_free = wish not in taken and not any(_is_taken(conversion, wish, link) for link in chain)
            conversion.names.add(wish)
            names[chain] = wish if is_free else conversion.fresh(wish if wish in taken else f"{wish}_in")
            taken.add(names[chain])
            first.setdefault(wish, names[chain])
        else:
            names[chain] = first[wish]
    return {chain: names[chain] for chain in chains}


def _wish(conversion: Conversion, chain: Chain) -> str:
    """What the author called an input."""
    code, node = conversion.code, chain[-1]
    target = _target(conversion, chain)
    label = literal(arguments(conversion, node).get("name")) if isinstance(node, ast.Call) else ...
    parent = code.parents[node]
    if isinstance(parent, ast.Dict) and node in parent.values:
        label = literal(parent.keys[parent.values.index(node)])
    wish = getattr(target, "id", None) or getattr(target, "attr", None) or (label if isinstance(label, str) else "")
    wish = re.sub(r"^(?=\d)|\W", "_", wish)
    wish = wish if is_native(wish) else re.sub("placeholders?_?", "", wish)
    return wish if wish.isidentifier() and is_native(wish) and not keyword.iskeyword(wish) else _NAMELESS


def _target(conversion: Conversion, chain: Chain) -> ast.AST | None:
    """What the input is assigned to, where it is made or in a function that it is returned to."""
    code, values = conversion.code, conversion.values
    made = {tensor for tensor in values.tensors(chain[-1]) if is_taken_by(conversion, chain, tensor.origin)}
    for link in reversed(chain):
        for node in ast.walk(code.statement(link).node or link):
            is_target = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)
            source = code.assigned(node) if is_target else None
            is_list = isinstance(source, ast.ListComp) and source.elt is link
            if is_target and (source is chain[-1] or is_list or made & values(node)):
                return node
    # Code that never ran: `x, y = inputs()`, which ends in `return placeholder(...), placeholder(...)`.
    match code.parents[chain[-1]], code.statement(chain[-2 if chain[1:] else -1]).node:
        case ast.Tuple(elts=items), ast.Assign(targets=[ast.Tuple(elts=targets)]) if len(items) == len(targets):
            return targets[items.index(chain[-1])]  # type: ignore[arg-type]
        case ast.Return(), ast.Assign(targets=[target]):
            return target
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
            own = [each for each in code.definitions(node) if code.scope(each) is function]
            is_foreign = not any(_moves(conversion, each) or not is_host for each in own)
            is_needed = isinstance(node.ctx, ast.Load) and (is_foreign or code.is_inside(node, statement))
            if is_needed or node.lineno < statement.lineno:
                return True
    return is_host and name in model.shared_names
