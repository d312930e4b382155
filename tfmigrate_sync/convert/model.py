"""Finds the statements that build the graph. They become a function of its inputs."""

import ast
from collections import defaultdict
from functools import cached_property

from tfmigrate_sync.convert.code import Scope, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import Statement, new
from tfmigrate_sync.convert.fetches import Fetch, find_fetches
from tfmigrate_sync.convert.outside import runs_once
from tfmigrate_sync.convert.selection import Selection
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.record.facts import RESTART, Stack, Tensor


class Model:
    """`host` is the innermost function from which the script both builds the graph and runs it.

    `statements` are the ones of the host that move into the model's function, which is defined at `anchor`.
    """

    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.code, self.values = conversion, conversion.code, conversion.values
        self.shown_at_first = set(conversion.shown())
        self.fetches = find_fetches(conversion)
        self._fetched = {node for fetch in self.fetches for node in ast.walk(fetch.node)}
        self._runs = {fetch.call for fetch in self.fetches if fetch.kind == "run" and self._is_computed(fetch)}
        self.host = self._find_host()
        self.document = self.code.document(self.host)
        self.name = conversion.fresh("model", "network", "compute")
        # Rules fill these in.
        self.inputs: dict[Stack, str] = {}  # where an input was made -> its parameter
        self.numbered: set[Stack] = set()  # inputs that come in one dict, which is the parameter `more_inputs`
        self.more_inputs = ""
        self.has_nested_inputs = False  # a key of a feed may stand for several tensors
        self.training: frozenset[Fetch] = frozenset()
        self.shared_assignments: set[ast.AST] = set()  # that wait for the end of a training step
        self.announced: set[ast.AST] = set()  # assignments whose result the other workers must be sent
        self.after_update: set[ast.AST] = set()  # those of them that follow the optimizer's update
        self.conds_with_updates: set[ast.AST] = set()
        self.switched: dict[ast.AST, str] = {}  # a call -> the switch that it has been given as an argument
        self.guards: dict[ast.AST, str] = {}  # a call -> the switch that it needs
        self.passed_parameters: dict[
            tuple[ast.AST, object], str
        ] = {}  # a function and what reaches it -> its name there
        self.passed_names: dict[ast.AST, set[str]] = defaultdict(set)  # what has been added to a function or a call
        self.steps: list[Statement] = []
        self.parameters: dict[str, str] = {}  # name -> default
        self.switches: dict[Fetch, list[str]] = {}
        self.outputs: dict[str, None] = {}
        self.exposed: dict[ast.AST, str] = {}  # an expression -> the name that its tensor is kept under
        self.in_steps: set[ast.AST] = set()  # what has moved into a step
        self.path_names: set[str] = set()  # attributes that a step reads in text of its own

        selection = Selection(conversion, self.host, self._builds, self._runs, self._fetched)
        self.statements, self.last_line, self.anchor = selection.statements, selection.last_line, new()
        self.document.insert_after(selection.last, self.anchor)
        for statement in self.statements:
            statement.in_model = True

    def _find_host(self) -> Scope:
        code = self.code
        ran = [node for node in self.conversion.shown() if self.values.recorded(node) and self._builds(node)]
        built = {tensor.origin for node in ran for tensor in self.values.tensors(node)}
        builds = [stack for stack in built if stack]
        runs = [run.stack for run in self.conversion.facts.runs if code.at(run.stack[-1]) in self._runs]
        if not builds:
            raise Refusal("cannot tell which statements build the graph", Location(self.conversion.plan.program.script))
        # Enter each call that does all of the building and some of the running.
        depth = 0
        while len(calls := {stack[depth] for stack in builds}) == 1 and all(len(each) > depth + 1 for each in builds):
            inside = [stack for stack in runs if stack[depth] in calls and len(stack) > depth + 1]
            if runs and not inside:
                break
            runs, depth = inside, depth + 1
        places = [node for stack in sorted([*builds, *runs]) if (node := code.at(stack[depth]))]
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
        if self.values.starts_on_inputs(node):
            return True
        if self.conversion.plumbing(node):
            return method_name(node) in ("minimize", "apply_gradients", "apply") or bool(self.values.queue_verb(node))
        span = self.code.span(node)
        if self.values.is_a(node, "Sequential") or self.values.is_method(node, "Sequential", "add"):
            return span in self.values.live_origins
        return any(tensor.is_live and tensor.origin[-1:] == (span,) for tensor in self.values.tensors(node))

    def needs_model(self, fetch: Fetch) -> bool:
        """Otherwise it asks only for variables, for constants that stay outside the model, or for plumbing."""
        constants = [each for each in fetch.tensors if each.origin and not self.conversion.plumbing.is_gone(each)]
        makers = {self.code.at(each.origin[-1]) for each in constants} - self._fetched
        return (
            self._is_computed(fetch)
            or self._feeds_first_summary(fetch)
            or any(node in self.traced and method_name(node) != "string_handle" for node in makers)
        )

    def _feeds_first_summary(self, fetch: Fetch) -> bool:
        """The chief's first run of a monitored session also wrote the summaries, and read a batch for them."""
        names, call = self.code.api_names(), fetch.call
        has_batches = "get_next" in self.code.attributes or any(name.endswith("batch") for name in names)
        named = [each.value for each in call.keywords if each.arg == "session"]
        sessions = [receiver(call), *named] if method_name(call) else []
        is_monitored = any(self.values.is_a(each, "_MonitoredSession") for each in sessions)
        is_summarized = is_monitored and has_batches and "summary.scalar" in names
        is_read = self.values.is_variable(fetch.wanted) and bool(self.values.recorded(call))
        return is_summarized and is_read and not self.code.is_in_loop(call) and not self.is_late(fetch)

    def _is_computed(self, fetch: Fetch) -> bool:
        if self.code.api(self.code.resolved(fetch.wanted)) == "report_uninitialized_variables":
            return False
        is_gone = self.conversion.plumbing.is_gone
        own = {self.code.span(node) for node in ast.walk(fetch.wanted) if isinstance(node, ast.expr)}
        parts = [] if fetch.via else ast.walk(fetch.wanted)
        tensors = [tensor for node in parts for tensor in self.values.tensors(node)]
        live = [
            tensor
            for tensor in [*tensors, *fetch.tensors]
            if tensor.is_live and tensor.origin and tensor.origin[-1] not in own
        ]
        return any(not is_gone(tensor) or self._effects(tensor) for tensor in live)

    def effects_of(self, fetch: Fetch) -> set[Stack]:
        return {stack for tensor in fetch.tensors for stack in self._effects(tensor)}

    def _effects(self, tensor: Tensor) -> list[Stack]:
        """Those on the model. Tokens, signals to a parameter server and an iterator's start are not."""
        plumbing = self.conversion.plumbing
        places = {stack: self.code.at(stack[-1]) for stack in tensor.effects if stack and tensor not in plumbing.tokens}
        return [
            stack
            for stack, node in places.items()
            if node and not plumbing.is_called_on_plumbing(node) and not self.is_restart(node)
        ]

    def is_restart(self, node: ast.AST | None) -> bool:
        """Whether this call makes an operation that starts an iterator, with no need of the model."""
        return self.values.is_a(node, "Iterator", RESTART) and not self.values.starts_on_inputs(node)

    def is_late(self, fetch: Fetch) -> bool:
        """Whether this may run after an update."""
        code = self.code
        if runs := [run for run in self.conversion.facts.runs if fetch.call in map(code.at, run.stack[-2:])]:
            return any(run.after_training for run in runs)
        places: list[ast.AST] = [fetch.call]
        for place in places:
            places += [call for call in self.values.calls.callers(code.scope(place)) if call not in places]
        trains = [each.call.lineno for each in self.training if code.scope(each.call) is code.scope(fetch.call)]
        return any(map(code.is_in_loop, places)) or any(line < fetch.call.lineno for line in trains)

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

    def _callbacks(self, node: ast.AST) -> list[ast.FunctionDef]:
        """Functions that are handed to TensorFlow to call. An initializer is called only once."""
        parent = self.code.parents.get(node)
        is_initializer = isinstance(parent, ast.keyword) and "initializer" in (parent.arg or "")
        return [] if is_initializer else self.values.calls.functions(node)

    @cached_property
    def branches(self) -> dict[ast.AST, list[ast.AST]]:
        """Each `cond` of the model, with all that its branches reach."""
        conversion = self.conversion
        conds = [call for call in conversion.calls() if call in self.traced and self.code.api(call) == "cond"]
        named = {call: [f for node in ast.walk(call) for f in self._callbacks(node)] for call in conds}
        lambdas = {call: [node for node in ast.walk(call) if isinstance(node, ast.Lambda)] for call in conds}
        return {call: [n for f in [*named[call], *lambdas[call]] for n in conversion.reachable(f)] for call in conds}

    @cached_property
    def in_branches(self) -> set[ast.AST]:
        return {node for nodes in self.branches.values() for node in nodes}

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
                    pending += [*ast.iter_child_nodes(node), *self.values.calls.entered(node), *self._callbacks(node)]
        return found
