"""What the original did in its last few updates."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tfmigrate_sync.verify.aftermath import Aftermath
from tfmigrate_sync.verify.arrays import largest
from tfmigrate_sync.verify.messages import Call, State
from tfmigrate_sync.verify.parts import Joined
from tfmigrate_sync.verify.tolerance import Update, is_weight
from tfmigrate_sync.verify.verdict import Incomparable


@dataclass
class Round:
    """What the original did for one update."""

    entered: set[int] = field(default_factory=set)  # the workers that have begun a gradient for it
    written: set[int] = field(default_factory=set)
    calls: dict[int, Sequence[Call]] = field(default_factory=dict)  # by worker, once it has seen the update
    state: State | None = None
    update: Update | None = None
    aftermath: Aftermath = field(default_factory=Aftermath)  # until the next update


class History:
    def __init__(self) -> None:
        self.rounds: defaultdict[int, Round] = defaultdict(Round)
        self.latest = -1  # the last update whose state is known
        self.last_updates: dict[int, int] = {}  # by worker
        self.is_visible = False  # some update stood out from the rounding of the weights
        self._numbers: dict[str, int] = {}

    @property
    def state(self) -> State:
        state = self.rounds[self.latest].state
        assert state
        return state

    @property
    def aftermath(self) -> Aftermath:
        return self.rounds[max(self.latest, 0)].aftermath

    def add_calls(self, update: int, worker: int, calls: Sequence[Call]) -> None:
        self.rounds[update].calls[worker], self.last_updates[worker] = calls, update
        results = (value for call in calls if call.training for value in call.results)
        if bad := next((value for value in results if not np.isfinite(value.numbers).all()), None):
            raise Incomparable(f"the original's {bad.name} is NaN or infinite at step {update}")

    def add_state(self, update: int, seen: State, keeps_others: bool) -> None:
        """With `keeps_others`, a variable that this worker does not see is taken to be another worker's."""
        state = self._renumbered(Joined(seen).state)
        for number, value in state.values.items():
            if math.isnan(size := largest(value)) or (math.isinf(size) and state.variables[number].trainable):
                raise Incomparable(f"the original's {state.variables[number].name} is NaN or infinite at step {update}")
        current, previous = self.rounds[update], self.rounds[max(update - 1, 0)]
        if keeps_others and previous.state:
            unseen = frozenset(previous.state.values.keys() - state.values.keys() if update else ())
            state = State(state.variables | previous.state.variables, previous.state.values | state.values, unseen)
        current.state = state
        if update:
            assert previous.state
            if _layout(previous.state) != _layout(state):
                raise Incomparable(
                    f"the original trains another model after step {update - 1}; try --steps {update - 1}"
                )
            current.update = Update(previous.state, state, previous.update.peaks if previous.update else {})
            self.is_visible = self.is_visible or current.update.is_visible()

    def forget_before(self, update: int) -> None:
        for old in [old for old in self.rounds if old < min(update, self.latest)]:
            del self.rounds[old]

    def _renumbered(self, state: State) -> State:
        """Each worker has a graph of its own, so only names are the same in all."""
        new = {n: self._numbers.setdefault(v.name, len(self._numbers)) for n, v in sorted(state.variables.items())}
        return State({new[n]: state.variables[n] for n in new}, {new[n]: state.values[n] for n in new})


def _layout(state: State) -> dict[int, tuple[int, ...]]:
    return {number: value.shape for number, value in state.values.items() if is_weight(state, number)}
