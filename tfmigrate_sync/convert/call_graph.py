"""Which of the user's functions each call enters, and with what: as recorded or, failing that, by name."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from tfmigrate_sync.convert.code import Code, method_name, receiver
from tfmigrate_sync.convert.value_parts import is_of, order, recorded
from tfmigrate_sync.record.facts import (
    OWN,
    Facts,
    Function,
    Instance,
    Plain,
    Tensor,
    Value,
    Variable,
)


class CallGraph:
    def __init__(self, code: Code, facts: Facts) -> None:
        self.code, self.facts = code, facts
        functions = [node for node in code.nodes if isinstance(node, ast.FunctionDef)]
        self._functions = {(str(code.module(f).path), _first_line(f)): f for f in functions}
        self._by_name: dict[str, list[ast.FunctionDef]] = defaultdict(list)
        for function in functions:
            owner = code.parents[function]
            is_constructor = function.name == "__init__" and isinstance(owner, ast.ClassDef)
            self._by_name[vars(owner)["name"] if is_constructor else function.name].append(function)
        self._callees = {node: self._find_callees(node) for node in code.nodes if isinstance(node, ast.Call)}
        self._find_callers()

    def guessed(self) -> list[ast.Call]:
        """The calls of methods that never ran, and have a namesake among the user's."""
        calls = (call for call, found in self._callees.items() if found and method_name(call))
        return [call for call in calls if not self._recorded(call.func)]

    def forget(self, calls: Iterable[ast.Call]) -> None:
        self._callees.update((call, []) for call in calls)
        self._find_callers()

    def _find_callers(self) -> None:
        self._callers: dict[ast.AST, list[ast.Call]] = defaultdict(list)
        for call, callees in self._callees.items():
            for function in callees:
                self._callers[function].append(call)

    def _recorded(self, node: ast.AST) -> frozenset[Value]:
        return recorded(self.code, self.facts, node)

    def callees(self, call: ast.AST) -> list[ast.FunctionDef]:
        return self._callees.get(call, []) if isinstance(call, ast.Call) else []

    def callers(self, function: ast.AST) -> list[ast.Call]:
        return self._callers.get(function, [])

    def functions(self, node: ast.AST) -> list[ast.FunctionDef]:
        """The user's functions that an expression was seen to be."""
        places = {(value.path, value.line) for value in self._recorded(node) if isinstance(value, Function)}
        return [self._functions[place] for place in sorted(places) if place in self._functions]

    def _methods(self, owner: Value, name: str) -> list[ast.FunctionDef]:
        """The one of this name that an object of the user's has, if any."""
        methods = {getattr(self.code.parents[method], "name", ""): method for method in self._by_name[name]}
        kinds = [kind.removeprefix(OWN) for kind in owner.classes] if isinstance(owner, Instance) else []
        return [methods[kind] for kind in kinds if kind in methods][:1]

    def _of_layer(self, owner: Value, name: str = "call") -> list[ast.FunctionDef]:
        """What Keras calls when an object of one of the user's layers is called."""
        return self._methods(owner, name) if is_of(owner, "Layer") and not is_of(owner, "RNNCell") else []

    def stored_as(self, owner: Value, name: str) -> str:
        """The attribute that a property merely returns; else the name itself."""
        match self._methods(owner, name):
            case [
                ast.FunctionDef(
                    decorator_list=[_], body=[*_, ast.Return(value=ast.Attribute(value=ast.Name()) as kept)]
                )
            ]:
                return kept.attr
        return name

    @cached_property
    def _entered(self) -> dict[ast.AST | None, list[ast.FunctionDef]]:
        made = [value for values in self.facts.values.values() for value in values]
        stacks = {value.origin for value in made if isinstance(value, Tensor | Variable)}
        found: dict[ast.AST | None, list[ast.FunctionDef]] = defaultdict(list)
        for outer, inner in sorted({pair for stack in stacks for pair in pairwise(stack)}):
            function = self.code.scope(node) if (node := self.code.at(inner)) else None
            if isinstance(function, ast.FunctionDef):
                found[self.code.at(outer)].append(function)
        return found

    def entered(self, node: ast.AST) -> list[ast.FunctionDef]:
        """A call's callees. Of an attribute, the properties that were seen to build part of the graph."""
        if isinstance(node, ast.Attribute):
            return self._entered.get(node, [])
        called = self._recorded(node.func) if isinstance(node, ast.Call) else ()
        return self.callees(node) + [f for owner in called for f in self._of_layer(owner, "build")]

    def _find_callees(self, call: ast.Call) -> list[ast.FunctionDef]:
        if held := self._recorded(call.func):
            return self.functions(call.func) or [
                f
                for owner in sorted(held, key=order)
                for f in self._methods(owner, "__call__") or self._of_layer(owner)
            ]
        local = [each for each in self.code.definitions(call.func) if isinstance(each, ast.FunctionDef)]
        home = (self.code.dotted(call.func) or "").partition(".")[0]
        is_foreign = home and not any(module.name.partition(".")[0] == home for module in self.code.documents)
        named = [] if is_foreign else self._by_name.get(method_name(call) or getattr(call.func, "id", ""), [])
        if method_name(call) and not home:  # of an object, then, and not of a module
            owners = [
                self._recorded(use) for each in self.code.definitions(receiver(call)) for use in self.code.uses(each)
            ]
            is_theirs = any(owners) and all(isinstance(value, Plain) for held in owners for value in held)
            named = [] if is_theirs else [f for f in named if isinstance(self.code.parents[f], ast.ClassDef)]
        return local or named

    def is_bound(self, call: ast.Call, function: ast.FunctionDef) -> bool:
        """Whether this call fills in the function's first parameter by itself."""
        seen = [value.is_bound for value in self._recorded(call.func) if isinstance(value, Function)]
        is_static = any(getattr(each, "id", "") == "staticmethod" for each in function.decorator_list)
        return any(seen) if seen else isinstance(self.code.parents[function], ast.ClassDef) and not is_static

    def arguments(self, call: ast.Call, function: ast.FunctionDef) -> dict[ast.arg, ast.expr]:
        """What a call of one of the user's functions passes for each parameter."""
        positional = [*function.args.posonlyargs, *function.args.args][self.is_bound(call, function) :]
        parameters = {each.arg: each for each in [*positional, *function.args.kwonlyargs]}
        given = bind(call, [each.arg for each in positional])
        return {parameters[name]: value for name, value in given.items() if name in parameters}

    def given_for(self, parameter: ast.arg) -> list[ast.expr]:
        """What the calls of its function pass for a parameter."""
        function = self.code.scope(parameter)
        if not isinstance(function, ast.FunctionDef):
            return []
        return [given for call in self.callers(function) if (given := self.arguments(call, function).get(parameter))]


def bind(call: ast.Call, positional: Sequence[str]) -> dict[str, ast.expr]:
    """A call's arguments by name, as far as the first `*arguments`."""
    known = next((at for at, each in enumerate(call.args) if isinstance(each, ast.Starred)), len(call.args))
    named = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    return dict(zip(positional, call.args[:known], strict=False)) | named


def _first_line(function: ast.FunctionDef) -> int:
    return min([function.lineno, *(each.lineno for each in function.decorator_list)])
