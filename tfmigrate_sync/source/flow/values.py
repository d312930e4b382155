"""What the interpreter computes with."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tfmigrate_sync.errors import Location
from tfmigrate_sync.source.command_line import Source

if TYPE_CHECKING:
    from tfmigrate_sync.source.flow.state import State

Sources = frozenset[Source]
ATOMS = (str, bytes, int, float, type(None), range, slice)
MAX_LENGTH = 8000  # of text and of lists; anything longer is no part of a cluster's set-up


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    data: Any  # one of ATOMS, a Thing, or a list, tuple or dict of Values
    sources: Sources = frozenset()  # the inputs that decided it; those of its items are kept on the items
    at: Location | None = None  # where a list was spelt out

    def depending_on(self, sources: Sources) -> "Value":
        return self if sources <= self.sources else Value(self.data, self.sources | sources, self.at)

    @property
    def known(self) -> bool:
        return not isinstance(self.data, Opaque)


class NotPlain(Exception):
    """A value is, or holds, something other than known data."""


@dataclass(frozen=True)
class Call:
    state: "State"
    args: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)

    def argument(self, position: int | None, *names: str, default: Any = None) -> Value:
        if position is not None and position < len(self.args):
            return self.args[position]
        return next((self.keywords[name] for name in names if name in self.keywords), wrap(default))

    def with_args(self, *args: Value) -> "Call":
        return Call(self.state, list(args), self.keywords)

    def unknown_result(self) -> Value:
        return unknown(*self.args, *self.keywords.values())


class Thing:
    """A value with behaviour. What a subclass does not define has an unknown result."""

    def attribute(self, state: "State", name: str) -> Value:
        method = getattr(self, f"method_{name}", None)
        return Value(Native(method)) if method else UNKNOWN

    def set_attribute(self, state: "State", name: str, value: Value) -> None:
        pass

    def item(self, state: "State", key: Value) -> Value:
        return unknown(key)

    def set_item(self, state: "State", key: Value, value: Value) -> None:
        pass

    def call(self, call: Call) -> Value:
        return call.unknown_result()

    def contents(self, state: "State") -> Value:
        """The list, dict or text that this stands for in a loop, `len` or `in`."""
        return UNKNOWN


@dataclass(frozen=True)
class Native(Thing):
    function: Callable[[Call], Value]

    def call(self, call: Call) -> Value:
        return self.function(call)


@dataclass(frozen=True)
class Opaque(Thing):
    """An unknown value: something from a library, or one of several that different branches gave."""

    name: str = "?"  # how it was reached, such as "tensorflow.train.Supervisor().managed_session"
    options: tuple[Value, ...] = ()


UNKNOWN = Value(Opaque())
NONE = Value(None)
# In a list, this stands for any number of further items.
MORE = Opaque("...")


def unknown(*reasons: Value) -> Value:
    return Value(UNKNOWN.data, sources_in(*reasons))


def sources_in(*values: Value) -> Sources:
    """The inputs behind these values and all that they hold."""
    found: set[Source] = set()
    pending, seen = list(values), set()  # a container may be held many times, even by itself
    for value in pending:
        found |= value.sources
        if isinstance(value.data, list | tuple | dict) and id(value.data) not in seen:
            seen.add(id(value.data))
            pending += value.data.values() if isinstance(value.data, dict) else value.data
    return frozenset(found)


def wrap(data: Any) -> Value:
    """Python data as a Value. Values inside it are kept as they are."""
    if isinstance(data, Value):
        return data
    if isinstance(data, str | bytes | list | tuple | dict) and len(data) > MAX_LENGTH:
        return UNKNOWN
    if isinstance(data, dict):
        return Value({key: wrap(item) for key, item in data.items()})
    if isinstance(data, list | tuple):
        return Value((list if isinstance(data, list) else tuple)(map(wrap, data)))
    return Value(data) if isinstance(data, (*ATOMS, Thing)) else UNKNOWN


def plain(value: Value, room: int = MAX_LENGTH) -> Any:
    """A Value as Python data. Raises NotPlain, also if it has more than about `room` items in all."""
    data = value.data
    if isinstance(data, ATOMS):
        return data
    if isinstance(data, Thing) or len(data) > room:
        raise NotPlain
    share = room // max(len(data), 2)
    if isinstance(data, dict):
        return {key: plain(item, share) for key, item in data.items()}
    return type(data)(plain(item, share) for item in data)


def plain_or_none(value: Value) -> Any:
    try:
        return plain(value)
    except NotPlain:
        return None


def items_of(value: Value) -> list[Value] | None:
    """What a loop over the value gets, if it is known how many items there are."""
    data = value.data
    if isinstance(data, list | tuple):
        return None if any(item.data is MORE for item in data) else [item.depending_on(value.sources) for item in data]
    if isinstance(data, str | dict | range) and not (isinstance(data, range) and data[MAX_LENGTH:]):
        return [wrap(item).depending_on(value.sources) for item in data]
    return None


def truth(value: Value) -> bool | None:
    data = value.data
    if isinstance(data, Opaque) or (isinstance(data, list) and items_of(value) is None):
        return None
    return bool(data)


def options_of(value: Value) -> tuple[Value, ...]:
    return value.data.options if isinstance(value.data, Opaque) and value.data.options else (value,)


def merge(values: Iterable[Value], deciders: Sources) -> Value:
    """The value after several branches, of which `deciders` picked one."""
    values = list(values)
    distinct: list[Value] = []
    for option in (option for value in values for option in options_of(value)):
        if not any(_same(option.data, other.data) for other in distinct):
            distinct.append(option)
    if all(_same(value.data, values[0].data) for value in values):
        return values[0].depending_on(frozenset().union(*(value.sources for value in values)))
    return Value(Opaque(options=tuple(distinct[:16])), sources_in(*values) | deciders)


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, Opaque) and isinstance(other, Opaque):
        return one is other or (one.name == other.name != "?")
    return one is other or (type(one) is type(other) and isinstance(one, ATOMS) and one == other)
