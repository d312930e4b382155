"""Evaluates expressions, and binds their values to names."""

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from tfmigrate_sync.errors import Location
from tfmigrate_sync.source import habits
from tfmigrate_sync.source.flow import operations
from tfmigrate_sync.source.flow.access import attribute, invoke
from tfmigrate_sync.source.flow.objects import Class, Instance, Super
from tfmigrate_sync.source.flow.operations import OPERATORS, compute
from tfmigrate_sync.source.flow.state import Break, Continue, State
from tfmigrate_sync.source.flow.values import (
    MORE,
    NONE,
    Call,
    NotPlain,
    Opaque,
    Thing,
    Value,
    items_of,
    plain,
    sources_in,
    truth,
    unknown,
    wrap,
)
from tfmigrate_sync.source.program import Module

# Enough for a loop that lists a few hundred hosts. A longer loop is training, and one more round stands for the rest.
LOOP_STEPS = 4000


@dataclass
class Scope:
    module: Module
    parent: "Scope | None" = None
    variables: dict[str, Value] = field(default_factory=dict)
    declared: dict[str, "Scope"] = field(default_factory=dict)  # by `global` or `nonlocal`

    def chain(self) -> list["Scope"]:
        return [self, *self.parent.chain()] if self.parent else [self]

    def find(self, name: str) -> Value | None:
        scope: Scope | None = self.declared.get(name, self)
        while scope and name not in scope.variables:
            scope = scope.parent
        return scope.variables[name] if scope else None


class Expressions:
    """Each kind of node has a method of its name."""

    def __init__(self, state: State, scope: Scope) -> None:
        self.state = state
        self.scope = scope

    def evaluate(self, node: ast.expr | None) -> Value:
        if node is None:
            return NONE
        if handler := getattr(self, f"_{type(node).__name__}", None):
            value = handler(node)
        else:
            value = unknown(*(self.evaluate(each) for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)))
        # What is done with a long list takes time in step with its length.
        self.state.step(1 + len(value.data) // 64 if isinstance(value.data, list | tuple | dict) else 1)
        return value

    def condition(self, node: ast.expr) -> Value:
        value = self.evaluate(node)
        if self.state.journal:
            self.state.journal.outcomes[node].append(value)
        return value

    def location(self, node: ast.expr | ast.stmt) -> Location:
        return Location(self.scope.module.path, node.lineno)

    def bind(self, name: str, value: Value) -> None:
        self.state.store(self.scope.declared.get(name, self.scope).variables, name, value)

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(id=name):
                self.bind(name, value)
            case ast.Attribute(value=owner, attr=name):
                if isinstance(thing := self.evaluate(owner).data, Thing):
                    thing.set_attribute(self.state, name, value)
            case ast.Subscript(value=owner, slice=key):
                operations.set_item(self.state, self.evaluate(owner), self.evaluate(key), value)
            case ast.Starred(value=inner):
                self.assign(inner, unknown(value))
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                items = items_of(operations.contents(self.state, value)) or []
                starred = next((at for at, part in enumerate(parts) if isinstance(part, ast.Starred)), len(parts))
                for position, part in enumerate(parts):
                    offset = position - len(parts) if position > starred else position
                    listed = -len(items) <= offset < len(items)
                    self.assign(part, items[offset] if listed else self._unlisted_item(value, offset))

    def _unlisted_item(self, owner: Value, position: int) -> Value:
        return operations.item(self.state, owner, Value(position)) if isinstance(owner.data, Thing) else unknown(owner)

    def choose(self, test: Value, then: Callable[[], Value | None], otherwise: Callable[[], Value | None]) -> Value:
        holds = truth(test)
        if holds is None:
            return self.state.either(sources_in(test), [then, otherwise])
        return ((then if holds else otherwise)() or NONE).depending_on(test.sources)

    def loop(self, target: ast.expr, iterable: Value, body: Callable[[], object]) -> bool:
        """Returns whether the loop is known to have ended by `break`."""

        def one_round(value: Value) -> None:
            self.assign(target, value)
            try:
                body()
            except Continue:
                return

        iterable = operations.contents(self.state, iterable)
        items, limit = items_of(iterable), self.state.steps + LOOP_STEPS
        try:
            for each in items or []:
                if self.state.steps > limit:
                    break
                one_round(each)
            else:
                if items is not None:
                    return False
        except Break:
            return True
        self.state.either(sources_in(iterable), [lambda: one_round(unknown(iterable)), lambda: None])
        return False

    def apply_operator(self, operation: ast.operator, left: Value, right: Value) -> Value:
        if isinstance(operation, ast.Div) and self.scope.module.classic_division:
            return compute(self.state, habits.divide, left, right)
        function = OPERATORS.get(type(operation))
        return operations.binary(self.state, function, left, right) if function else unknown(left, right)

    def _Constant(self, node: ast.Constant) -> Value:
        return wrap(node.value)

    def _Name(self, node: ast.Name) -> Value:
        return self.scope.find(node.id) or self.state.library(node.id)

    def _NamedExpr(self, node: ast.NamedExpr) -> Value:
        self.assign(node.target, value := self.evaluate(node.value))
        return value

    def _Attribute(self, node: ast.Attribute) -> Value:
        return attribute(self.state, self.evaluate(node.value), node.attr)

    def _Subscript(self, node: ast.Subscript) -> Value:
        return operations.item(self.state, self.evaluate(node.value), self.evaluate(node.slice))

    def _Slice(self, node: ast.Slice) -> Value:
        bounds = compute(self.state, slice, *map(self.evaluate, (node.lower, node.upper, node.step)))
        return bounds if bounds.known else Value(Opaque("slice"), bounds.sources)

    def _List(self, node: ast.List | ast.Set) -> Value:
        return Value(self.state.new_list(self._spread(node.elts)), at=self.location(node))

    _Set = _List

    def _Tuple(self, node: ast.Tuple) -> Value:
        return Value(tuple(self._spread(node.elts)), at=self.location(node))

    def _spread(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                whole = operations.contents(self.state, self.evaluate(node.value))
                items = items_of(whole)
                values += [Value(MORE, sources_in(whole))] if items is None else items
            else:
                values.append(self.evaluate(node))
        return values

    def _Dict(self, node: ast.Dict) -> Value:
        pairs = []
        for key, value in zip(node.keys, node.values, strict=True):
            if key:
                pairs.append(Value((self.evaluate(key), self.evaluate(value))))
            else:
                pairs += [wrap(pair) for pair in self._keywords(self.evaluate(value)).items()]
        return dict_from_pairs(Value(pairs))

    def _keywords(self, mapping: Value) -> dict[str, Value]:
        entries = mapping.data if isinstance(mapping.data, dict) else {}
        return {name: value.depending_on(mapping.sources) for name, value in entries.items() if isinstance(name, str)}

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        return compute(self.state, "".join, Value([self.evaluate(part) for part in node.values]))

    def _FormattedValue(self, node: ast.FormattedValue) -> Value:
        specification = self.evaluate(node.format_spec).data or ""
        if not isinstance(specification, str):
            return unknown(self.evaluate(node.value))
        conversion = f"!{chr(node.conversion)}" if node.conversion > 0 else ""
        formatter = attribute(self.state, Value(f"{{{conversion}:{specification}}}"), "format")
        return invoke(formatter, Call(self.state, [self.evaluate(node.value)]))

    def _BinOp(self, node: ast.BinOp) -> Value:
        return self.apply_operator(node.op, self.evaluate(node.left), self.evaluate(node.right))

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        operand = self.evaluate(node.operand)
        if isinstance(node.op, ast.Not):
            return unknown(operand) if truth(operand) is None else Value(not truth(operand), operand.sources)
        return compute(self.state, OPERATORS.get(type(node.op), operator.invert), operand)

    def _BoolOp(self, node: ast.BoolOp, start: int = 0) -> Value:
        first = self.condition(node.values[start])
        if start + 1 == len(node.values):
            return first
        rest = partial(self._BoolOp, node, start + 1)
        if isinstance(node.op, ast.And):
            return self.choose(first, rest, lambda: first)
        return self.choose(first, lambda: first, rest)

    def _Compare(self, node: ast.Compare) -> Value:
        operands = [self.evaluate(operand) for operand in (node.left, *node.comparators)]
        results = map(partial(operations.compare, self.state), node.ops, operands, operands[1:])
        return compute(self.state, all, Value(list(results)))

    def _IfExp(self, node: ast.IfExp) -> Value:
        test = self.evaluate(node.test)
        return self.choose(test, partial(self.evaluate, node.body), partial(self.evaluate, node.orelse))

    def _ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> Value:
        return Value(self._comprehend(node.generators, node.elt), at=self.location(node))

    _SetComp = _GeneratorExp = _ListComp

    def _DictComp(self, node: ast.DictComp) -> Value:
        pair = ast.copy_location(ast.Tuple([node.key, node.value], ast.Load()), node)
        return dict_from_pairs(Value(self._comprehend(node.generators, pair)))

    def _comprehend(self, clauses: list[ast.comprehension], element: ast.expr) -> list[Value]:
        inner = type(self)(self.state, Scope(self.scope.module, self.scope))
        results = self.state.new_list([])

        def follow(steps: list[ast.comprehension | ast.expr]) -> None:
            match steps:
                case [ast.comprehension(target=target, iter=iterable, ifs=tests), *rest]:
                    inner.loop(target, inner.evaluate(iterable), partial(follow, [*tests, *rest]))
                case [ast.expr() as test, *rest]:
                    inner.choose(inner.evaluate(test), partial(follow, rest), lambda: None)
                case []:
                    value = inner.evaluate(element)
                    self.state.will_change(results)
                    results.append(value)

        follow(list(clauses))
        return results

    def _Call(self, node: ast.Call) -> Value:
        if isinstance(node.func, ast.Name) and node.func.id == "super":
            return self._super()
        owner = NONE
        if isinstance(node.func, ast.Attribute):
            owner = self.evaluate(node.func.value)
            function = attribute(self.state, owner, node.func.attr)
        else:
            function = self.evaluate(node.func)
        call = Call(self.state, self._spread(node.args))
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            call.keywords.update({keyword.arg: value} if keyword.arg else self._keywords(value))
        self.state.at = self.location(node)
        journal = self.state.journal
        return journal.invoke(node, owner, function, call) if journal else invoke(function, call)

    def _super(self) -> Value:
        owner, instance = self.scope.find("__class__") or NONE, next(iter(self.scope.variables.values()), NONE)
        if isinstance(owner.data, Class) and isinstance(instance.data, Instance):
            return Value(Super(owner.data, instance.data))
        return unknown()


def dict_from_pairs(pairs: Value) -> Value:
    items = items_of(pairs)
    try:
        entries = [items_of(pair) or [] for pair in items or []]
        result = {plain(key): value.depending_on(key.sources) for key, value in entries}
    except (NotPlain, TypeError, ValueError):
        return unknown(pairs)
    return unknown(pairs) if items is None else Value(result)
