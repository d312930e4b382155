"""What an expression in a helper stands for, given the calls that led to the helper."""

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import TypeVar

from tfmigrate_sync.convert.code import constant_index, literal, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.value_parts import item_of, member_of
from tfmigrate_sync.record.facts import Entries, Instance, Items, Tensor, Value, Variable

T = TypeVar("T")
Callers = tuple[ast.Call, ...]  # outermost first

MAX_READINGS = 200
_MAX_DEPTH = 30
_ADDS = ("append", "extend", "insert", "update")


@dataclass(frozen=True)
class Reading:
    """The values of some expressions, when their function is reached through `via`."""

    via: Callers
    values: tuple[frozenset[Value], ...]
    doubts: frozenset[ast.AST]  # choices made at run time, of which the recording may have seen only one side


class _NeedsCallers(Exception):
    def __init__(self, calls: list[ast.Call]) -> None:
        self.calls = calls


def readings(conversion: Conversion, nodes: Sequence[ast.expr], shown: set[ast.AST]) -> list[Reading]:
    """One for each way to get here or, if they all agree, a single one without callers."""
    found: list[Reading] = []
    pending: list[Callers] = [()]
    while pending and len(found) + len(pending) <= MAX_READINGS:
        via = pending.pop(0)
        reader = _Reader(conversion, shown)
        try:
            found.append(Reading(via, tuple(reader.read(node, via) for node in nodes), frozenset(reader.doubts)))
        except _NeedsCallers as needed:
            pending += [(call, *via) for call in needed.calls]
    if pending:
        return [Reading((), tuple(map(conversion.values, nodes)), frozenset(nodes))]
    if len({reading.values for reading in found}) > 1:
        return found
    return [Reading((), found[0].values, frozenset().union(*(reading.doubts for reading in found)))]


def additions(conversion: Conversion, target: ast.AST) -> list[ast.stmt]:
    """The statements that put something into the list or dict that a name was bound to."""
    code, found = conversion.code, []
    for use in code.uses(target):
        parent = code.parents[use]
        is_stored = isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Store) and parent.value is use
        is_added_to = getattr(parent, "attr", "") in _ADDS and code.call_of(parent)
        if (is_stored or is_added_to) and (statement := code.statement(use).node):
            found.append(statement)
    return sorted(found, key=code.span)


class _Reader:
    def __init__(self, conversion: Conversion, shown: set[ast.AST]) -> None:
        self.conversion, self.code, self.values, self.shown = conversion, conversion.code, conversion.values, shown
        self.doubts: set[ast.AST] = set()
        self.depth = 0

    def read(self, node: ast.expr, via: Callers) -> frozenset[Value]:
        self.depth += 1
        found = frozenset(self._follow(node, via) if self.depth < _MAX_DEPTH else self._doubt(node))
        self.depth -= 1
        return found or self.values(node)

    def _doubt(self, node: ast.AST) -> list[Value]:
        self.doubts.add(node)
        return []

    def _follow(self, node: ast.expr, via: Callers) -> Iterable[Value]:
        """Nothing, where the recording says it best."""
        match node:
            case ast.Name():
                return self._name(node, via)
            case ast.List(elts=items) | ast.Tuple(elts=items) if not any(isinstance(i, ast.Starred) for i in items):
                return _each(Items, *(self.read(item, via) for item in items))
            case ast.Dict(keys=keys, values=items) if all(keys):
                pairs = [_each(tuple, self.values(k), self.read(v, via)) for k, v in zip(keys, items, strict=True)]
                return _each(Entries, *pairs)
            case ast.Attribute(value=base, attr=name):
                owners = self.read(base, via)
                return [
                    member for owner in owners for member in member_of(owner, self.values.calls.stored_as(owner, name))
                ]
            case ast.Subscript(value=base, slice=index) if self._is_container(base):
                key = constant_index(index) if isinstance(index, ast.Slice) else self._constant(index, via)
                if key in (..., None):
                    return self._doubt(node)
                return [item for container in self.read(base, via) for item in item_of(container, key)]
            case ast.BinOp(left=left, op=ast.Add(), right=right) if self._is_container(left):
                return _each(_concatenated, self.read(left, via), self.read(right, via))
            case ast.IfExp(test=test, body=body, orelse=orelse):
                taken = self._decide(test, via)
                return self._doubt(node) if taken is None else self.read(body if taken else orelse, via)
        return []

    def _is_container(self, node: ast.expr) -> bool:
        return any(isinstance(value, Items | Entries) for value in self.values(node))

    def _name(self, name: ast.Name, via: Callers) -> Iterable[Value]:
        code = self.code
        definitions = [each for each in code.definitions(name) if each in self.shown]
        if len(definitions) > 1:
            self.doubts.update(definitions)
        if len(definitions) != 1:
            return []
        target = definitions[0]
        inside = via if code.scope(target) is code.scope(name) else ()
        if isinstance(target, ast.arg):
            if isinstance(code.parents[code.parents[target]], ast.Lambda):
                return self._doubt(target)
            given = self._argument(target, via) if code.scope(target) is code.scope(name) else None
            return self.read(*given) if given else []
        source, added = (
            code.assigned(target),
            [each for each in additions(self.conversion, target) if each in self.shown],
        )
        if source is None:
            is_turn = any(
                isinstance(each, ast.For) and code.is_inside(target, each.target) for each in code.ancestors(target)
            )
            return self._doubt(target) if is_turn else []
        if code.scope(target) is not code.scope(name) or not isinstance(source, ast.List | ast.Dict):
            self.doubts.update(added)
            return self.read(source, inside) if code.scope(target) is code.scope(name) and not added else []
        held = self.read(source, via)
        for statement in added:
            happens = self._happens(statement, target, name, via)
            grown = self._grown(held, statement, via) if happens else held
            if happens is None or not grown:
                return self._doubt(statement)
            held = grown
        return held

    def _argument(self, parameter: ast.arg, via: Callers) -> tuple[ast.expr, Callers] | None:
        """The expression that a parameter was given, and the calls that led to that."""
        function = self.code.scope(parameter)
        calls = [call for call in self.values.calls.callers(function) if call in self.shown]
        if not calls or not isinstance(function, ast.FunctionDef):
            return None
        if not via:
            raise _NeedsCallers(calls)
        call, positional = via[-1], function.args.args
        given = dict(zip(reversed(positional), reversed(function.args.defaults), strict=False))
        if any(isinstance(each, ast.Starred) for each in call.args) or not all(each.arg for each in call.keywords):
            given = {}
        if positional and method_name(call) == function.name and self.values.calls.is_bound(call, function):
            given[positional[0]] = receiver(call)
        given |= self.values.calls.arguments(call, function)
        return (given[parameter], via[:-1]) if parameter in given else None

    def _source(self, node: ast.expr, via: Callers) -> ast.expr:
        """Looks through parameters."""
        while len(definitions := self.code.definitions(node)) == 1 and isinstance(definitions[0], ast.arg):
            is_own = self.code.scope(definitions[0]) is self.code.scope(node)
            if not is_own or not (given := self._argument(definitions[0], via)):
                break
            node, via = given
        return node

    def _constant(self, node: ast.expr, via: Callers) -> object:
        return literal(self._source(node, via))

    def _decide(self, test: ast.expr, via: Callers) -> bool | None:
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=inner):
                return None if (decided := self._decide(inner, via)) is None else not decided
            case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot() | ast.Eq() | ast.NotEq() as kind]):
                one, other = self._constant(left, via), literal(test.comparators[0])
                is_known = ... not in (one, other) or (other is None and self._is_graph(left, via))
                return (one == other) == isinstance(kind, ast.Is | ast.Eq) if is_known else None
        constant = self._constant(test, via)
        return bool(constant) if constant is not ... else self._is_graph(test, via) or None

    def _is_graph(self, node: ast.expr, via: Callers) -> bool:
        held = self.values(self._source(node, via))
        return bool(held) and all(isinstance(value, Tensor | Variable | Instance) for value in held)

    def _happens(self, statement: ast.stmt, target: ast.AST, use: ast.Name, via: Callers) -> bool | None:
        """Whether a statement runs, once, between the binding of a name and a use of it."""
        code, inner, happens = self.code, statement, True
        if code.scope(statement) is not code.scope(use) or statement.lineno > use.lineno:
            return None
        for outer in code.ancestors(statement):
            if code.is_inside(target, outer):
                break
            taken = self._decide(outer.test, via) if isinstance(outer, ast.If) else None
            if taken is None or not isinstance(outer, ast.If):
                return None
            happens, inner = happens and taken == (inner in outer.body), outer
        return happens

    def _grown(self, held: frozenset[Value], statement: ast.stmt, via: Callers) -> frozenset[Value]:
        match statement:
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr="append"), args=[item])):
                return _each(_concatenated, held, _each(Items, self.read(item, via)))
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr="extend" | "update"), args=[items])):
                return _each(_concatenated, held, self.read(items, via))
            case ast.Assign(targets=[ast.Subscript(slice=ast.Constant(value=str()) as key)], value=item):
                pair = _each(tuple, self.values(key), self.read(item, via))
                return _each(_concatenated, held, _each(Entries, pair))
        return frozenset()


def _each(make: Callable[..., T | None], *choices: Iterable[object]) -> frozenset[T]:
    """Workers may have seen different values for one expression, so each part has a few."""
    made = [make(parts) for parts in islice(product(*choices), MAX_READINGS)]
    return frozenset(each for each in made if each is not None)


def _concatenated(parts: tuple[Value, Value]) -> Value | None:
    match parts:
        case Items(values=first), Items(values=second):
            return Items(first + second)
        case Entries(pairs=first_pairs), Entries(pairs=second_pairs):
            return Entries(first_pairs + second_pairs)
    return None
