"""Every call that a pass made, in order, with where each value came from. Only `check` asks for this."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tfmigrate_sync.source.flow.access import invoke
from tfmigrate_sync.source.flow.objects import Class
from tfmigrate_sync.source.flow.values import UNKNOWN, Call, Opaque, Thing, Value

# TensorFlow calls their first argument on every worker.
_CALL_BACK = ("distribute_datasets_from_function", "experimental_distribute_datasets_from_function", "DatasetCreator")


@dataclass(eq=False)
class Entry:
    """One call."""

    name: str  # such as "tensorflow.data.Dataset.range().shuffle"; for the user's class, its base in a library
    stack: tuple[ast.Call, ...]  # the calls that led here, and last this one
    owner: Value  # what stands before the dot
    call: Call
    contexts: tuple[Value, ...]  # of the `with` blocks that are open
    is_certain: bool  # no undecided condition guards it
    result: Value = UNKNOWN

    @property
    def node(self) -> ast.Call:
        return self.stack[-1]

    @property
    def method(self) -> str:
        return self.node.func.attr if isinstance(self.node.func, ast.Attribute) else self.name.rpartition(".")[2]


@dataclass
class Journal:
    entries: list[Entry] = field(default_factory=list)
    outcomes: dict[ast.expr, list[Value]] = field(default_factory=lambda: defaultdict(list))  # of each condition
    contexts: list[Value] = field(default_factory=list)
    _stack: list[ast.Call] = field(default_factory=list)
    _origins: dict[int, Entry] = field(default_factory=dict)  # by the identity of its result
    _parts: list[Value] = field(default_factory=list)  # kept alive, so that their identities stay theirs

    def invoke(self, node: ast.Call, owner: Value, function: Value, call: Call) -> Value:
        self._stack.append(node)
        entry = Entry(_name(function), tuple(self._stack), owner, call, tuple(self.contexts), not call.state.guards)
        self.entries.append(entry)
        try:
            result = invoke(function, call)
            if entry.method in _CALL_BACK:
                invoke(call.argument(0, "dataset_fn"), Call(call.state, [UNKNOWN]))
        finally:
            self._stack.pop()
        entry.result = Value(Opaque(), result.sources) if result.data is UNKNOWN.data else result
        if isinstance(entry.result.data, Thing):
            self._origins.setdefault(id(entry.result.data), entry)
        return entry.result

    def part_of(self, whole: Value, part: Value) -> Value:
        """An item of what a library returned has the same origin."""
        if not (entry := self.origin(whole)):
            return part
        self._parts.append(fresh := Value(Opaque(), part.sources))
        self._origins[id(fresh.data)] = entry
        return fresh

    def origin(self, value: Value) -> Entry | None:
        """The call that made an object."""
        return self._origins.get(id(value.data))

    def lineage(self, value: Value) -> Iterator[Entry]:
        """The chain of method calls that made an object, the last one first."""
        entry = self.origin(value)
        while entry:
            yield entry
            entry = self.origin(entry.owner)

    def where(self, test: Callable[[Entry], object]) -> list[Entry]:
        return [entry for entry in self.entries if test(entry)]


def _name(function: Value) -> str:
    if isinstance(function.data, Class):
        return next((name for each in function.data.lineage() for name in each.library_bases), "")
    return function.data.name if isinstance(function.data, Opaque) else ""
