"""Operators, indexing, and the methods of text, lists and dicts."""

import ast
import operator
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from tfmigrate_sync.source.flow.state import State
from tfmigrate_sync.source.flow.values import (
    MAX_LENGTH,
    MORE,
    NONE,
    Call,
    Native,
    NotPlain,
    Opaque,
    Thing,
    Value,
    items_of,
    merge,
    plain,
    sources_in,
    unknown,
    wrap,
)

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv},
    **{ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.BitAnd: operator.and_, ast.BitOr: operator.or_},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le},
    **{ast.Gt: operator.gt, ast.GtE: operator.ge, ast.USub: operator.neg, ast.UAdd: operator.pos},
}
_TEXT_METHODS = re.compile(r"[lr]?(strip|split|find|index|partition)|(start|end)swith|is\w+|count|format|join|replace")
_OTHER_TEXT_METHODS = {"capitalize", "decode", "encode", "lower", "splitlines", "title", "upper"}
_HUGE_FIELD = re.compile(r"[%{][^%{}]{0,8}\d{7}")


def compute(state: State, function: Callable[..., Any], *args: Value, **keywords: Value) -> Value:
    """Applies a Python function that has no effects, if all its arguments are known."""
    reasons = (*args, *keywords.values())
    try:
        result = function(*map(plain, args), **{name: plain(value) for name, value in keywords.items()})
    except (LookupError, ValueError, TypeError) as error:
        return state.fail(type(error).__name__, *reasons)
    except (NotPlain, ArithmeticError, AttributeError, SyntaxError, re.error):
        return unknown(*reasons)
    if isinstance(result, int) and result.bit_length() > 64:
        return unknown(*reasons)
    return wrap(result).depending_on(sources_in(*reasons))


def binary(state: State, function: Callable[..., Any], left: Value, right: Value) -> Value:
    one, other, sources = left.data, right.data, left.sources | right.sources
    if function is operator.add and isinstance(one, list | tuple) and type(other) is type(one):
        fits = len(one) + len(other) < MAX_LENGTH
        return Value(function(one, other), sources, left.at) if fits else unknown(left, right)
    if function is operator.mul:
        for sequence, times in (one, other), (other, one):
            if isinstance(sequence, str | bytes | list | tuple) and isinstance(times, int):
                fits = len(sequence) * times < MAX_LENGTH
                return Value(sequence * times, sources) if fits else unknown(left, right)
    if function is operator.mod and isinstance(one, str) and _HUGE_FIELD.search(one):
        return unknown(left, right)
    return compute(state, function, left, right)


def compare(state: State, comparison: ast.cmpop, left: Value, right: Value) -> Value:
    negated = isinstance(comparison, ast.NotIn | ast.IsNot)
    if isinstance(comparison, ast.In | ast.NotIn):
        result = _contains(state, right, left)
    else:
        state.mention(left, [right])
        state.mention(right, [left])
        if not isinstance(comparison, ast.Is | ast.IsNot):
            return compute(state, OPERATORS[type(comparison)], left, right)
        same = left.data is right.data or (isinstance(left.data, str | int) and repr(left.data) == repr(right.data))
        result = Value(same, left.sources | right.sources) if left.known and right.known else unknown(left, right)
    return compute(state, operator.not_, result) if negated else result


def _contains(state: State, container: Value, member: Value) -> Value:
    if isinstance(container.data, Thing) and (test := getattr(container.data, "contains", None)):
        return test(state, member)
    container = contents(state, container)
    state.mention(container, [member])
    if isinstance(member.data, str):
        state.trace.asked_for.add(member.data)
    if isinstance(container.data, str) or (items := items_of(container)) is None:
        return compute(state, operator.contains, container, member)
    state.mention(member, items)
    return compute(state, operator.contains, Value(items), member)


def contents(state: State, value: Value) -> Value:
    return value.data.contents(state).depending_on(value.sources) if isinstance(value.data, Thing) else value


def each_option(state: State, value: Value, action: Callable[[Value], Value]) -> Value:
    options = value.data.options
    return state.either(value.sources, [partial(action, option) for option in options]).depending_on(value.sources)


def item(state: State, owner: Value, key: Value) -> Value:
    data = owner.data
    if isinstance(data, Opaque):
        state.mention(owner, [key])
        if data.options:
            return each_option(state, owner, lambda option: item(state, option, key))
        return state.journal.part_of(owner, unknown(owner, key)) if state.journal else unknown(owner, key)
    if isinstance(data, Thing):
        return data.item(state, key).depending_on(owner.sources)
    if not isinstance(data, list | tuple | dict):
        return compute(state, operator.getitem, owner, key)
    sources = owner.sources | key.sources
    if items_of(owner) is None:
        return unknown(owner, key)
    if isinstance(data, dict):
        state.mention(key, map(wrap, data))
    try:
        found = data[plain(key)]
    except NotPlain:
        choices = list(data.values() if isinstance(data, dict) else data)
        is_slice = isinstance(key.data, Opaque) and key.data.name == "slice"
        return unknown(owner, key) if is_slice or not choices else merge(choices, sources).depending_on(sources)
    except (LookupError, TypeError, ValueError) as error:
        failed = state.fail(type(error).__name__, owner, key)
        if isinstance(key.data, str) and not state.guards:
            state.trace.lacked.add(key.data)
        return failed
    return found.depending_on(sources) if isinstance(found, Value) else Value(found, sources, owner.at)


def set_item(state: State, owner: Value, key: Value, value: Value) -> None:
    data = owner.data
    if isinstance(data, Thing):
        data.set_item(state, key, value)
    elif isinstance(data, dict | list):
        try:
            state.will_change(data, plain(key) if isinstance(data, dict) else None)
            data[plain(key)] = value.depending_on(key.sources)
        except (NotPlain, LookupError, TypeError, ValueError):
            _forget(state, data, key, value)


def _forget(state: State, container: Any, *reasons: Value) -> None:
    """After a change that could not be followed."""
    anything = unknown(Value(container), *reasons)
    if isinstance(container, list):
        state.will_change(container)
        container[:] = [Value(MORE, anything.sources)]
    else:
        for key in container:
            state.store(container, key, anything)


def method(state: State, owner: Value, name: str) -> Value:
    """An attribute of plain data."""
    if not hasattr(owner.data, name) and name not in ("decode", "has_key"):
        return state.fail("AttributeError", owner)
    if isinstance(owner.data, str | bytes):
        return Value(Native(partial(_text_method, owner, name)))
    if isinstance(owner.data, dict | list | tuple):
        return Value(Native(partial(_container_method, owner, name)))
    return unknown(owner)


def _text_method(owner: Value, name: str, call: Call) -> Value:
    if name in ("decode", "encode"):
        return owner
    harmless = _TEXT_METHODS.fullmatch(name) or name in _OTHER_TEXT_METHODS
    if not harmless or (name == "format" and _HUGE_FIELD.search(owner.data)):
        return unknown(owner, call.unknown_result())
    return compute(call.state, getattr(type(owner.data), name), owner, *call.args, **call.keywords)


def _container_method(owner: Value, name: str, call: Call) -> Value:
    state, data, first = call.state, owner.data, call.argument(0)
    match name:
        case "copy":
            return Value(data.copy(), owner.sources, owner.at)
        case "keys" | "values" | "items":
            return wrap(list(getattr(data, name)())).depending_on(owner.sources)
        case "get" | "setdefault":
            present = _contains(state, owner, first)
            if present.data is False and name == "setdefault":
                set_item(state, owner, first, call.argument(1))
            return (
                call.argument(1).depending_on(present.sources) if present.data is False else item(state, owner, first)
            )
        case "index" | "count":
            return compute(state, getattr(type(data), name), owner, *call.args)
    if isinstance(data, tuple):
        return unknown(owner)
    try:
        change = _change_dict if isinstance(data, dict) else _change_list
        return change(data, name, call).depending_on(owner.sources)
    except (NotPlain, LookupError, TypeError, ValueError):
        _forget(state, data, call.unknown_result())
        return unknown(owner)


def _change_dict(data: dict[Any, Value], name: str, call: Call) -> Value:
    first = call.argument(0, default={})
    if name == "pop":
        call.state.will_change(data, plain(first))
        return data.pop(plain(first), *call.args[1:])
    if name != "update" or not isinstance(first.data, dict):
        raise NotPlain
    for key, value in (first.data | call.keywords).items():
        call.state.store(data, key, value.depending_on(first.sources))
    return NONE


def _change_list(data: list[Value], name: str, call: Call) -> Value:
    first = call.argument(0)
    call.state.will_change(data)
    match name:
        case "append":
            data.append(first)
        case "extend":
            added = items_of(contents(call.state, first))
            data += [Value(MORE, sources_in(first))] if added is None or len(data) > MAX_LENGTH else added
        case "insert":
            data.insert(plain(first), call.argument(1))
        case "pop" if items_of(Value(data)) is not None:
            return data.pop(*map(plain, call.args))
        case "remove":
            del data[plain(Value(data)).index(plain(first))]
        case "sort" if not call.keywords:
            data.sort(key=plain)
        case _:
            raise NotPlain
    return NONE
