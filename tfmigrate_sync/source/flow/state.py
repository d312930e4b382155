"""What changes during a pass, and how it is forked and merged at a condition whose outcome is unknown."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tfmigrate_sync.errors import Location
from tfmigrate_sync.source.command_line import Source
from tfmigrate_sync.source.flow.trace import Kind, Sighting, Trace
from tfmigrate_sync.source.flow.values import MORE, NONE, Sources, Value, merge, sources_in, unknown

Container = list[Value] | dict[Any, Value]
Snapshots = dict[int, tuple[Container, Container]]  # by id: a container, and a copy of it at some moment

MAX_STEPS = 400_000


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
    trace: Trace = field(default_factory=Trace)
    steps: int = 0
    guards: list[Sources] = field(default_factory=list)  # one for each undecided branch that is being followed
    handled: list[set[str]] = field(default_factory=list)  # the exceptions that each enclosing `try` catches
    _before: list[Snapshots] = field(default_factory=list)

    def step(self) -> None:
        self.steps += 1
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
            self.trace.errors.append(self.at)
        return unknown(*reasons)

    def store(self, container: dict[Any, Value], key: Any, value: Value) -> None:
        self.will_change(container)
        container[key] = value

    def will_change(self, container: Container) -> None:
        if self._before and id(container) not in self._before[-1]:
            self._before[-1][id(container)] = container, container.copy()

    def once(self, action: Callable[[], None]) -> None:
        """Does something whose effects every later branch shares, such as importing a module."""
        before, self._before = self._before, []
        try:
            action()
        finally:
            self._before = before

    def either(self, deciders: Sources, branches: Iterable[Callable[[], Value | None]]) -> Value:
        """Follows each branch from the same start, then merges what they did and returned."""
        endings: list[Snapshots] = []
        results: list[Value] = []
        jumps: list[Jump] = []
        for branch in branches:
            self._before.append({})
            self.guards.append(deciders)
            jump = None
            try:
                results.append(branch() or NONE)
            except Jump as taken:
                jumps.append(jump := taken)
            finally:
                self.guards.pop()
                before = self._before.pop()
            if not isinstance(jump, Exit):
                endings.append({key: (container, container.copy()) for key, (container, _) in before.items()})
            for container, original in before.values():
                _refill(container, original)
        for key, (container, _) in {key: pair for ending in endings for key, pair in ending.items()}.items():
            versions = [ending[key][1] if key in ending else container for ending in endings]
            self.will_change(container)
            _refill(container, _merged(versions, deciders))
        if jumps and not results:
            raise min(jumps, key=lambda jump: [Continue, Break, Return, Raised, Exit].index(type(jump)))
        return merge(results or [NONE], deciders)


def catches(names: set[str], error: str) -> bool:
    return not names.isdisjoint({error, "Exception", "BaseException"})


def _refill(container: Any, contents: Container) -> None:
    container.clear()
    (container.update if isinstance(container, dict) else container.extend)(contents)


def _merged(versions: list[Any], deciders: Sources) -> Container:
    if isinstance(versions[0], dict):
        merged: dict[Any, Value] = {}
        for version in versions:
            for key, value in version.items():
                earlier = merged.setdefault(key, value)
                if earlier is not value:
                    merged[key] = merge([earlier, value], deciders)
        return merged
    if len({len(version) for version in versions}) == 1:
        return [merge(items, deciders) for items in zip(*versions, strict=True)]
    return [Value(MORE, deciders | sources_in(*map(Value, versions)))]
