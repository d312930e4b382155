"""Writes what a script fetched in terms of what the model's function returns."""

import ast
import json
import re
from collections.abc import Iterator

from tfmigrate_sync.convert.code import method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.text import Part
from tfmigrate_sync.record.facts import Entries, Instance, Items, Plain, Tensor, Value, Variable

_GROWS = ("append", "extend", "insert", "update")


class Unreachable(Exception):
    """The message says why."""


class Paths:
    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.code, self.model = conversion, conversion.code, conversion.model
        self.outputs = conversion.fresh("outputs", "results", "model_outputs")
        self._paths: dict[Value, tuple[ast.AST, str]] = {}
        targets = [
            n for n in self.code.nodes if isinstance(getattr(n, "ctx", None), ast.Store) or isinstance(n, ast.arg)
        ]
        own = [node for node in targets if self.code.scope(node) is self.model.host]
        # Only the last binding of a name is there when the model returns.
        last = {_spelling(node): node for node in own if node in self.model.bindings}
        stable = [node for node in own if _spelling(node) not in last and self._is_set_before(node)]
        found = [(rest.count(".") + rest.count("["), value, node, rest)
                 for node in [*last.values(), *stable]
                 for held in conversion.values(node) or conversion.values(self.code.assigned(node))
                 for value, rest in _contents(held, "")]  # fmt: skip
        for _, value, node, rest in sorted(found, key=lambda each: (each[0], each[3])):
            if node in self.model.bindings or isinstance(value, Variable):
                self._paths.setdefault(value, (node, rest))

    def _is_set_before(self, definition: ast.AST) -> bool:
        """Whether a step, whenever it is traced, finds the value that this binding gave."""
        code, host = self.code, self.model.host
        if code.scope(definition) is not host or getattr(definition, "lineno", 0) <= self.model.last_line:
            return True
        stores = [node for node in ast.walk(host) if isinstance(getattr(node, "ctx", None), ast.Store)]
        is_only = [_spelling(node) for node in stores].count(_spelling(definition)) == 1
        is_repeated = any(isinstance(each, ast.For | ast.While) for each in code.ancestors(definition))
        values = self.conversion.values
        return is_only and not is_repeated and not values.is_live(definition)

    def of(self, wanted: ast.expr) -> list[Part]:
        """The author's own expression if it means the same beside the model, else one built from its value."""
        if self._can_move(wanted):
            for node in ast.walk(wanted):
                if isinstance(node, ast.Name) and self._is_output(node) and not self.conversion.plumbing(node):
                    self.model.outputs[node.id] = None
                    self.conversion.replace(node, f"{self.outputs}.", node)
            return [wanted]
        source = self.code.resolved(wanted)
        if source is not wanted and isinstance(source, ast.List | ast.Tuple | ast.Dict) and not self._grows(wanted):
            wanted = source
        elif isinstance(wanted, ast.Name) and (self._grows(wanted) or len(self.code.definitions(wanted)) > 1):
            raise Unreachable(f"`{wanted.id}` is put together while training, so a step cannot know what it holds")
        texts = {self._text(value) for value in self.conversion.values(wanted)}
        if len(texts) != 1:
            raise Unreachable("this one call fetches different things at different times")
        return [texts.pop()]

    def _grows(self, name: ast.expr) -> bool:
        uses = [use for definition in self.code.definitions(name) for use in self.code.uses(definition)]
        parents = [self.code.parents[use] for use in uses]
        return any(
            isinstance(getattr(parent, "ctx", None), ast.Store) or method_name(self.code.parents[parent]) in _GROWS
            for parent in parents
        )

    def _is_output(self, name: ast.Name) -> bool:
        return any(definition in self.model.bindings for definition in self.code.definitions(name))

    def _can_move(self, wanted: ast.expr) -> bool:
        for name in [node for node in ast.walk(wanted) if isinstance(node, ast.Name)]:
            if self.code.module(name) is not self.code.module(self.model.host):
                return False
            for definition in self.code.definitions(name):
                scope = self.code.scope(definition)
                is_visible = self.code.is_inside(self.model.host, scope) and self._is_set_before(definition)
                if not (is_visible or definition in self.model.bindings or self.code.is_inside(definition, wanted)):
                    return False
        return True

    def _text(self, value: Value) -> str:
        if isinstance(value, Tensor) and self.conversion.plumbing.is_gone(value):
            return "None"
        if value in self._paths and not self._has_gaps(value):
            root, rest = self._paths[value]
            self.conversion.pinned.add(root)
            self.conversion.pinned_attributes.update(re.findall(r"\.(\w+)", rest))
            if root in self.model.bindings and isinstance(root, ast.Name):
                self.model.outputs[root.id] = None
                return f"{self.outputs}.{root.id}{rest}"
            return _spelling(root) + rest
        if isinstance(value, Items):
            return f"[{', '.join(map(self._text, value.values))}]"
        if isinstance(value, Entries) and all(isinstance(key, Plain) for key, _ in value.pairs):
            return (
                "{"
                + ", ".join(f"{json.dumps(vars(key)['constant'])}: {self._text(item)}" for key, item in value.pairs)
                + "}"
            )
        name = getattr(value, "name", "")
        raise Unreachable(f"no name that the model's code leaves behind leads to the fetched tensor {name}".rstrip())

    def _has_gaps(self, value: Value) -> bool:
        return isinstance(value, Items | Entries) and self.conversion.plumbing.is_gone(value)


def _spelling(node: ast.AST) -> str:
    return node.arg if isinstance(node, ast.arg) else ast.unparse(node)


def _contents(value: Value, path: str) -> Iterator[tuple[Value, str]]:
    yield value, path
    if isinstance(value, Items):
        for at, item in enumerate(value.values):
            yield from _contents(item, f"{path}[{at}]")
    elif isinstance(value, Entries):
        for key, item in value.pairs:
            if isinstance(key, Plain) and key.constant is not None:
                yield from _contents(item, f"{path}[{key.constant!r}]")
    elif isinstance(value, Instance):
        for name, item in value.attributes:
            yield from _contents(item, f"{path}.{name}")
