"""The user's own modules, classes and objects."""

from dataclasses import dataclass, field
from functools import partial

from tfmigrate_sync.source.flow.state import State
from tfmigrate_sync.source.flow.values import UNKNOWN, Call, Native, Thing, Value, items_of


@dataclass(eq=False)
class Record(Thing):
    """Anything that only holds attributes: a module, a namespace, a named tuple."""

    attributes: dict[str, Value] = field(default_factory=dict)

    def attribute(self, state: State, name: str) -> Value:
        return Value(self.attributes) if name == "__dict__" else self.attributes.get(name, UNKNOWN)

    def set_attribute(self, state: State, name: str, value: Value) -> None:
        state.store(self.attributes, name, value)


class NamedTuple(Record):
    def contents(self, state: State) -> Value:
        return Value(tuple(self.attributes.values()))

    def item(self, state: State, key: Value) -> Value:
        return dict(enumerate(self.attributes.values())).get(key.data, UNKNOWN) if type(key.data) is int else UNKNOWN


class Callee(Thing):
    """A function, which becomes a method when it is read from an object."""


@dataclass(frozen=True)
class ContextManager(Callee):
    """What `contextlib.contextmanager` makes. Its result is entered already."""

    generator: Thing

    def call(self, call: Call) -> Value:
        return (items_of(self.generator.call(call)) or [call.unknown_result()])[0]


@dataclass(frozen=True)
class Descriptor(Thing):
    kind: str  # "staticmethod", "classmethod" or "property"
    function: Thing


@dataclass(eq=False)
class Class(Record):
    bases: list["Class"] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)  # the annotated names, which a dataclass takes as arguments
    library_bases: list[str] = field(default_factory=list)  # by their dotted names

    def lineage(self) -> list["Class"]:
        return list(dict.fromkeys([self, *(ancestor for base in self.bases for ancestor in base.lineage())]))

    def attribute(self, state: State, name: str) -> Value:
        return _member(state, self.lineage(), name, self, None) or UNKNOWN

    def call(self, call: Call) -> Value:
        instance = Instance(kind=self)
        constructor = _member(call.state, self.lineage(), "__init__", self, instance)
        if constructor and isinstance(constructor.data, Thing):
            constructor.data.call(call)
        else:
            instance.attributes |= dict(zip(self.fields, call.args, strict=False)) | call.keywords
            if finisher := _member(call.state, self.lineage(), "__post_init__", self, instance):
                finisher.data.call(Call(call.state, []))
        return Value(instance)


@dataclass(eq=False)
class Instance(Record):
    kind: Class = field(default_factory=Class)

    def attribute(self, state: State, name: str) -> Value:
        if name in self.attributes or name == "__dict__":
            return super().attribute(state, name)
        return _member(state, self.kind.lineage(), name, self.kind, self) or UNKNOWN

    def call(self, call: Call) -> Value:
        return self._special(call, "__call__")

    def item(self, state: State, key: Value) -> Value:
        return self._special(Call(state, [key]), "__getitem__")

    def _special(self, call: Call, name: str) -> Value:
        method = self.attribute(call.state, name).data
        return method.call(call) if isinstance(method, Thing) else call.unknown_result()


@dataclass(frozen=True)
class Super(Thing):
    after: Class
    instance: Instance

    def attribute(self, state: State, name: str) -> Value:
        lineage = self.instance.kind.lineage()
        rest = lineage[lineage.index(self.after) + 1 :] if self.after in lineage else []
        return _member(state, rest, name, self.instance.kind, self.instance) or UNKNOWN


def _member(state: State, lineage: list[Class], name: str, kind: Class, instance: Instance | None) -> Value | None:
    found = next((each.attributes[name] for each in lineage if name in each.attributes), None)
    match found and found.data:
        case Callee() as function if instance:
            return Value(Native(partial(_call_method, function, instance)))
        case Descriptor("staticmethod", function):
            return Value(function)
        case Descriptor("classmethod", function):
            return Value(Native(partial(_call_method, function, kind)))
        case Descriptor("property", function):
            return _call_method(function, instance, Call(state, [])) if instance else UNKNOWN
    return found


def _call_method(function: Thing, owner: Thing, call: Call) -> Value:
    return function.call(call.with_args(Value(owner), *call.args))
