"""Removes what only the cluster's machinery used: assignments, parameters, functions and emptied blocks."""

import ast

from tfmigrate_sync.convert.code import method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import Statement
from tfmigrate_sync.convert.stages import Stage

STAGE = Stage.DEAD_CODE

_PURE_FUNCTIONS = {
    "len",
    "int",
    "str",
    "list",
    "dict",
    "range",
    "max",
    "min",
    "bool",
    "float",
    "json.loads",
    "os.getenv",
}
_PURE_METHODS = {"split", "join", "format", "strip", "get", "lower", "replace"}


def apply(conversion: Conversion) -> None:
    before = None
    while before != (before := [str(document) for document in conversion.code.documents.values()]):
        _Sweep(conversion).run()


class _Sweep:
    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.code, self.values = conversion, conversion.code, conversion.values
        self.nodes = conversion.shown()
        self.shown = set(self.nodes)
        reads = [n for n in self.code.nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Load)]
        imported = [node for node in self.code.nodes if isinstance(node, ast.alias)]
        self.once_reached = {node.attr for node in reads} | {node.name for node in imported}
        self.reached = {node.attr for node in reads if node in self.shown}
        self.reached |= {node.name for node in imported if self._is_used(node)}
        self.reached |= {getattr(node, "attr", "") for node in conversion.pinned} | conversion.pinned_attributes
        self.has_star = any(node.name == "*" for node in imported)

    def run(self) -> bool:
        changes = [self._assignment(node) for node in self.nodes if isinstance(node, ast.Assign)]
        changes += [self._function(node) for node in self.nodes if isinstance(node, ast.FunctionDef)]
        documents = self.code.documents.values()
        return any(changes + [self._block(each) for document in documents for each in list(document.walk())])

    def _is_used(self, definition: ast.AST) -> bool:
        return definition in self.conversion.pinned or any(use in self.shown for use in self.code.uses(definition))

    def _is_dead(self, target: ast.AST, is_plumbing: bool = False) -> bool:
        """It has lost its last use. What the author left unused stays, unless it is about the cluster."""
        name = getattr(target, "attr", None) or getattr(target, "id", None) or getattr(target, "name", "")
        is_public = isinstance(target, ast.Attribute) or isinstance(self.code.parents[target], ast.ClassDef)
        is_public |= isinstance(self.code.scope(target), ast.Module) and len(self.code.documents) > 1
        if is_public and (name in self.reached or (self.has_star and self._is_named_anywhere(name))):
            return False
        had_uses = bool(self.code.uses(target)) or (is_public and name in self.once_reached)
        return (had_uses or is_plumbing) and not self._is_used(target)

    def _is_named_anywhere(self, name: str) -> bool:
        return any(isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, ast.Load) for n in self.nodes)

    def _is_pure(self, node: ast.expr) -> bool:
        if self.conversion.plumbing(node):
            return True
        return all(
            self.code.dotted(each.func) in _PURE_FUNCTIONS
            or method_name(each) in _PURE_METHODS
            or self.conversion.plumbing.is_called_on_plumbing(each)
            for each in ast.walk(node)
            if isinstance(each, ast.Call)
        )

    def _assignment(self, node: ast.Assign) -> bool:
        target = node.targets[0]
        if len(node.targets) > 1 or self.code.statement(node).head.parts != [node]:
            return False
        if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
            pairs = [pair for pair in zip(target.elts, node.value.elts, strict=False) if self._is_shown(pair[0])]
            kept = [(name, value) for name, value in pairs if not (self._is_dead(name) and self._is_pure(value))]
            if len(kept) < len(pairs) and kept:
                self.conversion.replace(target, *[part for name, _ in kept for part in (", ", name)][1:])
                self.conversion.replace(node.value, *[part for _, value in kept for part in (", ", value)][1:])
            elif not kept:
                self.conversion.remove(node)
            return len(kept) < len(pairs) or not kept
        is_simple = isinstance(target, ast.Name | ast.Attribute) and not self.code.dotted(target)
        is_session_call = any(fetch.call in ast.walk(node) for fetch in self.conversion.model.fetches)
        if is_simple and not is_session_call and self._is_pure(node.value):
            if self._is_dead(target, self.conversion.plumbing(node.value)):
                self.conversion.remove(node)
                return True
        return False

    def _is_shown(self, node: ast.AST) -> bool:
        return node in self.shown

    def _function(self, function: ast.FunctionDef) -> bool:
        conversion, statement = self.conversion, self.code.statement(function)
        calls = [call for call in self.values.callers(function) if call in self.shown]
        is_constructor = function.name == "__init__"
        if (
            self._is_dead(function)
            and not is_constructor
            and not calls
            and function.name not in conversion.entry_points
        ):
            conversion.remove(function)
            return True
        if _is_empty(statement.body) and not _was_empty(function):
            bare = [
                call for call in calls if self.code.statement(call).head.parts in ([call], [self.code.parents[call]])
            ]
            bare = [call for call in bare if not isinstance(self.code.parents[call], ast.Assign) or not is_constructor]
            if bare and not is_constructor:
                for call in bare:
                    conversion.remove(call)
                return True
        changed = any([self._parameter(function, each, calls) for each in function.args.args if each in self.shown])
        takes_nothing = sum(each in self.shown for each in function.args.args) == 1
        if is_constructor and takes_nothing and _is_empty(statement.body) and not _was_empty(function):
            conversion.remove(function)
            return True
        return changed

    def _parameter(self, function: ast.FunctionDef, parameter: ast.arg, calls: list[ast.Call]) -> bool:
        given = [self.values.arguments(call, function).get(parameter) for call in calls]
        passed = [each for each in given if each]
        if not passed or any(len(self.values.callees(call)) > 1 for call in calls):
            return False
        is_machinery = all(self.conversion.plumbing(each) or self.values.is_live(each) for each in passed)
        if not self._is_dead(parameter, is_machinery) or not all(map(self._is_pure, passed)):
            return False
        self.conversion.drop(parameter)
        for argument in passed:
            self.conversion.drop(argument)
        return True

    def _block(self, statement: Statement) -> bool:
        node = statement.node
        if not isinstance(node, ast.If | ast.With | ast.For | ast.Try) or statement.head.body is None:
            return False
        document, last = self.code.document(node), statement.clauses[-1]
        if isinstance(node, ast.Try):
            is_spent = last is not statement.head and _is_empty(last.body) and bool(node.finalbody)
            if is_spent and len(statement.clauses) == 2:
                document.unwrap(statement)
            elif is_spent and self._is_finally(statement):
                statement.clauses.pop()
            else:
                return False
            return True
        if len(statement.clauses) > 1 and _is_empty(last.body) and not _was_empty(node, "orelse"):
            statement.clauses.pop()
            return True
        if isinstance(node, ast.If) and len(statement.clauses) > 1 and self._is_pure(node.test):
            first, second = (
                [line for line in document.lines(c.body or []) if line[:1] not in "#"] for c in statement.clauses
            )
            if (
                first
                and first == second
                and ast.dump(ast.Module(node.body, [])) != ast.dump(ast.Module(node.orelse, []))
            ):
                document.unwrap(statement)
                return True
        if not _is_empty(statement.body) or _was_empty(node):
            return False
        if len(statement.clauses) == 1 and not (isinstance(node, ast.With) and "loop" in str(statement.head.parts)):
            document.remove(statement)
            return True
        if isinstance(node, ast.If) and len(statement.clauses) > 1:
            statement.head.parts, statement.head.body = ["if not (", node.test, "):"], statement.clauses.pop().body
            for inner in statement.body:
                inner.is_elif = False
            return True
        return False

    def _is_finally(self, statement: Statement) -> bool:
        assert statement.node
        return self.code.document(statement.node).render(*statement.clauses[-1].parts).startswith("finally")


def _is_empty(block: list[Statement] | None) -> bool:
    docstrings = [each for each in block or [] if isinstance(getattr(each.node, "value", None), ast.Constant)]
    return not any(
        each.head.parts and not (each in docstrings and isinstance(each.node, ast.Expr)) for each in block or []
    )


def _was_empty(node: ast.stmt, field: str = "body") -> bool:
    return all(isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant) for each in getattr(node, field))
