"""Writes what a script fetched in terms of what the model's function returns."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from tfmigrate_sync.convert.code import method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.fetches import Fetch
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.text import Part
from tfmigrate_sync.convert.value_parts import leaves, order
from tfmigrate_sync.record.facts import Entries, Instance, Items, Plain, Tensor, Value, Variable

LOOKUPS = ("get_tensor_by_name", "get_operation_by_name")


class Unreachable(Exception):
    """The message says why."""


class Paths:
    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.code, self.model = conversion, conversion.code, conversion.model
        self.outputs = conversion.fresh("outputs", "results", "model_outputs")
        self._paths: dict[Value, tuple[ast.AST, str]] = {}
        code, model, values = self.code, self.model, conversion.values
        targets = [n for n in code.nodes if isinstance(getattr(n, "ctx", None), ast.Store) or isinstance(n, ast.arg)]
        targets = [n for n in targets if isinstance(n, ast.Name | ast.Attribute | ast.arg) and self._is_visible(n)]
        self._stores = Counter(_spelling(node) for node in targets if code.scope(node) is model.host)
        # Only the last binding of a name is there when the model returns.
        last = {_spelling(node): node for node in targets if node in model.bindings}
        stable = [node for node in targets if _spelling(node) not in last and self._is_set_before(node)]
        found = [
            (rest.count(".") + rest.count("["), rest, value, node)
            for node in [*last.values(), *stable]
            for held in values(node) or values(code.assigned(node))
            for value, rest in _contents(held, "")
        ]
        for _, rest, value, node in sorted(found, key=lambda each: each[:2]):
            # Each pass through the model leaves its tensors in the objects and globals that it sets.
            if node in model.bindings or isinstance(value, Variable) or "." in rest or node in model.traced:
                self._paths.setdefault(value, (node, rest))

    def _is_visible(self, target: ast.AST) -> bool:
        """Whether the host sees this binding: its own, or a global of its module."""
        code, host = self.code, self.model.host
        scope = code.scope(target)
        if scope is host or code.module(target) is not code.module(host):
            return scope is host
        declared = [name for node in scope.body if isinstance(node, ast.Global) for name in node.names]
        return isinstance(target, ast.Name) and (scope is code.document(host).tree or target.id in declared)

    def _is_set_before(self, definition: ast.AST) -> bool:
        """Whether a step, whenever it is traced, finds the value that this binding gave."""
        code, host = self.code, self.model.host
        if code.scope(definition) is not host or getattr(definition, "lineno", 0) <= self.model.last_line:
            return True
        is_only = self._stores[_spelling(definition)] == 1
        return is_only and not code.is_in_loop(definition) and not self.conversion.values.is_live(definition)

    def check(self, fetch: Fetch) -> None:
        wanted, model = fetch.wanted, self.model
        can_move = not fetch.via and self._can_move(wanted)
        if any(method_name(node) in ("minimize", "apply_gradients") for node in ast.walk(wanted)):
            raise Unreachable("this makes a new update each time that it runs; make it once, with the graph")
        for doubt in fetch.doubts - model.traced:
            # A choice that moves into the step is made there, but it cannot choose which updates run.
            goes_along = can_move and self.code.is_inside(doubt, wanted) and not self._has_effects(doubt)
            if not goes_along and not (isinstance(doubt, ast.Name) and self._is_settled(doubt)):
                raise Unreachable("what this fetches is chosen while training, so a step cannot know it")

    def is_fixed(self, fetch: Fetch) -> bool:
        """Whether a step can know beforehand what this fetches."""
        try:
            self.check(fetch)
            is_plain = len(fetch.values) == 1 or (not fetch.via and self._can_move(fetch.wanted))
            return is_plain or len(set(map(self.text, sorted(fetch.values, key=order)))) == 1
        except Unreachable:
            return False

    def of(self, fetch: Fetch, gives_step: bool = False) -> list[Part]:
        """The author's own expression if it means the same beside the model, else one built from its value.

        With `gives_step`, a train op stands for the value that it had.
        """
        self.check(fetch)
        wanted, model = fetch.wanted, self.model
        if not fetch.via and self._can_move(wanted):
            for node in ast.walk(wanted):
                if isinstance(node, ast.Name) and self._is_output(node) and not self.conversion.plumbing(node):
                    model.outputs[node.id] = None
                    if not self.conversion.is_replaced(node):
                        self.conversion.replace(node, f"{self.outputs}.", node)
                elif (
                    gives_step
                    and self._is_leaf(node, wanted)
                    and (step := self._next_step(self.conversion.values(node)))
                ):
                    self.conversion.replace(node, step)
            return [wanted]
        texts = {self.text(value, gives_step) for value in sorted(fetch.values, key=order)}
        if len(texts) != 1:
            raise Unreachable("this one call fetches different things at different times")
        return [texts.pop()]

    def from_afar(self, fetch: Fetch) -> list[Part]:
        """The same for code that cannot see the host's names. It still holds the variables that it was given."""
        self.check(fetch)
        if fetch.via:
            return self.of(fetch)
        pending = [fetch.wanted]
        for node in pending:
            held = self.conversion.values(node)
            if isinstance(node, ast.List | ast.Tuple | ast.Dict):
                pending += node.values if isinstance(node, ast.Dict) else node.elts
            elif not all(isinstance(leaf, Variable) for leaf in leaves(held)):
                texts = {self._through_outputs(self.conversion.values.looked_up(value)) for value in held}
                if len(texts) != 1:
                    raise Unreachable("this one call fetches different things at different times")
                self.conversion.replace(node, texts.pop())
        return [fetch.wanted]

    def _through_outputs(self, value: Value) -> str:
        root = self._paths[value][0] if value in self._paths else None
        if (isinstance(root, ast.Name) and root in self.model.bindings) or self.conversion.plumbing.is_gone(value):
            return self.text(value)
        if isinstance(value, Variable):
            return f"{needs('weights.by_name')}[{json.dumps(value.name.removesuffix(':0'))}]"
        return self._spelled_out(value, self._through_outputs) or self.exposed(value)

    def _spelled_out(self, value: Value, text_of: Callable[[Value], str]) -> str | None:
        if isinstance(value, Items):
            return f"[{', '.join(map(text_of, value.values))}]"
        if isinstance(value, Entries) and all(isinstance(key, Plain) for key, _ in value.pairs):
            pairs = [f"{json.dumps(vars(key)['constant'])}: {text_of(item)}" for key, item in value.pairs]
            return f"{{{', '.join(pairs)}}}"
        return None

    def _has_effects(self, node: ast.AST) -> bool:
        return any(tensor.effects for inner in ast.walk(node) for tensor in self.conversion.values.tensors(inner))

    def _is_settled(self, target: ast.Name) -> bool:
        """One of a name's several bindings, made before training."""
        is_early = self.code.scope(target) is self.model.host and target.lineno <= self.model.last_line
        return is_early and not self.code.is_in_loop(target)

    def _is_output(self, name: ast.Name) -> bool:
        return any(definition in self.model.bindings for definition in self.code.definitions(name))

    def _can_move(self, wanted: ast.expr) -> bool:
        values = self.conversion.values
        seen = [leaf for node in ast.walk(wanted) if self._is_leaf(node, wanted) for leaf in leaves(values(node))]
        if any(values.looked_up(leaf) != leaf for leaf in seen) or any(map(self._looks_up, ast.walk(wanted))):
            return False
        loops = [node for node in ast.walk(wanted) if isinstance(node, ast.ListComp | ast.DictComp)]
        if any(self.conversion.plumbing.is_gone(tensor) for node in loops for tensor in values.tensors(node)):
            return False
        for name in [node for node in ast.walk(wanted) if isinstance(node, ast.Name)]:
            if self.code.module(name) is not self.code.module(self.model.host):
                return False
            for definition in self.code.definitions(name):
                scope = self.code.scope(definition)
                is_visible = self.code.is_inside(self.model.host, scope) and self._is_set_before(definition)
                # An outer name that the model does not set holds a tensor of an earlier pass.
                is_stale = scope is not self.model.host and definition not in self.model.traced and values.is_live(name)
                if not (
                    (is_visible and not is_stale)
                    or definition in self.model.bindings
                    or self.code.is_inside(definition, wanted)
                ):
                    return False
        return True

    def _is_leaf(self, node: ast.AST, wanted: ast.expr) -> bool:
        parent = self.code.parents[node]
        return node is wanted or node in getattr(parent, "elts", ()) or node in getattr(parent, "values", ())

    def _looks_up(self, node: ast.AST) -> bool:
        return method_name(self.code.resolved(node) if isinstance(node, ast.expr) else node) in LOOKUPS

    def _next_step(self, held: Iterable[Value]) -> str | None:
        """What a synchronous train op gave: the number of the next step or, in 0.x, that for each worker."""
        aggregations = {each.origin: each for each in self.conversion.facts.aggregations}
        made = [each for each in held if isinstance(each, Tensor) and each.dtype]
        found = [aggregations[each.origin] for each in made if each.origin in aggregations]
        if not found or not (counter := found[0].global_step):
            return None
        is_usual = counter not in self._paths and counter.name == "global_step:0"
        step = f"{needs('weights.global_step')}()" if is_usual else self.text(counter)
        return f"{needs('tf.fill')}([{needs('cluster.num_workers')}], {step} + 1)" if found[0].sums else f"{step} + 1"

    def text(self, value: Value, gives_step: bool = False) -> str:
        if isinstance(value, Tensor) and self.conversion.plumbing.is_gone(value):
            return (gives_step and self._next_step([value])) or "None"
        if value in self._paths and not self._has_gaps(value) and not (gives_step and self._next_step(leaves([value]))):
            root, rest = self._paths[value]
            self.conversion.pinned.add(root)
            self.model.path_names.update(re.findall(r"\w+", _spelling(root) + rest))
            if root in self.model.bindings and isinstance(root, ast.Name):
                self.model.outputs[root.id] = None
                return f"{self.outputs}.{root.id}{rest}"
            return _spelling(root) + rest
        return self._spelled_out(value, lambda item: self.text(item, gives_step)) or self.exposed(value)

    @cached_property
    def _makers(self) -> dict[Value, ast.expr]:
        """For a tensor, the first expression of the model that gave it and nothing else."""
        makers: dict[Value, ast.expr] = {}
        for node in self.code.nodes:
            if isinstance(node, ast.Call | ast.BinOp | ast.Subscript) and node in self.model.traced:
                for value in (held := self.conversion.values(node)) if method_name(node) not in LOOKUPS else ():
                    if len(held) == 1 and isinstance(value, Tensor | Variable):
                        makers.setdefault(value, node)
        return makers

    def exposed(self, value: Value) -> str:
        """Has the model keep a tensor under a name, and finds it by that."""
        label = getattr(value, "name", "").removesuffix(":0")
        if not (node := self._makers.get(value)):
            raise Unreachable(f"no name that the model's code leaves behind leads to the tensor {label}".rstrip())
        name = self.model.exposed.setdefault(node, json.dumps(label or f"line {node.lineno}:{node.col_offset}"))
        self.code.document(node).wrap(node, f"{needs('exposed.keep')}({name}, ", ")")
        return f"{needs('exposed.find')}({name})"

    def _has_gaps(self, value: Value) -> bool:
        return isinstance(value, Items | Entries) and self.conversion.plumbing.is_gone(value)


def _spelling(node: ast.AST) -> str:
    return node.arg if isinstance(node, ast.arg) else ast.unparse(node)


def _contents(value: Value, path: str) -> Iterator[tuple[Value, str]]:
    yield value, path
    if isinstance(value, Items):
        for at, item in enumerate(value.values):
            yield from _contents(item, f"{path}.{value.fields[at]}" if value.fields else f"{path}[{at}]")
    elif isinstance(value, Entries):
        for key, item in value.pairs:
            if isinstance(key, Plain) and key.constant is not None:
                yield from _contents(item, f"{path}[{key.constant!r}]")
    elif isinstance(value, Instance):
        for name, item in value.attributes:
            yield from _contents(item, f"{path}.{name}")
