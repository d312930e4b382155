"""Executes statements, and the user's functions."""

import ast
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tfmigrate_sync.source.flow.access import attribute, invoke
from tfmigrate_sync.source.flow.expressions import LOOP_STEPS, Expressions, Scope
from tfmigrate_sync.source.flow.objects import Callee, Class, Instance, Record
from tfmigrate_sync.source.flow.operations import compare
from tfmigrate_sync.source.flow.state import Break, Continue, Exit, Raised, Return, State, catches
from tfmigrate_sync.source.flow.values import (
    NONE,
    UNKNOWN,
    Call,
    Opaque,
    Value,
    merge,
    options_of,
    sources_in,
    truth,
    unknown,
)
from tfmigrate_sync.source.imports import absolute_name
from tfmigrate_sync.source.text import dotted_name

MAX_RECURSION = 2


class Block(Expressions):
    """The body of a module, a class or one call of a function."""

    def __init__(self, state: State, scope: Scope) -> None:
        super().__init__(state, scope)
        self.returned: list[Value] = []
        self.yielded = state.new_list([])  # a generator is run to its end at once, and stands for this list
        self._outer_guards = len(state.guards)
        self._closure = scope  # what functions that are defined here can see

    def execute(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.state.step()
            if handler := getattr(self, f"_{type(statement).__name__}", None):
                self.state.at = self.location(statement)
                handler(statement)

    def _Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def _Assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.evaluate(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        old, operand = self.evaluate(node.target), self.evaluate(node.value)
        if isinstance(old.data, list) and isinstance(node.op, ast.Add):
            invoke(attribute(self.state, old, "extend"), Call(self.state, [operand]))
        else:
            self.assign(node.target, self.apply_operator(node.op, old, operand))

    def _Global(self, node: ast.Global) -> None:
        self.scope.declared |= dict.fromkeys(node.names, self.scope.chain()[-1])

    def _Nonlocal(self, node: ast.Nonlocal) -> None:
        for outer in reversed(self.scope.chain()[1:]):
            self.scope.declared |= {name: outer for name in node.names if name in outer.variables}

    def _If(self, node: ast.If) -> None:
        self.choose(self.condition(node.test), partial(self.execute, node.body), partial(self.execute, node.orelse))

    def _Match(self, node: ast.Match, subject: Value | None = None, start: int = 0) -> None:
        subject = subject or self.evaluate(node.subject)
        for case in node.cases[start : start + 1]:
            test = unknown(subject)
            if isinstance(case.pattern, ast.MatchValue) and not case.guard:
                test = compare(self.state, ast.Eq(), subject, self.evaluate(case.pattern.value))
            elif isinstance(case.pattern, ast.MatchAs) and not case.pattern.pattern and not case.guard:
                test = Value(True)
            self.choose(test, partial(self.execute, case.body), partial(self._Match, node, subject, start + 1))

    def _For(self, node: ast.For) -> None:
        if not self.loop(node.target, self.evaluate(node.iter), partial(self.execute, node.body)):
            self.execute(node.orelse)

    def _While(self, node: ast.While) -> None:
        endless = isinstance(node.test, ast.Constant) and bool(node.test.value)
        limit = self.state.steps + (0 if endless else LOOP_STEPS)
        try:
            while truth(test := self.evaluate(node.test)) and self.state.steps < limit:
                with suppress(Continue):
                    self.execute(node.body)
        except Break:
            return
        if truth(test) is not False:
            self.state.either(sources_in(test), [partial(self.execute, node.body), lambda: None])
        if endless and not any(isinstance(each, ast.Break) for each in ast.walk(node)):
            # Only a `return`, or an exception such as the end of the data, leads on.
            if any(isinstance(each, ast.Return) for each in ast.walk(node)):
                raise Return
            if not self.state.handled:
                raise Exit

    def _Break(self, node: ast.Break) -> None:
        raise Break

    def _Continue(self, node: ast.Continue) -> None:
        raise Continue

    def _Return(self, node: ast.Return) -> None:
        deciders = frozenset().union(*self.state.guards[self._outer_guards :])
        self.returned.append(self.evaluate(node.value).depending_on(deciders))
        raise Return

    def _Yield(self, node: ast.Yield) -> Value:
        value = self.evaluate(node.value)
        self.state.will_change(self.yielded)
        self.yielded.append(value)
        return UNKNOWN

    def _Raise(self, node: ast.Raise) -> None:
        raised = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
        name = dotted_name(raised).rpartition(".")[2] if raised else "Exception"
        if name != "SystemExit":
            self.state.fail(name)
        if self.state.guards or name == "SystemExit":
            raise Exit

    def _Try(self, node: ast.Try) -> None:
        caught = [_caught(handler) for handler in node.handlers]
        self.state.handled.append(set().union(*caught))
        try:
            try:
                self.execute(node.body)
            finally:
                self.state.handled.pop()
        except Raised as raised:
            matching = [h for h, names in zip(node.handlers, caught, strict=True) if catches(names, raised.args[0])]
            if not matching:
                raise
            self.execute(matching[0].body)
        else:
            self.execute(node.orelse)
        self.execute(node.finalbody)

    def _With(self, node: ast.With) -> None:
        contexts = self.state.journal.contexts if self.state.journal else []
        outer = len(contexts)
        try:
            for item in node.items:
                contexts.append(value := self.evaluate(item.context_expr))
                if any(isinstance(option.data, Instance) for option in options_of(value)):
                    value = invoke(attribute(self.state, value, "__enter__"), Call(self.state, []))
                if item.optional_vars:
                    self.assign(item.optional_vars, value)
            self.execute(node.body)
        finally:
            del contexts[outer:]

    def _Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module, top = self._import(alias.name), alias.name.partition(".")[0]
            self.bind(alias.asname or top, module if alias.asname else self._import(top))

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        origin = absolute_name(node, self.scope.module.package)
        module = self._import(origin)
        for alias in node.names:
            if not isinstance(module.data, Record):
                self.bind(alias.asname or alias.name, attribute(self.state, module, alias.name))
            elif alias.name == "*":
                for name, value in list(module.data.attributes.items()):
                    if not name.startswith("_"):
                        self.bind(name, value)
            else:
                found = module.data.attributes.get(alias.name) or self._import(f"{origin}.{alias.name}")
                self.bind(alias.asname or alias.name, found)

    def _import(self, name: str) -> Value:
        return invoke(self.state.library("importlib.import_module"), Call(self.state, [Value(name)]))

    def _Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Value:
        parameters = node.args
        positional = [*parameters.posonlyargs, *parameters.args]
        pairs = [
            *zip(reversed(positional), reversed(parameters.defaults), strict=False),
            *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True),
        ]
        defaults = {parameter.arg: self.evaluate(default) for parameter, default in pairs if default}
        return Value(Function(node, self._closure, defaults))

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        self.bind(node.name, self._decorated(self._Lambda(node), node.decorator_list))

    def _ClassDef(self, node: ast.ClassDef) -> None:
        bases = [self.evaluate(base).data for base in node.bases]
        made = Class(bases=[base for base in bases if isinstance(base, Class)])
        made.library_bases = [base.name for base in bases if isinstance(base, Opaque)]
        made.fields = [name for base in made.bases for name in base.fields]
        made.fields += [dotted_name(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]
        body = Block(self.state, Scope(self.scope.module, self.scope, made.attributes))
        body._closure = Scope(self.scope.module, self._closure, {"__class__": Value(made)})
        body.execute(node.body)
        self.bind(node.name, self._decorated(Value(made), node.decorator_list))

    def _decorated(self, value: Value, decorators: list[ast.expr]) -> Value:
        for decorator in reversed(decorators):
            result = invoke(self.evaluate(decorator), Call(self.state, [value]))
            value = result if result.known else value  # a library's decorator is taken to keep the meaning
        return value


@dataclass(eq=False)
class Function(Callee):
    node: ast.FunctionDef | ast.Lambda
    scope: Scope
    defaults: dict[str, Value]
    _running: int = 0

    def call(self, call: Call) -> Value:
        if self._running >= MAX_RECURSION:
            return call.unknown_result()
        block = Block(call.state, Scope(self.scope.module, self.scope, self._parameters(call)))
        self._running += 1
        try:
            if isinstance(self.node, ast.Lambda):
                return block.evaluate(self.node.body)
            block.execute(self.node.body)
            block.returned.append(NONE)
        except Return:
            pass
        except Exit:
            if block.yielded:
                return unknown(Value(block.yielded))
            if not block.returned:
                raise
        finally:
            self._running -= 1
        return Value(block.yielded) if block.yielded else merge(block.returned or [NONE], frozenset())

    def _parameters(self, call: Call) -> dict[str, Value]:
        parameters = self.node.args
        positional = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
        names = positional + [parameter.arg for parameter in parameters.kwonlyargs]
        given = self.defaults | dict(zip(positional, call.args, strict=False)) | call.keywords
        bound = {name: given.get(name, UNKNOWN) for name in names}
        if parameters.vararg:
            bound[parameters.vararg.arg] = Value(tuple(call.args[len(positional) :]))
        if parameters.kwarg:
            bound[parameters.kwarg.arg] = Value({k: value for k, value in call.keywords.items() if k not in names})
        return bound


def _caught(handler: ast.ExceptHandler) -> set[str]:
    kinds = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    return {dotted_name(kind).rpartition(".")[2] if kind else "BaseException" for kind in kinds}
