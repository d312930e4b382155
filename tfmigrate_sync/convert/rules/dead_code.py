"""Removes what only the cluster's machinery used: assignments, parameters, functions and emptied blocks."""

import ast

from tfmigrate_sync.convert import blocks
from tfmigrate_sync.convert.callers import additions
from tfmigrate_sync.convert.code import literal, method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.text import joined

STAGE = Stage.DEAD_CODE

_PURE_FUNCTIONS = {
    *("len", "int", "str", "list", "tuple", "dict", "range", "max", "min", "bool", "float", "zip", "enumerate"),
    *("json.loads", "os.getenv"),
}
_PURE_METHODS = {"split", "join", "format", "strip", "get", "lower", "replace"}
_PURE_APIS = {
    "get_default_graph",
    "get_collection",
    "no_op",
    "local_variables",
    "global_variables",
    "keras.backend.learning_phase",
}
_PARSING = ("ArgumentParser", "parse_args")
_ENTRY_POINT = "main"  # which tf.app.run finds by its name


def apply(conversion: Conversion) -> None:
    """A sweep only takes text away, so this ends."""
    sizes: list[int] = []
    while len(sizes) < 2 or sizes[-1] < sizes[-2]:
        nodes = conversion.shown()
        sizes.append(len(nodes) + sum(1 for document in conversion.code.documents.values() for _ in document.walk()))
        _Sweep(conversion, nodes).run()
    conversion.code.forget_assignments(set(conversion.shown()))
    _note_idle_flags(conversion)


def _note_idle_flags(conversion: Conversion) -> None:
    """They stay, so that the commands which pass them still work."""
    unread = conversion.code.attributes - {getattr(node, "attr", "") for node in conversion.shown()}
    for call in conversion.calls():
        if call.args and method_name(call).startswith(("DEFINE_", "add_argument")):
            name = str(literal(call.args[0])).lstrip("-").replace("-", "_")
            if name in unread:
                conversion.note(call, f"`{name}` only set up the cluster or its sessions, and now has no effect")


class _Sweep:
    def __init__(self, conversion: Conversion, nodes: list[ast.AST]) -> None:
        self.conversion, self.code, self.values = conversion, conversion.code, conversion.values
        self.model, self.nodes, self.shown = conversion.model, nodes, set(nodes)
        # Attributes, and the names of one module in another, are matched by their spelling alone.
        reads = [n for n in self.code.nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Load)]
        imported = [node for node in self.code.nodes if isinstance(node, ast.alias)]
        self.once_reached = {node.attr for node in reads} | {node.name for node in imported}
        self.reached = {node.attr for node in reads if node in self.shown} | self.model.path_names
        self.reached |= {node.name for node in imported if self._is_used(node)}
        self.loaded = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        self.declared = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
        if any(node.name == "*" for node in imported):
            self.reached |= self.loaded
            self.once_reached |= {
                n.id for n in self.code.nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)
            }
        self.has_options = any(method_name(node) in ("add_argument", "add_subparsers") for node in nodes)
        self.working = {fetch.call for fetch in self.model.fetches} | self.model.exposed.keys()

    def run(self) -> None:
        """From the end, so that a chain of assignments goes in one sweep."""
        for node in reversed(self.nodes):
            if isinstance(node, ast.Assign) and node in self.shown:
                self._assignment(node)
            elif isinstance(node, ast.FunctionDef):
                self._function(node)
        for document in self.code.documents.values():
            blocks.tidy(document, self._is_pure)

    def _remove(self, node: ast.AST) -> None:
        self.shown.difference_update(self.conversion.within(node))
        self.conversion.remove(node)

    def _is_used(self, definition: ast.AST) -> bool:
        return definition in self.conversion.pinned or any(use in self.shown for use in self.code.uses(definition))

    def _is_reached_by_name(self, target: ast.AST) -> bool:
        name = _name_of(target)
        return (self._is_public(target) and name in self.reached) or (name in self.declared and name in self.loaded)

    def _is_public(self, target: ast.AST) -> bool:
        code = self.code
        is_member = isinstance(target, ast.Attribute) or isinstance(code.parents[target], ast.ClassDef)
        return is_member or (isinstance(code.scope(target), ast.Module) and len(code.documents) > 1)

    def _is_dead(self, target: ast.AST, is_machinery: bool = False) -> bool:
        """It has lost its last use. What the author left unused stays, unless it is about the cluster."""
        if self._is_used(target) or self._is_reached_by_name(target):
            return False
        was_reached = self._is_public(target) and _name_of(target) in self.once_reached
        return is_machinery or was_reached or bool(self.code.uses(target))

    def _is_pure(self, node: ast.expr) -> bool:
        plumbing = self.conversion.plumbing
        if not self.working.isdisjoint(ast.walk(node)):
            return False
        return plumbing(node) or all(
            self.code.dotted(call.func) in _PURE_FUNCTIONS
            or method_name(call) in _PURE_METHODS
            or (method_name(call) in _PARSING and not self.has_options)
            or plumbing.is_called_on_plumbing(call)
            or self.code.api(call) in _PURE_APIS
            for call in ast.walk(node)
            if isinstance(call, ast.Call) and not self.conversion.is_dropped(call)
        )

    def _assignment(self, node: ast.Assign) -> None:
        target, value = node.targets[0], node.value
        if len(node.targets) > 1 or self.code.statement(node).head.parts != [node]:
            return
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            pairs = [pair for pair in zip(target.elts, value.elts, strict=False) if pair[0] in self.shown]
            kept = [(name, item) for name, item in pairs if not (self._is_dead(name) and self._is_pure(item))]
            if not kept:
                self._remove(node)
            elif len(kept) < len(pairs):
                self.conversion.replace(target, *joined(name for name, _ in kept))
                self.conversion.replace(value, *joined(item for _, item in kept))
        elif isinstance(target, ast.Name | ast.Attribute) and self._is_pure(value):
            if isinstance(value, ast.List | ast.Dict):
                self._stop_filling(target)
            if not self.code.dotted(target) and self._is_dead(target, self.conversion.plumbing(value)):
                self._remove(node)
        elif self.values.calls.callees(value):
            names = [each for each in getattr(target, "elts", [target]) if each in self.shown]
            if names and all(isinstance(each, ast.Name) and self._is_dead(each) for each in names):
                self.conversion.restate(node, value)

    def _stop_filling(self, target: ast.AST) -> None:
        """Nothing needs to be put into a list or a dict that has lost its last reader."""
        code, fillers = self.code, additions(self.conversion, target)
        inside = {node for statement in fillers for node in ast.walk(statement)}
        readers = [use for use in code.uses(target) if use not in inside]
        is_read = not self.shown.isdisjoint(readers) or target in self.conversion.pinned
        if not readers or is_read or self._is_reached_by_name(target):
            return
        for statement in fillers:
            value = vars(statement)["value"] if isinstance(statement, ast.Expr | ast.Assign) else None
            items = value.args if isinstance(statement, ast.Expr) and isinstance(value, ast.Call) else [value]
            if statement in self.shown and all(item and self._is_pure(item) for item in items):
                self._remove(statement)

    def _function(self, function: ast.FunctionDef) -> None:
        code = self.code
        calls = [call for call in self.values.calls.callers(function) if call in self.shown]
        is_constructor = function.name == "__init__"
        if not calls and not is_constructor and function.name != _ENTRY_POINT and self._is_dead(function):
            self._remove(function)
            return
        is_emptied = blocks.is_emptied(code.statement(function).body, function.body)
        if is_emptied and not is_constructor:
            for call in calls:
                if code.statement(call).head.parts in ([call], [code.parents[call]]):
                    self.conversion.remove(call)
        parameters = [each for each in function.args.args if each in self.shown]
        for parameter in parameters:
            self._parameter(function, parameter, calls)
        if is_emptied and is_constructor and len(parameters) == 1:
            self._remove(function)

    def _parameter(self, function: ast.FunctionDef, parameter: ast.arg, calls: list[ast.Call]) -> None:
        passed = [given for call in calls if (given := self.values.calls.arguments(call, function).get(parameter))]
        is_unpacked = any(isinstance(each, ast.Starred) for call in calls for each in call.args)
        if not passed or is_unpacked or any(len(self.values.calls.callees(call)) > 1 for call in calls):
            return
        is_machinery = all(self.conversion.plumbing(each) or self.values.is_live(each) for each in passed)
        if self._is_dead(parameter, is_machinery) and all(map(self._is_pure, passed)):
            for item in [parameter, *passed]:
                self.conversion.drop(item)


def _name_of(target: ast.AST) -> str:
    return getattr(target, "attr", None) or getattr(target, "id", None) or getattr(target, "name", "")
