"""What a worker of the original tells the referee around each training step."""

import time
from collections.abc import Callable, Container
from dataclasses import replace

import numpy as np
from tensorflow.python.framework.device_spec import DeviceSpecV2

from tfmigrate_sync.verify import ties
from tfmigrate_sync.verify.messages import (
    AskingTurn,
    Edited,
    Entering,
    Reached,
    Snapshot,
    State,
    Training,
    Turn,
    Variable,
    Withdrawn,
    of_worker,
)
from tfmigrate_sync.verify.probes.observer import Observer


class OriginalObserver(Observer):
    def install(self) -> None:
        self.training: Training | None = None
        self.has_begun = False  # the initial state has been told
        self._turn: Turn | None = None

    @property
    def is_late(self) -> bool:
        return bool(self._turn and self._turn.is_late)

    def read_state(self) -> State:
        raise NotImplementedError

    def write_state(self, values: dict[int, np.ndarray]) -> None:
        raise NotImplementedError

    def describe(self, variable: Variable, device: str, names: Container[str]) -> Variable:
        """Adds its owner, and tells a worker's own variable from the chief's of the same name."""
        place, owner = DeviceSpecV2.from_string(device), variable.name.rpartition("/")[0]
        worker = self.worker.number if place.job == self.task.job and place.task in (None, self.task.index) else 0
        return replace(
            variable, name=of_worker(variable.name, worker), owner=of_worker(owner, worker) * (owner in names)
        )

    def enter_step(self) -> None:
        """Before a run that takes a gradient. `training` must be known by now."""
        assert self.training
        is_joint = self.training.aggregated is not None
        if not self.training.takes_turns(self.terms.workers):
            self._take(Turn(self.worker.updates + 1))
            self.tell(Entering(self.worker.updates + 1))
            if not is_joint:
                self._begin()
        elif not is_joint:
            self._await_turn()
        elif not self.has_begun:
            self.tell(Entering(1))

    def begin_joint_step(self) -> None:
        """Later in a synchronous run, when all the workers have set themselves up."""
        if self.training:
            self._begin()
            if self.training.takes_turns(self.terms.workers):
                self._await_turn()

    def withdraw(self) -> None:
        if turn := self._turn:
            self._turn = None
            self.tell(Withdrawn(turn.update))

    def finish_step(self) -> None:
        turn, self._turn, worker = self._turn, None, self.worker
        if turn and not turn.is_late:
            assert self.training
            calls, worker.calls, worker.updates = tuple(worker.calls), [], worker.updates + 1
            if self.tell(Reached(turn.update, calls, self.training)):
                self.tell(Snapshot(turn.update, self.read_state()))

    def tell_edit(self, read: Callable[[], State], is_copy: bool) -> None:
        """After a run that assigns to weights and is no step. Any such run may turn out to be the last."""
        if self.has_begun:
            began = time.monotonic()
            self.tell(Edited(read(), began, is_copy))

    def _begin(self) -> None:
        assert self.training
        if not self.has_begun and self.tell(Reached(0, (), self.training)):
            self._tell_initial_state()
        self.has_begun = True

    def _tell_initial_state(self) -> None:
        if self.terms.nudge and self.worker.number == 0:
            self.write_state(ties.nudged(self.read_state(), self.terms.nudge))
        self.tell(Snapshot(0, self.read_state()))

    def _await_turn(self) -> None:
        assert self.training
        while not self._turn:
            turn = self.tell(AskingTurn(self.training)) or Turn(self.terms.steps + 1)
            if turn.update:
                self._take(turn)
            else:
                self._tell_initial_state()
            self.has_begun = True

    def _take(self, turn: Turn) -> None:
        if turn.update > self.terms.steps:
            self.close_window()
        self._turn = turn
