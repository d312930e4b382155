"""What a recording found out. Plain data: reading it needs no TensorFlow."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Span(NamedTuple):
    """Where an expression is, as `ast` counts it."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int


Stack = tuple[Span, ...]  # the user's expressions that were being evaluated, outermost first


@dataclass(frozen=True)
class Tensor:
    """A tensor or an operation of the graph."""

    origin: Stack
    name: str = ""
    dtype: str = ""  # empty for an operation
    is_input: bool = False
    is_live: bool = True  # differs from step to step; constants and initial values do not
    inputs: frozenset[Stack] = frozenset()  # the placeholders that it needs
    effects: frozenset[Stack] = frozenset()  # the changes of state that running it causes
    feeds_initializer: bool = False
    gradients: frozenset[Stack] = frozenset()  # the calls whose gradients, or whose decoding loop, it needs


@dataclass(frozen=True)
class Variable:
    origin: Stack
    name: str = ""


@dataclass(frozen=True)
class Items:
    """A list or a tuple."""

    values: tuple["Value", ...]
    fields: tuple[str, ...] = ()  # of a named tuple


@dataclass(frozen=True)
class Entries:
    """A dict."""

    pairs: tuple[tuple["Value", "Value"], ...]


@dataclass(frozen=True)
class Instance:
    """An object of one of the user's classes."""

    classes: tuple[str, ...]
    attributes: tuple[tuple[str, "Value"], ...]


@dataclass(frozen=True)
class Function:
    """One of the user's functions, or the constructor of one of their classes."""

    path: str
    line: int
    is_bound: bool = False  # its first parameter is filled in


@dataclass(frozen=True)
class Plain:
    """Anything else, by the names of its class and its bases. Short strings and numbers keep their value."""

    classes: tuple[str, ...]
    constant: str | int | float | None = None


FED = "Fed"  # among the classes of a dataset that is made from placeholders, and of its iterator
OWN = "own "  # before the name of one of the user's classes
PRODUCER = "Producer"  # among those of a queue that an input producer fills
SHARED = "Shared"  # among those of a queue with a shared name, by which tasks signal each other
RESTART = "Restart"  # the class of an operation that starts an iterator, and needs no feed for that

Value = Tensor | Variable | Items | Entries | Instance | Function | Plain


class Parameter(NamedTuple):
    name: str
    default: str | None  # as source text; None where there is none, or it is no simple constant


@dataclass(frozen=True)
class Successor:
    """The signature of something in tf.compat.v1 or slim, and its TensorFlow 2 name and signature, if it has one."""

    old: tuple[Parameter, ...]
    name: str | None = None
    new: tuple[Parameter, ...] = ()


@dataclass(frozen=True)
class Run:
    stack: Stack
    worker: int
    after_training: bool  # an update came before it


@dataclass(frozen=True)
class Aggregation:
    """One synchronous optimizer."""

    origin: Stack
    sums: bool
    gradients: int
    global_step: Variable | None = None


@dataclass
class Facts:
    workers: int = 0
    values: dict[Span, set[Value]] = field(default_factory=dict)
    evaluated_by: dict[Span, set[int]] = field(default_factory=dict)
    first_evaluated: dict[Span, int] = field(default_factory=dict)  # the order in which expressions ended
    effects: set[Stack] = field(default_factory=set)  # all that the graph has, run or not
    writes: set[tuple[Stack, str]] = field(default_factory=set)  # effects, with the job that holds what they change
    runs: set[Run] = field(default_factory=set)
    aggregations: set[Aggregation] = field(default_factory=set)
    old_order: dict[Span, bool] = field(default_factory=dict)
    successors: dict[str, Successor] = field(default_factory=dict)
    devices: set[tuple[Span, bool]] = field(default_factory=set)  # a call that names a task, and whether its own
    has_own_variables: bool = False  # some lie on the worker that made them
    trainers: int = 0  # the workers that made an update

    def add(self, other: "Facts") -> None:
        self.workers += other.workers
        for span, values in other.values.items():
            self.values.setdefault(span, set()).update(values)
            self.evaluated_by.setdefault(span, set()).update(other.evaluated_by[span])
        self.first_evaluated = other.first_evaluated | self.first_evaluated
        self.effects |= other.effects
        self.writes |= other.writes
        self.runs |= other.runs
        self.aggregations |= other.aggregations
        self.old_order |= other.old_order
        self.successors |= other.successors
        self.devices |= other.devices
        self.has_own_variables |= other.has_own_variables
        self.trainers += other.trainers
