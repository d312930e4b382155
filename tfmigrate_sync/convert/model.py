"""Finds the statements that build the graph. They become a function of its inputs."""

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property

from tfmigrate_sync.convert.code import Scope, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import Statement, new
from tfmigrate_sync.convert.fetches import Fetch, find_fetches
from tfmigrate_sync.convert.outside import runs_once
from tfmigrate_sync.convert.values import leaves
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.record.facts import Instance, Stack, Tensor

_MUTATORS = {"append", "extend", "insert", "update", "add", "pop", "remove", "setdefault", "sort", "reverse"}
_READS_COLLECTION = {"trainable_variables", "global_variables", "all_variables", "get_collection"}
_STARTS_LOOP = {"train.MonitoredTrainingSession", "managed_session", "prepare_or_wait_for_session"}


class Model:
    """`host` is the innermost function from which the script both builds the graph and runs it.

    `statements` are the ones of the host that move into the model's function, which is defined at `anchor`.
    """

    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.code, self.values = conversion, conversion.code, conversion.values
        self.shown_at_first = set(conversion.shown())
        self.fetches = find_fetches(conversion)
        self._fetched = {node for fetch in self.fetches for node in ast.walk(fetch.node)}
        self.host = self._find_host()
        self.document = self.code.document(self.host)
        self.name = conversion.fresh("model", "network", "compute")
        # Rules fill these in.
        self.inputs: dict[Stack, str] = {}  # where an input was made -> its parameter
        self.training: frozenset[Fetch] = frozenset()
        self.guards: dict[ast.AST, str] = {}  # a call -> the switch that it needs
        self.steps: list[Statement] = []
        self.parameters: dict[str, str] = {}  # name -> default
        self.switches: dict[Fetch, list[str]] = {}
        self.outputs: dict[str, None] = {}
        self.anchor = new()
        self.last_line = 0
        self.statements = self._select()
        for statement in self.statements:
            statement.in_model = True

    def _find_host(self) -> Scope:
        code = self.code
        ran = [node for node in self.conversion.shown() if self.values.recorded(node) and self._builds(node)]
        built = {tensor.origin for node in ran for tensor in self.values.tensors(node)}
        needed = {fetch.call for fetch in self.fetches if fetch.kind == "run" and self.needs_model(fetch)}
        stacks = [stack for stack in built if stack]
        stacks += [run.stack for run in self.conversion.facts.runs if code.at(run.stack[-1]) in needed]
        depth = 0
        while len({stack[depth] for stack in stacks}) == 1 and all(len(stack) > depth + 1 for stack in stacks):
            depth += 1
        places = [node for stack in sorted(stacks) if (node := code.at(stack[depth]))]
        for node in places:
            if isinstance(node, ast.Import | ast.ImportFrom):
                raise Refusal("this import builds part of the graph; move that into a function", code.location(node))
        return code.scope(places[0])

    def _builds(self, node: ast.AST) -> bool:
        """Whether evaluating this node itself adds to the graph something that a step may compute."""
        if not isinstance(node, ast.Call | ast.BinOp | ast.UnaryOp | ast.Subscript) or node in self._fetched:
            return False
        if isinstance(node, ast.Call) and any(each.arg == "regularizer" for each in node.keywords):
            return bool(self.code.api(node))
        if self.conversion.plumbing(node):
            return method_name(node) in ("minimize", "apply_gradients", "apply")
        span = self.code.span(node)
        return any(tensor.is_live and tensor.origin[-1:] == (span,) for tensor in self.values.tensors(node))

    def needs_model(self, fetch: Fetch) -> bool:
        """Otherwise it asks only for variables, or for plumbing."""
        if self.code.api(self.code.resolved(fetch.wanted)) == "report_uninitialized_variables":
            return False
        is_gone = self.conversion.plumbing.is_gone
        own = {self.code.span(node) for node in ast.walk(fetch.wanted) if isinstance(node, ast.expr)}
        tensors = [tensor for node in ast.walk(fetch.wanted) for tensor in self.values.tensors(node)]
        live = [tensor for tensor in tensors if tensor.is_live and tensor.origin and tensor.origin[-1] not in own]
        return any(not is_gone(tensor) or self._effects(tensor) for tensor in live)

    def effects_of(self, fetch: Fetch) -> set[Stack]:
        return {stack for tensor in self.values.tensors(fetch.wanted) for stack in self._effects(tensor)}

    def _effects(self, tensor: Tensor) -> list[Stack]:
        """Those on the model. Tokens, signals to a parameter server and an iterator's start are not."""
        plumbing = self.conversion.plumbing
        places = {stack: self.code.at(stack[-1]) for stack in tensor.effects if stack and tensor not in plumbing.tokens}
        return [
            stack
            for stack, node in places.items()
            if node and not plumbing.is_called_on_plumbing(node) and not self.values.is_a(node, "Iterator")
        ]

    def check_runs_everywhere(self, fetch: Fetch) -> None:
        """Before the first update the chief's values go to all. After it, every worker must assign for itself."""
        runs = [run for run in self.conversion.facts.runs if self.code.at(run.stack[-1]) is fetch.call]
        if self.values.ran_on_some_workers(fetch.call) and any(run.after_training for run in runs):
            self.conversion.leave(fetch.call, "only some workers make this assignment, and each now has its own copy")

    def add_step(self, step: Statement) -> None:
        self.steps.append(step)
        self.document.insert_before(self.anchor, step)

    def current_statements(self) -> list[Statement]:
        """What the rules have made of `statements`, in order."""
        found = [each for each in self.document.walk() if each.in_model]
        nested = {inner for each in found for inner in each.walk() if inner is not each}
        return [each for each in found if each not in nested]

    @cached_property
    def shared_names(self) -> set[str]:
        """Names that the model's statements bind and that the functions they call read from the host."""
        uses = [use for target in self.bindings for use in self.code.uses(target)]
        return {use.id for use in uses if use in self.traced and self.code.scope(use) is not self.host}

    def _units(self, block: Iterable[Statement]) -> Iterator[Statement]:
        """The host's statements. Compound ones count as one, unless the graph is run inside them."""
        for statement in block:
            if statement.node is None or isinstance(statement.node, ast.FunctionDef | ast.ClassDef):
                continue
            yield statement
            if self._runs_graph(statement):
                for clause in statement.clauses:
                    yield from self._units(clause.body or [])

    def _reached(self, statement: Statement) -> list[ast.AST]:
        assert statement.node
        return self.conversion.reachable(statement.node)

    def _runs_graph(self, statement: Statement) -> bool:
        running = {fetch.call for fetch in self.fetches if fetch.kind == "run" and self.needs_model(fetch)}
        return any(
            node in running or (self.code.api(node) or method_name(node)) in _STARTS_LOOP
            for node in self._reached(statement)
            if isinstance(node, ast.Call)
        )

    def _select(self) -> list[Statement]:
        body = self.document.body if isinstance(self.host, ast.Module) else self.code.statement(self.host).body
        units = list(self._units(body))
        running = [unit for unit in units if self._runs_graph(unit)]
        headers = {unit for unit in running if unit.head.body is not None}
        seeds = [unit for unit in units if unit not in headers and any(map(self._builds, self._reached(unit)))]
        for unit in [unit for unit in seeds if unit in running]:
            if any(fetch.call in self._reached(unit) and self.needs_model(fetch) for fetch in self.fetches):
                assert unit.node
                raise Refusal("this call both adds to the graph and runs it", self.code.location(unit.node))
        # A header that holds the start of the graph is passed over: it comes before the graph, not after it.
        enclosing = {unit for unit in headers if seeds[0] in unit.walk()}
        first_run = next((units.index(u) for u in running if u not in enclosing and u not in seeds), len(units))
        early = [unit for unit in seeds if units.index(unit) < first_run]
        if not early:
            assert seeds[0].node
            raise Refusal("the graph is built after the session has begun", self.code.location(seeds[0].node))
        self.document.insert_after(early[-1], self.anchor)
        self.last_line = vars(early[-1].node)["end_lineno"]
        before = [unit for unit in units[: units.index(early[-1])] if unit not in headers]
        chosen = self._with_dependents(set(seeds), before)
        self._check_late([unit for unit in seeds if unit not in early], chosen, early[-1])
        return [unit for unit in units if unit in chosen]

    def _with_dependents(self, chosen: set[Statement], candidates: list[Statement]) -> set[Statement]:
        """Adds the statements before the anchor that cannot stay behind when `chosen` move down to it."""
        size = 0
        while size != len(chosen):
            size = len(chosen)
            everywhere = {name for statement in chosen for name in self.written_by(statement, mutated=True)}
            written: set[str] = set()
            read: set[str] = set()
            has_variables = False
            for statement in candidates:
                makes_variables = any(map(self._makes_variable, self._reached(statement)))
                if (
                    self.read_by(statement) & written
                    or self.written_by(statement, mutated=True) & (written | read)
                    or (self.written_by(statement) & everywhere and self._is_pure(statement))
                    or any(self._holds_live(node) for node in self._own_nodes(statement))
                    or (has_variables and makes_variables)  # their order decides their names
                    or (written and any(self.code.api(n) in _READS_COLLECTION for n in self._own_nodes(statement)))
                ):
                    chosen.add(statement)
                if statement in chosen:
                    written |= self.written_by(statement, mutated=True)
                    read |= self.read_by(statement)
                    has_variables |= makes_variables
        return chosen

    def _check_late(self, late: list[Statement], chosen: set[Statement], last_early: Statement) -> None:
        """Graph code that follows the training loop moves up, so it cannot use what the loop computes."""
        assert last_early.node
        moved = {node for statement in chosen if statement.node for node in ast.walk(statement.node)}
        for node in [node for statement in late for node in self._own_nodes(statement)]:
            for definition in self.code.definitions(node):
                is_later = getattr(definition, "lineno", 0) > (last_early.node.end_lineno or 0)
                if is_later and definition not in moved and self.code.scope(definition) is self.host:
                    self.conversion.leave(node, "the graph grows here, from a value that training computes")

    def _makes_variable(self, node: ast.AST) -> bool:
        api = self.code.api(node) if isinstance(node, ast.Call) else ""
        return api in ("Variable", "get_variable") or api.startswith(("layers.", "contrib.slim.", "contrib.layers."))

    def _is_pure(self, statement: Statement) -> bool:
        return not any(runs_once(self.conversion, node) for node in self._own_nodes(statement))

    def _holds_live(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.expr) or getattr(node, "id", "") == "self":
            return False
        held = list(leaves(self.values(node)))
        if isinstance(node, ast.Call):
            owners = [each for each in held if isinstance(each, Instance) and "SessionRunHook" not in each.classes]
            held += leaves(value for owner in owners for _, value in owner.attributes)
        return any(
            isinstance(each, Tensor) and each.is_live and not self.conversion.plumbing.is_gone(each) for each in held
        )

    def _own_nodes(self, statement: Statement) -> list[ast.AST]:
        """What will be left of a statement when its fetches and its plumbing have gone."""
        nodes, skipped = [], set(self._fetched)
        for node in self.document.shown(statement):
            if node not in skipped and self.conversion.plumbing(node) and not any(map(self._builds, ast.walk(node))):
                skipped.update(ast.walk(node))
            if node not in skipped:
                nodes.append(node)
        return nodes

    def read_by(self, statement: Statement) -> set[str]:
        places = [node for node in self._own_nodes(statement) if isinstance(node, ast.Name | ast.Attribute)]
        return {ast.unparse(node) for node in places if isinstance(node.ctx, ast.Load)}

    def written_by(self, statement: Statement, mutated: bool = False) -> set[str]:
        """Names and attributes that a statement binds; with `mutated`, also containers that it changes."""
        places: list[ast.AST] = []
        for node in self._own_nodes(statement):
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
                is_own = not any(isinstance(each, ast.comprehension) for each in self.code.ancestors(node))
                places += [node] * (is_own and self.code.scope(node) is self.host)
            elif mutated and isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
                places.append(node.value)
            elif mutated and isinstance(node, ast.Call) and method_name(node) in _MUTATORS and not self.code.api(node):
                places.append(receiver(node))
        return {ast.unparse(node) for node in places}

    def _callbacks(self, node: ast.AST) -> list[ast.FunctionDef]:
        """Functions that are handed to TensorFlow to call. An initializer is called only once."""
        parent = self.code.parents.get(node)
        is_initializer = isinstance(parent, ast.keyword) and "initializer" in (parent.arg or "")
        return [] if is_initializer else self.values.functions(node)

    @cached_property
    def bindings(self) -> set[ast.AST]:
        """The targets that the model's statements assign to in the host."""
        nodes = [node for statement in self.statements if statement.node for node in ast.walk(statement.node)]
        targets = [n for n in nodes if isinstance(n, ast.Name | ast.Attribute) and isinstance(n.ctx, ast.Store)]
        return {node for node in targets if self.code.scope(node) is self.host}

    @cached_property
    def traced(self) -> set[ast.AST]:
        """Every node that is evaluated again when the model is. Of those that run once, only the outermost."""
        found: set[ast.AST] = set()
        pending: list[ast.AST] = [statement.node for statement in self.statements if statement.node]
        while pending:
            node = pending.pop()
            if node not in found:
                found.add(node)
                if not runs_once(self.conversion, node):
                    pending += [*ast.iter_child_nodes(node), *self.values.callees(node), *self._callbacks(node)]
        return found
