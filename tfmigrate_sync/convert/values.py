"""What each expression evaluates to: as recorded or, where the code never ran, as its def-use chains say."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

from tfmigrate_sync.convert.call_graph import CallGraph
from tfmigrate_sync.convert.code import Code, literal, method_name, receiver
from tfmigrate_sync.convert.value_parts import is_of, item_of, leaves, member_of, order, recorded
from tfmigrate_sync.record.facts import (
    FED,
    PRODUCER,
    RESTART,
    SHARED,
    Entries,
    Facts,
    Items,
    Plain,
    Span,
    Tensor,
    Value,
    Variable,
)

_RETURNS = {
    "train.MonitoredTrainingSession": "_MonitoredSession",
    "train.MonitoredSession": "_MonitoredSession",
    "Session": "BaseSession",
    "InteractiveSession": "BaseSession",
    "get_default_session": "BaseSession",
    "get_default_graph": "Graph",
    "saved_model.builder.SavedModelBuilder": "_SavedModelBuilder",
    "saved_model.Builder": "_SavedModelBuilder",
    "managed_session": "BaseSession",
    "prepare_or_wait_for_session": "BaseSession",
    "prepare_session": "BaseSession",
    "wait_for_session": "BaseSession",
    "make_one_shot_iterator": "Iterator",
    "make_initializable_iterator": "Iterator",
}
_BASES = {"Optimizer": "Optimizer", "Hook": "SessionRunHook", "Queue": "QueueBase", "Dataset": "DatasetV2"}
_MAKES_VARIABLE = {"Variable", "get_variable", "train.get_or_create_global_step", "train.create_global_step"}
_MAKES_FUNCTION = re.compile(r"(?<!variables)(?<!tables)_initializer|^initializers\.(?!\w*variables)|_regularizer$")
_FLOAT = Plain(("float",))
_NOT_TENSORS: tuple[str, ...] = ("app.", "flags.", "gfile.", "logging.", "train.", "errors.", "data.")
_NOT_TENSORS += ("contrib.slim.learning.train", "saved_model.", "python_io.")


class Values:
    def __init__(self, code: Code, facts: Facts) -> None:
        self.code, self.facts = code, facts
        self._known: dict[ast.AST, frozenset[Value]] = {}
        self.calls = CallGraph(code, facts)
        # A line that never ran was matched by name, as `sess.run` is with a method `run` of the user's.
        self.calls.forget([call for call in self.calls.guessed() if self._is_tensorflows(receiver(call))])
        self._known.clear()

    def _is_tensorflows(self, node: ast.AST | None) -> bool:
        kinds = "BaseSession", "_MonitoredSession", "Saver", "Optimizer"
        return bool(owners := self(node)) and all(is_of(each, *kinds) and isinstance(each, Plain) for each in owners)

    def recorded(self, node: ast.AST) -> frozenset[Value]:
        return recorded(self.code, self.facts, node)

    def ran_on_some_workers(self, node: ast.expr) -> bool:
        return 0 < len(self.facts.evaluated_by.get(self.code.span(node), ())) < self.facts.workers

    def __call__(self, node: ast.AST | None) -> frozenset[Value]:
        if node is None:
            return frozenset()
        if node not in self._known:
            self._known[node] = frozenset()  # what a chain that leads back here finds
            self._known[node] = self.recorded(node) or frozenset(self._infer(node)) or self._of_twins(node)
        return self._known[node]

    def _of_twins(self, node: ast.AST) -> frozenset[Value]:
        """What the same member of the same object was on a line that did run."""
        base = node
        while isinstance(base, ast.Attribute) or (isinstance(base, ast.Subscript) and literal(base.slice) is not ...):
            base = base.value
        twins = []
        for use in (
            [use for each in self.code.definitions(base) for use in self.code.uses(each)] if base is not node else []
        ):
            outer = [each for each in islice(self.code.ancestors(use), 3) if type(each) is type(node)]
            twins += [each for each in outer if self.recorded(each) and ast.unparse(each) == ast.unparse(node)]
        return frozenset(
            value for twin in twins for value in self.recorded(twin) if isinstance(value, Tensor | Variable)
        )

    def is_a(self, node: ast.AST | None, *classes: str) -> bool:
        return any(is_of(value, *classes) for value in self(node))

    def is_method(self, node: ast.AST, classes: str, *names: str) -> bool:
        """Whether this calls one of these methods on one of `classes`, which spaces separate."""
        return isinstance(node, ast.Call) and method_name(node) in names and self.is_a(receiver(node), *classes.split())

    def queue_verb(self, node: ast.AST | None) -> str:
        """Whether this is an "enqueue", a "dequeue" or the "close" of a queue that the script fills itself."""
        verb = method_name(node).partition("_")[0] if node else ""
        if not isinstance(node, ast.Call) or verb not in ("enqueue", "dequeue", "close"):
            return ""
        return verb * (self.is_a(receiver(node), "QueueBase") and not self.is_a(receiver(node), PRODUCER, SHARED))

    def is_metric(self, node: ast.AST | None) -> bool:
        api = self.code.api(node) if isinstance(node, ast.Call) else ""
        return api.startswith("metrics.") or "metrics.streaming_" in api

    def starts_on_inputs(self, node: ast.AST | None) -> bool:
        """Whether this call makes an operation that starts an iterator on a dataset of placeholders."""
        if not isinstance(node, ast.Call):
            return False
        if method_name(node) == "make_initializer":
            return bool(self.tensors(node))
        return method_name(node) == "make_initializable_iterator" and self.is_a(node, FED)

    def is_variable(self, node: ast.AST) -> bool:
        return any(isinstance(value, Variable) for value in self(node))

    def tensors(self, node: ast.AST | None) -> list[Tensor]:
        return [leaf for leaf in leaves(self(node)) if isinstance(leaf, Tensor)]

    @cached_property
    def _by_graph_name(self) -> dict[str, Value]:
        seen = {leaf for values in self.facts.values.values() for leaf in values if isinstance(leaf, Tensor | Variable)}
        named = sorted(seen, key=lambda each: (isinstance(each, Variable), each.origin))
        return {each.name + ":0" * bool(getattr(each, "dtype", "")): each for each in named if each.name}

    def looked_up(self, value: Value) -> Value:
        """With tensors in place of their names in the graph, as a session takes them."""
        match value:
            case Plain(constant=str(name)):
                return self._by_graph_name.get(name) or self._by_graph_name.get(f"{name}:0", value)
            case Items(values=items, fields=fields):
                return Items(tuple(map(self.looked_up, items)), fields)
            case Entries(pairs=pairs):
                return Entries(tuple((key, self.looked_up(item)) for key, item in pairs))
        return value

    @cached_property
    def live_origins(self) -> set[Span]:
        """The expressions that made a tensor of the model, whether or not it was their value."""
        seen = leaves(value for values in self.facts.values.values() for value in values)
        return {each.origin[-1] for each in seen if isinstance(each, Tensor) and each.is_live and each.origin}

    def is_live(self, node: ast.AST) -> bool:
        return any(tensor.is_live for tensor in self.tensors(node))

    def _infer(self, node: ast.AST) -> Iterable[Value]:
        code = self.code
        match node:
            case ast.Constant(value=value):
                return [Plain((type(value).__name__,), value if isinstance(value, str | int) else None)]
            case ast.Name(ctx=ast.Load(), id=name):
                bound = [value for definition in code.definitions(node) for value in self(definition)]
                return bound or self._of_global(name, node)
            case ast.Name() | ast.arg():
                return self._bound_to(node)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [Items(tuple(self._any(item) for item in items))]
            case ast.Dict(keys=keys, values=items):
                return [Entries(tuple((self._any(k), self._any(v)) for k, v in zip(keys, items, strict=True)))]
            case ast.Attribute(value=base, attr="initializer") if self.is_a(base, "Iterator") and not self.is_a(
                base, FED
            ):
                return [Plain((RESTART,))]
            case ast.Attribute(value=base, attr=name):
                return [
                    member for value in self(base) for member in member_of(value, self.calls.stored_as(value, name))
                ]
            case ast.Subscript(value=base, slice=index) if not self._has_tensor(base):
                return [item for value in self(base) for item in item_of(value, literal(index))]
            case ast.Call():
                return self._result_of(node)
            case ast.IfExp(body=body, orelse=orelse):
                return self(body) | self(orelse)
            case ast.BinOp() | ast.UnaryOp() | ast.Subscript():
                operands = list(ast.iter_child_nodes(node))
                if any(map(self._has_tensor, operands)):
                    return [self._made_from(node, operands)]
                return [_FLOAT] if any(self.is_a(each, "float") for each in operands) else []
        return []

    @cached_property
    def _declared_global(self) -> dict[str, list[ast.Name]]:
        declared = {name for node in self.code.nodes if isinstance(node, ast.Global) for name in node.names}
        found = defaultdict(list)
        for node in self.code.nodes:
            if isinstance(node, ast.Name) and node.id in declared:
                found[node.id].append(node)
        return found

    def _of_global(self, name: str, use: ast.AST) -> list[Value]:
        """Def-use chains lose track of a name that one function sets for another."""
        same = [each for each in self._declared_global.get(name, []) if self.code.module(each) is self.code.module(use)]
        return [value for each in same for value in self.recorded(each) or self(self.code.assigned(each))]

    def _any(self, node: ast.AST | None) -> Value:
        return min(self(node), key=order, default=Plain(()))

    def _has_tensor(self, node: ast.AST) -> bool:
        return any(isinstance(value, Tensor | Variable) for value in self(node))

    def _bound_to(self, target: ast.Name | ast.arg) -> Iterable[Value]:
        code = self.code
        own_uses = [use for use in code.uses(target) if len(code.definitions(use)) == 1]
        if seen := [value for use in own_uses for value in self.recorded(use)]:
            return seen
        if isinstance(target, ast.arg):
            function = code.scope(target)
            is_first = isinstance(function, ast.FunctionDef) and function.args.args[:1] == [target]
            calls = [
                call
                for call in self.calls.callers(function)
                if is_first and method_name(call) == vars(function)["name"]
            ]
            return [
                value for argument in self.calls.given_for(target) or map(receiver, calls) for value in self(argument)
            ]
        match parent := code.parents[target]:
            case ast.Tuple(elts=targets) if not code.assigned(target):
                return [item for value in self(code.assigned(parent)) for item in item_of(value, targets.index(target))]
            case ast.For(iter=source):
                return [item for value in self(source) if isinstance(value, Items) for item in value.values]
        return self(code.assigned(target))

    def _result_of(self, call: ast.Call) -> Iterable[Value]:
        if callees := self.calls.callees(call):
            returns = [node for f in callees for node in ast.walk(f) if isinstance(node, ast.Return)]
            return [value for node in returns if self.code.scope(node) in callees for value in self(node.value)]
        api, method = self.code.api(call), method_name(call)
        if self.code.dotted(call.func) in ("float", "time.time"):
            return [_FLOAT]
        last = api.rpartition(".")[2]
        if returned := _RETURNS.get(api or method):
            return [Plain((returned,))]
        if method == "make_initializer" and not any(self.is_a(each, FED) for each in call.args):
            return [Plain((RESTART,))]
        if _MAKES_FUNCTION.search(api):
            return [Plain(("function",))]
        if api in _MAKES_VARIABLE:
            return [Variable((self.code.span(call),))]
        if last[:1].isupper():
            is_shared = last.endswith("Queue") and any(each.arg == "shared_name" for each in call.keywords)
            return [
                Plain(
                    (last, *[SHARED] * is_shared, *(base for ending, base in _BASES.items() if last.endswith(ending)))
                )
            ]
        if method and not api and self.is_a(receiver(call), "DatasetV2"):
            return self(receiver(call))
        is_update = self.is_method(call, "Optimizer ExponentialMovingAverage", "minimize", "apply_gradients", "apply")
        is_assignment = method.startswith("assign") and self.is_variable(receiver(call))
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        if is_update or is_assignment or (api and not api.startswith(_NOT_TENSORS)) or api.endswith("_decay"):
            return [self._made_from(call, arguments, is_update or is_assignment or api.startswith("assign"))]
        return []

    def _made_from(self, node: ast.expr, operands: Sequence[ast.AST], is_effect: bool = False) -> Tensor:
        origin, api = (self.code.span(node),), self.code.api(node)
        parts = [leaf for operand in operands for leaf in leaves(self(operand))]
        tensors = [part for part in parts if isinstance(part, Tensor)]
        is_input = "placeholder" in api
        is_live = any(isinstance(part, Variable) for part in parts) or any(tensor.is_live for tensor in tensors)
        return Tensor(
            origin,
            dtype="" if api in ("group", "no_op") else "unknown",
            is_input=is_input,
            is_live=is_live or is_input or is_effect or api.startswith("summary."),
            inputs=frozenset([origin] if is_input else []).union(*(tensor.inputs for tensor in tensors)),
            gradients=frozenset([origin] if api == "gradients" else []).union(*(each.gradients for each in tensors)),
            effects=frozenset([origin] if is_effect else []).union(*(tensor.effects for tensor in tensors)),
        )
