"""What the probes in the two clusters tell the referee. Updates count from 1; update 0 is the initial state."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from tfmigrate_sync.launch.outcome import Failure

Side = Literal["original", "conversion"]
Next = Literal["anything", "gradient", "end"]  # what a worker of the conversion does after an offer

LONGEST_TURN = 30  # seconds outside its step, after which the others go on without a worker


@dataclass(frozen=True)
class OldRelease:
    python: Path
    cluster: dict[str, list[str]]  # the addresses of its servers


@dataclass(frozen=True)
class Terms:
    """What both programs are run under."""

    workers: int
    steps: int
    in_order: bool = False  # nothing is shuffled, because the original reads through queues
    keras_2: bool = False  # the conversion switches to it
    nudge: int = 0  # the number of earlier runs; see `ties`
    exchanged: tuple[tuple[str, str], ...] = ()  # each first weight takes the second's counterpart; see `orders`
    old_release: OldRelease | None = None  # what runs the original, if not tfmigrate's own runtime


@dataclass(frozen=True)
class Value:
    """An array that went into a call, or came out of it."""

    name: str
    shape: tuple[int, ...]  # without the axes of length one
    numbers: np.ndarray  # flat; of a large result, an even sample
    binding: bool = True  # False if the other program may rightly give something else, as for the train op itself


@dataclass(frozen=True)
class Call:
    """A `Session.run` of the original, or a `tf.function` call or eager step of the conversion."""

    training: bool
    inputs: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    rows: int = 0  # the largest batch that it was fed
    line: str = ""  # where the user's code made it
    printed: tuple[str, ...] = ()  # the lines that followed it


@dataclass(frozen=True)
class Variable:
    name: str
    trainable: bool
    # Known of the original's only:
    random: bool = False  # its initial value comes from TensorFlow's random ops
    slot: str = ""  # the optimizer's name for it, if it is optimizer state
    owner: str = ""  # the weight that a slot or a moving average belongs to
    # Known of the conversion's only:
    has_gradient: bool = False  # a tape has given it one
    # How many arrays of its shape were drawn before training, if it may hold one of the first worker's:
    draws: int = 0
    shares_seed: bool = False  # two of those draws had one seed


def of_worker(name: str, worker: int) -> str:
    """The name for a worker's own variable. The chief's needs no other."""
    return f"{name} of worker {worker}" if worker else name


@dataclass(frozen=True)
class State:
    variables: dict[int, Variable]  # by a number that stays the same and follows the order of creation
    values: dict[int, np.ndarray]
    unseen: frozenset[int] = frozenset()  # other workers' own variables, which may have changed since they were read

    @property
    def nbytes(self) -> int:
        return sum(value.nbytes for value in self.values.values())


@dataclass(frozen=True)
class Training:
    """How the original trains."""

    aggregated: int | None  # gradients to an update; None if it is asynchronous
    doubts: tuple[str, ...] = ()  # what may make two runs of it disagree
    boundaries: tuple[int, ...] = ()  # the steps at which a schedule is known to change the rate
    has_noise: bool = False
    has_kinks: bool = False  # such as a ReLU or a max-pool
    has_pipeline: bool = False  # its data comes from tf.data or a queue, where it is not seen
    tables: frozenset[str] = frozenset()  # the variables of which a step looks up some rows

    def takes_turns(self, workers: int) -> bool:
        """Whether the result depends on the timing of the workers."""
        return (self.aggregated or 1) < workers


@dataclass(frozen=True)
class Entering:
    """A worker of the original is about to compute a gradient for this update."""

    update: int


@dataclass(frozen=True)
class AskingTurn:
    """The same, where timing would decide the update. The answer is a `Turn`."""

    training: Training


@dataclass(frozen=True)
class Turn:
    update: int  # for update 0, the worker only tells the state, and asks again
    is_late: bool = False  # the update has been made without its gradient


@dataclass(frozen=True)
class Blocked:
    """A worker of the original waits for the others, or has left them."""


@dataclass(frozen=True)
class AskingToWrite:
    """On an old release, a step that writes to shared variables waits until the workers before it have `Written`."""

    update: int


@dataclass(frozen=True)
class Written:
    update: int


@dataclass(frozen=True)
class Withdrawn:
    """A gradient failed, as when the worker's data has run out."""

    update: int


@dataclass(frozen=True)
class Reached:
    """A worker of the original has seen this update applied. The answer is whether it should send a `Snapshot`."""

    update: int
    calls: tuple[Call, ...]
    training: Training


@dataclass(frozen=True)
class Snapshot:
    update: int
    state: State


@dataclass(frozen=True)
class Edited:
    """A worker of the original has assigned to weights outside a training step."""

    state: State
    read_at: float  # when the reading began, by the machine's monotonic clock
    is_copy: bool  # in another session than the one that trains


@dataclass(frozen=True)
class AskingOrder:
    """A coordinator asks who gave the original's gradients. The answer is an `Order`, or None if nobody did."""

    update: int


@dataclass(frozen=True)
class Order:
    workers: tuple[int, ...]  # once for each gradient
    late: tuple[int, ...] = ()  # backup workers, whose gradients are dropped
    present: tuple[int, ...] = ()  # all who were waiting for a turn; empty if the workers take no turns


@dataclass(frozen=True)
class Offer:
    """The conversion may have completed this update.

    The answer is the values to go on with, or None if the update is not complete yet.
    """

    update: int
    state: State
    calls: dict[int, tuple[Call, ...]]  # of each worker that has taken a gradient for it
    next: Next
    has_inner_loop: bool = False  # a tf.function trains in a loop, so that one call may make several updates


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Failed:
    failure: Failure


@dataclass(frozen=True)
class Cut:
    """The worker wanted to go on training beyond the compared updates."""

    worker: int | None  # None speaks for all the workers of a coordinator
    ends_task: bool  # the code after its loops does not run


@dataclass(frozen=True)
class Shuffling:
    is_anew: bool  # in each epoch, and not once for all
    line: str


@dataclass(frozen=True)
class Ended:
    calls: dict[int, tuple[Call, ...]]  # by worker, since its last update
    shuffling: Shuffling | None


@dataclass(frozen=True)
class Left:
    """What a task of the conversion holds when its script has ended."""

    state: State
