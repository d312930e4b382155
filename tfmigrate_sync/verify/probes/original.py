"""What a worker of the original tells the referee around each training step."""

from collections.abc import Callable

from tfmigrate_sync.verify.messages import AskingTurn, Entering, Reached, Snapshot, State, Training, Turn, Withdrawn
from tfmigrate_sync.verify.probes.observer import Observer

Read = Callable[[], State]


class OriginalObserver(Observer):
    def install(self) -> None:
        self.training: Training | None = None
        self.has_begun = False  # the initial state has been told
        self._turn: Turn | None = None

    @property
    def is_late(self) -> bool:
        return bool(self._turn and self._turn.is_late)

    def enter_step(self, read: Read) -> None:
        """Before a run that takes a gradient. `training` must be known by now."""
        assert self.training
        is_joint = self.training.aggregated is not None
        if not self.training.takes_turns(self.terms.workers):
            self._take(Turn(self.worker.updates + 1))
            self.tell(Entering(self.worker.updates + 1))
            if not is_joint:
                self._begin(read)
        elif not is_joint:
            self._await_turn(read)
        elif not self.has_begun:
            self.tell(Entering(1))

    def begin_joint_step(self, read: Read) -> None:
        """Later in a synchronous run, when all the workers have set themselves up."""
        if self.training:
            self._begin(read)
            if self.training.takes_turns(self.terms.workers):
                self._await_turn(read)

    def withdraw(self) -> None:
        if turn := self._turn:
            self._turn = None
            self.tell(Withdrawn(turn.update))

    def finish_step(self, read: Read) -> None:
        turn, self._turn, worker = self._turn, None, self.worker
        if turn and not turn.is_late:
            assert self.training
            calls, worker.calls, worker.updates = tuple(worker.calls), [], worker.updates + 1
            if self.tell(Reached(turn.update, calls, self.training)):
                self.tell(Snapshot(turn.update, read()))

    def _begin(self, read: Read) -> None:
        assert self.training
        if not self.has_begun and self.tell(Reached(0, (), self.training)):
            self.tell(Snapshot(0, read()))
        self.has_begun = True

    def _await_turn(self, read: Read) -> None:
        assert self.training
        while not self._turn:
            turn = self.tell(AskingTurn(self.training)) or Turn(self.terms.steps + 1)
            if turn.update:
                self._take(turn)
            else:
                self.tell(Snapshot(0, read()))
            self.has_begun = True

    def _take(self, turn: Turn) -> None:
        if turn.update > self.terms.steps:
            self.close_window()
        self._turn = turn
