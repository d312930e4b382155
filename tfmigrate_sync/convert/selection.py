"""Chooses the statements of the host that move into the model's function."""

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from tfmigrate_sync.convert.code import Scope, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import Statement
from tfmigrate_sync.convert.fetches import SLIM_LOOP
from tfmigrate_sync.convert.halves import Cut, opens_graph
from tfmigrate_sync.convert.outside import runs_once
from tfmigrate_sync.convert.untangle import Tangled
from tfmigrate_sync.convert.value_parts import leaves
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.record.facts import FED, Instance, Tensor

_MUTATORS = {"append", "extend", "insert", "update", "add", "pop", "remove", "setdefault", "sort", "reverse"}
_READS_COLLECTION = {
    "trainable_variables",
    "global_variables",
    "all_variables",
    "get_collection",
    "train.init_from_checkpoint",
}
_STARTS_LOOP = {
    *("train.MonitoredTrainingSession", "train.MonitoredSession", "managed_session", "prepare_or_wait_for_session"),
    *("prepare_session", "wait_for_session", SLIM_LOOP),
}
_LAYERS = ("layers.", "contrib.slim.", "contrib.layers.")


class Selection:
    """`statements` are the ones that move. They gather after `last`, the last that builds before the graph is run."""

    def __init__(
        self,
        conversion: Conversion,
        host: Scope,
        builds: Callable[[ast.AST], bool],
        runs: set[ast.Call],
        fetched: set[ast.AST],
    ) -> None:
        self.conversion, self.code, self.values = conversion, conversion.code, conversion.values
        self.host, self.document = host, self.code.document(host)
        self.builds, self.runs, self.fetched = builds, runs, fetched
        # Nothing is edited while choosing.
        self._reached = cache(self._find_reached)
        self._own_nodes = cache(self._find_own_nodes)

        units = list(
            self._units(self.document.body if isinstance(host, ast.Module) else self.code.statement(host).body)
        )
        running = {unit for unit in units if self._runs_graph(unit)}
        headers = {unit for unit in running if unit.head.body is not None}
        seeds = [unit for unit in units if unit not in headers and any(map(builds, self._reached(unit)))]
        if not seeds:
            raise Refusal("cannot tell which statements here build the graph", self.code.location(host))
        for unit in seeds:
            if not runs.isdisjoint(self._reached(unit)):
                raise Tangled(self.code.location(unit.node or host), self._find_cut(unit.node))
        # A header that holds the start of the graph is passed over: it comes before the graph, not after it.
        starts = running - {unit for unit in headers if seeds[0] in unit.walk()} - set(seeds)
        first_run = next((at for at, unit in enumerate(units) if unit in starts), len(units))
        late = set(units[first_run:]).intersection(seeds)
        if len(late) == len(seeds):
            raise self._refusal("the graph is built after the session has begun", seeds[0])
        self.last = next(unit for unit in reversed(seeds) if unit not in late)
        self.last_line: int = vars(self.last.node)["end_lineno"]
        chosen = self._with_dependents(set(seeds), [u for u in units[: units.index(self.last)] if u not in headers])
        self.statements = [unit for unit in units if unit in chosen]
        self._check_late(late)

    def _find_cut(self, statement: ast.AST | None) -> Cut | None:
        """Where the function that a statement calls, or one that it calls in turn, goes from building to running."""
        code, values, call = self.code, self.values, getattr(statement, "value", None)
        if not isinstance(call, ast.Call) or len(values.calls.callees(call)) != 1:
            return None
        function, shown = values.calls.callees(call)[0], set(self.conversion.shown())
        block, is_last = function.body, True
        graphs: list[ast.stmt] = []
        while True:
            units = [code.statement(each) for each in block]
            at = next((at for at, unit in enumerate(units) if self._runs_graph(unit)), None)
            if at is None or not any(map(self.builds, self._reached(units[at]))):
                break
            inner = block[at]
            if not isinstance(inner, ast.With | ast.If):
                return self._find_cut(inner)
            is_last &= inner is block[-1] and (inner not in shown or opens_graph(code, inner))
            graphs += [inner] * ("as_default" in " ".join(map(ast.unparse, getattr(inner, "items", []))))
            block = getattr(inner, "orelse", None) or inner.body
        built = [
            each
            for each, unit in zip(block[: at or 0], units, strict=False)
            if any(map(self.builds, self._reached(unit)))
        ]
        parameters = function.args
        is_usual = not (parameters.vararg or parameters.kwarg or parameters.kwonlyargs or function.decorator_list)
        is_usual &= shown.intersection(values.calls.callers(function)) == {call} and function.name != "__init__"
        is_usual &= not any(isinstance(node, ast.Global | ast.Nonlocal | ast.Yield) for node in ast.walk(function))
        is_usual &= isinstance(call.func, ast.Attribute) or code.module(call) is code.module(function)
        if not (built and is_last and is_usual and len(graphs) < 2 and all(opens_graph(code, each) for each in graphs)):
            return None
        if any(isinstance(n, ast.Return) and n.lineno < built[-1].lineno and code.scope(n) is function for n in shown):
            return None
        is_method = values.calls.is_bound(call, function)
        passed = dict(
            zip(reversed(parameters.args), reversed(parameters.defaults), strict=False)
        ) | values.calls.arguments(call, function)
        if not set(parameters.args[is_method:]) <= passed.keys():
            return None
        given = {each.arg: passed[each] for each in parameters.args[is_method:]}
        return Cut(call, function, given, is_method, built[-1], block[block.index(built[-1]) + 1 :], *graphs)

    def _refusal(self, message: str, statement: Statement) -> Refusal:
        return Refusal(message, self.code.location(statement.node or self.host))

    def _units(self, block: Iterable[Statement]) -> Iterator[Statement]:
        """The host's statements. Compound ones count as one, unless the graph is run inside them."""
        for statement in block:
            if statement.node is None or isinstance(statement.node, ast.FunctionDef | ast.ClassDef):
                continue
            yield statement
            if self._runs_graph(statement):
                for clause in statement.clauses:
                    yield from self._units(clause.body or [])

    def _find_reached(self, statement: Statement) -> list[ast.AST]:
        return self.conversion.reachable(statement.node) if statement.node else []

    def _runs_graph(self, statement: Statement) -> bool:
        calls = [node for node in self._reached(statement) if isinstance(node, ast.Call)]
        return any(call in self.runs or (self.code.api(call) or method_name(call)) in _STARTS_LOOP for call in calls)

    def _with_dependents(self, chosen: set[Statement], candidates: list[Statement]) -> set[Statement]:
        """Adds the candidates that cannot stay behind when `chosen` move down past them."""
        chosen |= {each for each in candidates if any(map(self._holds_live, self._own_nodes(each)))}
        making = {each for each in candidates if any(map(self._makes_variable, self._reached(each)))}
        size = 0
        while size != len(chosen):
            size = len(chosen)
            changed_anywhere = {name for statement in chosen for name in self._changed_by(statement)}
            changed: set[str] = set()
            read: set[str] = set()
            has_variables = False
            for statement in candidates:
                changes, reads = self._changed_by(statement), self._read_by(statement)
                if (
                    statement in chosen
                    or reads & changed
                    or changes & changed
                    or changes & read
                    or (self._bound_by(statement) & changed_anywhere and self._is_pure(statement))
                    or (has_variables and statement in making)  # their order decides their names
                    or (changed and any(self.code.api(n) in _READS_COLLECTION for n in self._own_nodes(statement)))
                ):
                    chosen.add(statement)
                    changed |= changes
                    read |= reads
                    has_variables |= statement in making
        return chosen

    def _check_late(self, late: set[Statement]) -> None:
        """Graph code that follows the training loop moves up, so it cannot use what the loop computes."""
        moved = {node for statement in self.statements if statement.node for node in ast.walk(statement.node)}
        for node in [node for statement in late for node in self._own_nodes(statement)]:
            for definition in self.code.definitions(node):
                is_later = getattr(definition, "lineno", 0) > self.last_line
                if is_later and definition not in moved and self.code.scope(definition) is self.host:
                    self.conversion.leave(node, "the graph grows here, from a value that training computes")

    def _makes_variable(self, node: ast.AST) -> bool:
        api = self.code.api(node) if isinstance(node, ast.Call) else ""
        return api in ("Variable", "get_variable") or api.startswith(_LAYERS)

    def _is_pure(self, statement: Statement) -> bool:
        return not any(runs_once(self.conversion, node) for node in self._own_nodes(statement))

    def _holds_live(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.expr) or getattr(node, "id", "") == "self":
            return False
        held = list(leaves(self.values(node)))
        if isinstance(node, ast.Call):
            owners = [each for each in held if isinstance(each, Instance) and "SessionRunHook" not in each.classes]
            held += leaves(value for owner in owners for _, value in owner.attributes)
        is_gone = self.conversion.plumbing.is_gone
        is_live = any(isinstance(each, Tensor) and each.is_live and not is_gone(each) for each in held)
        return is_live or self.values.is_a(node, FED)

    def _find_own_nodes(self, statement: Statement) -> list[ast.AST]:
        """What will be left of a statement when its fetches and its plumbing have gone."""
        nodes: list[ast.AST] = []
        skipped: set[ast.AST] = set()
        for node in self.document.shown(statement):
            if node in skipped or node in self.fetched:
                continue
            if self.conversion.plumbing(node) and not any(map(self.builds, ast.walk(node))):
                skipped.update(ast.walk(node))
            else:
                nodes.append(node)
        return nodes

    def _places(self, statement: Statement, context: type) -> list[ast.AST]:
        nodes = self._own_nodes(statement)
        return [node for node in nodes if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, context)]

    def _read_by(self, statement: Statement) -> set[str]:
        return set(map(ast.unparse, self._places(statement, ast.Load)))

    def _bound_by(self, statement: Statement) -> set[str]:
        code = self.code
        own = [node for node in self._places(statement, ast.Store) if code.scope(node) is self.host]
        return {ast.unparse(n) for n in own if not any(isinstance(a, ast.comprehension) for a in code.ancestors(n))}

    def _changed_by(self, statement: Statement) -> set[str]:
        """The names and attributes that it binds, and the containers that it changes."""
        containers = []
        for node in self._own_nodes(statement):
            if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
                containers.append(node.value)
            elif isinstance(node, ast.Call) and method_name(node) in _MUTATORS and not self.code.api(node):
                containers.append(receiver(node))
        return self._bound_by(statement) | set(map(ast.unparse, containers))
