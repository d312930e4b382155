"""Looks into the values that a recording holds."""

import ast
from collections.abc import Iterable, Iterator

from tfmigrate_sync.convert.code import Code
from tfmigrate_sync.record.facts import (
    Entries,
    Facts,
    Instance,
    Items,
    Plain,
    Value,
)


def recorded(code: Code, facts: Facts, node: ast.AST) -> frozenset[Value]:
    return frozenset(facts.values.get(code.span(node), ()) if isinstance(node, ast.expr) else ())


def is_of(value: Value, *classes: str) -> bool:
    return isinstance(value, Plain | Instance) and any(name in value.classes for name in classes)


def leaves(values: Iterable[Value]) -> Iterator[Value]:
    """The values themselves, and in place of lists, tuples and dicts, what they hold. Keys do not count."""
    for value in values:
        if isinstance(value, Items):
            yield from leaves(value.values)
        elif isinstance(value, Entries):
            yield from leaves(item for _, item in value.pairs)
        else:
            yield value


def member_of(value: Value, name: str) -> list[Value]:
    if isinstance(value, Items):
        return [item for field, item in zip(value.fields, value.values, strict=False) if field == name]
    return [item for key, item in value.attributes if key == name] if isinstance(value, Instance) else []


def item_of(value: Value, index: object) -> list[Value]:
    if isinstance(value, Items) and isinstance(index, int) and -len(value.values) <= index < len(value.values):
        return [value.values[index]]
    if isinstance(value, Items) and isinstance(index, slice):
        return [Items(value.values[index])]
    pairs = value.pairs if isinstance(value, Entries) else ()
    return [item for key, item in pairs if isinstance(key, Plain) and key.constant == index]


def order(value: Value) -> tuple[str, object]:
    """Sets of values have no order of their own, and converting twice must give the same bytes."""
    inner = value.values if isinstance(value, Items) else ()
    labels = (getattr(value, field, ()) for field in ("origin", "name", "classes", "constant"))
    return type(value).__name__, repr([*labels, *map(order, inner)])
