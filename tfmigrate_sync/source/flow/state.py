"""What changes during a pass, and how it is forked and merged at a condition whose outcome is unknown."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tfmigrate_sync.errors import Location
from tfmigrate_sync.source.command_line import Source
from tfmigrate_sync.source.flow.trace import Kind, Sighting, Trace
from tfmigrate_sync.source.flow.values import MORE, NONE, Sources, Value, merge, sources_in, unknown

if TYPE_CHECKING:
    from tfmigrate_sync.source.flow.journal import Journal


@dataclass(frozen=True, eq=False)
class _Cell:
    """Something that a branch may change: one key of a dict, or the whole of a list."""

    container: Any
    key: Any = None

    def read(self) -> Any:
        return self.container.get(self.key) if isinstance(self.container, dict) else list(self.container)

    def write(self, content: Any) -> None:
        if isinstance(self.container, list):
            self.container[:] = content
        elif content is None:
            self.container.pop(self.key, None)
        else:
            self.container[self.key] = content


Snapshots = dict[tuple[int, Any], tuple[_Cell, Any]]  # cells, by their identity, with their content at some moment

MAX_STEPS = 200_000


class Stop(Exception):
    """Ends the whole pass."""


class Jump(Exception):
    """Control leaves the current block."""


class Continue(Jump): ...


class Break(Jump): ...


class Return(Jump): ...


class Exit(Jump):
    """The process ends, or waits for ever."""


class Raised(Exit):
    """An exception that the script has a handler for."""


@dataclass
class State:
    at: Location
    settings: Mapping[Source, str]  # inputs that are given; the others have their defaults
    unknown_inputs: Collection[Source] | None  # None: all of them
    library: Callable[[str], Value]  # what a dotted name outside the user's code stands for
    stop_at: Collection[Kind] = ()
    journal: "Journal | None" = None
    trace: Trace = field(default_factory=Trace)
    steps: int = 0
    guards: list[Sources] = field(default_factory=list)  # one for each undecided branch that is being followed
    handled: list[set[str]] = field(default_factory=list)  # the exceptions that each enclosing `try` catches
    _branches: list[tuple[int, Snapshots]] = field(default_factory=list)  # its first step, and what it overwrote
    _made: dict[int, tuple[list[Value], int]] = field(default_factory=dict)  # lists by id, with the step that made each

    def step(self, cost: int = 1) -> None:
        self.steps += cost
        if self.steps > MAX_STEPS:
            self.trace.exhausted = True
            raise Stop

    def see(self, kind: Kind, /, **values: Value) -> None:
        self.trace.sightings.append(Sighting(kind, self.at, frozenset().union(*self.guards), values))
        if kind in self.stop_at:
            raise Stop

    def mention(self, value: Value, constants: Iterable[Value]) -> None:
        for constant in constants:
            if isinstance(constant.data, str | int):
                for source in value.sources:
                    self.trace.mentions[source][constant.data] = None

    def fail(self, error: str, *reasons: Value) -> Value:
        """An exception. One that nothing catches is only noted: the inputs being tried may be incomplete."""
        if any(catches(names, error) for names in self.handled):
            raise Raised(error)
        if not self.guards:
            self.trace.errors.append(sources_in(*reasons))
        return unknown(*reasons)

    def store(self, container: dict[Any, Value], key: Any, value: Value) -> None:
        self.will_change(container, key)
        container[key] = value

    def new_list(self, items: list[Value]) -> list[Value]:
        """Notes a list's birth. One that is made inside a branch has no other version to be merged with."""
        self._made[id(items)] = items, self.steps
        return items

    def will_change(self, container: list[Value] | dict[Any, Value], key: Any = None) -> None:
        for start, before in self._branches[-1:]:
            if self._made.get(id(container), (None, 0))[1] <= start and (id(container), key) not in before:
                cell = _Cell(container, key)
                before[id(container), key] = cell, cell.read()

    def once(self, action: Callable[[], None]) -> None:
        """Does something whose effects every later branch shares, such as importing a module."""
        branches, self._branches = self._branches, []
        try:
            action()
        finally:
            self._branches = branches

    def either(self, deciders: Sources, branches: Iterable[Callable[[], Value | None]]) -> Value:
        """Follows each branch from the same start, then merges what they did and returned."""
        endings: list[Snapshots] = []
        results: list[Value] = []
        jumps: list[Jump] = []
        for branch in branches:
            self._branches.append((self.steps, {}))
            self.guards.append(deciders)
            jump = None
            try:
                results.append(branch() or NONE)
            except Jump as taken:
                jumps.append(jump := taken)
            finally:
                self.guards.pop()
                _, before = self._branches.pop()
            if not isinstance(jump, Exit):
                endings.append({identity: (cell, cell.read()) for identity, (cell, _) in before.items()})
            for cell, original in before.values():
                cell.write(original)
        for identity, (cell, _) in {identity: pair for ending in endings for identity, pair in ending.items()}.items():
            versions = [ending[identity][1] if identity in ending else cell.read() for ending in endings]
            self.will_change(cell.container, cell.key)
            cell.write(_merged(versions, deciders))
        if jumps and not results:
            raise min(jumps, key=lambda jump: [Continue, Break, Return, Raised, Exit].index(type(jump)))
        return merge(results or [NONE], deciders)


def catches(names: set[str], error: str) -> bool:
    return not names.isdisjoint({error, "Exception", "BaseException"})


def _merged(versions: list[Any], deciders: Sources) -> Value | list[Value] | None:
    if not isinstance(versions[0], list):
        return merge(defined, deciders) if (defined := list(filter(None, versions))) else None
    if len({len(version) for version in versions}) == 1:
        return [merge(items, deciders) for items in zip(*versions, strict=True)]
    return [Value(MORE, deciders | sources_in(*map(Value, versions)))]
