"""Keeps the two programs in step, and hands each update to the judges.

Every worker has a thread here that waits for the other side as needed. The original runs one update ahead at most,
so only a few copies of the model are held, however many updates are compared. With a large model the two programs
compute in turn, so that their peaks of memory never add up.
"""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tfmigrate_sync.launch.outcome import Failure
from tfmigrate_sync.verify import messages
from tfmigrate_sync.verify.case import EPILOGUE, GOES_ON, Case
from tfmigrate_sync.verify.endings import Ending
from tfmigrate_sync.verify.judge import Judge
from tfmigrate_sync.verify.messages import Call, Offer, Order, Side, Terms, Training, Turn
from tfmigrate_sync.verify.parts import Joined
from tfmigrate_sync.verify.turns import Turns
from tfmigrate_sync.verify.verdict import Coverage, Difference, Differs, Incomparable

PRECEDENCE = 3  # seconds that a difference on another worker waits for the chief's
LARGE_MODEL = 100 << 20  # bytes, with the optimizer's state


class _Over(Exception):
    """The verdict is in, so there is nothing left to wait for."""


class Referee:
    """A conversion that `has_coordinator` has one copy of the variables. In any other, each worker has its own."""

    def __init__(self, terms: Terms, has_coordinator: bool, on_update: Callable[[int], None]) -> None:
        self.coverage = Coverage(workers=terms.workers)
        self.suspects: dict[int, Difference] = {}  # by step, the errors that a tipped tie may explain
        self.case = Case(self.coverage, has_coordinator)
        self._history = self.case.history
        self._workers, self._steps, self._on_update = terms.workers, terms.steps, on_update
        self._exchanged = terms.exchanged
        self._changed = threading.Condition()
        self._wanted = 0  # the last update that the conversion asked for
        self._blocked: set[int] = set()  # the original's workers that are not to be waited for
        self._ending: BaseException | None = None

    def answer(self, side: Side, worker: int, message: object) -> object:
        """Called on the worker's own thread. Does not return before the worker may go on."""
        with self._changed:
            try:
                if not self._ending:
                    return self._handle(
                        self.case.original if side == "original" else self.case.conversion, worker, message
                    )
            except Exception as ending:
                self._ending = self._ending or ending
            finally:
                self._changed.notify_all()
        return None

    def last_active(self) -> float:
        """Both programs stand still while a large model is compared, and that is no stall."""
        if not self._changed.acquire(timeout=0.1):
            return time.monotonic()
        self._changed.release()
        return self.case.progress

    def job_ended(self, side: Side, ending: Failure | BaseException | None) -> None:
        with self._changed:
            if isinstance(ending, BaseException):
                self._ending = self._ending or ending
            else:
                program = self.case.original if side == "original" else self.case.conversion
                program.over, program.failure = True, program.failure or ending
            self._changed.notify_all()

    def decide(self) -> None:
        """Returns if the programs agree. Otherwise raises Differs or Incomparable."""
        with self._changed:
            try:
                while not self._ending and not self.case.is_decided():
                    if not self._changed.wait(1):
                        self._changed.notify_all()  # a turn may have run out
                if self._ending:
                    raise self._ending
                self.case.conclude()
            finally:
                self._ending = _Over()
                self._changed.notify_all()

    def _handle(self, program: Ending, worker: int, message: object) -> object:
        match message:
            case messages.Entering(update):
                self._history.rounds[update].entered.add(worker)
                self._blocked.discard(worker)
            case messages.AskingTurn(training):
                self._check_training(training)
                return self._await_turn(worker)
            case messages.Blocked():
                self._blocked.add(worker)
                if self.case.turns:
                    self.case.turns.stand_aside(worker)
            case messages.AskingToWrite(update):
                self._wait(lambda: self._history.rounds[update].written.issuperset(range(worker)))
            case messages.Written(update):
                self._history.rounds[update].written.add(worker)
            case messages.Withdrawn(update):
                self._history.rounds[update].entered.discard(worker)
                if self.case.turns:
                    self.case.turns.withdraw(worker, update)
            case messages.Reached(update, calls, training):
                self._check_training(training)
                return self._reach(worker, update, calls)
            case messages.Snapshot(update, state):
                self._history.add_state(update, state, keeps_others=self.case.turns is not None)
                if not (self.case.turns and self.case.turns.is_opening):
                    self._history.latest, self.case.progress = update, time.monotonic()
                self._finish_step(worker, update)
            case messages.Edited():
                self._history.aftermath.add(worker, message)
            case messages.AskingOrder(update):
                return self._order_of(update)
            case Offer():
                try:
                    return self._consider(worker, message)
                except Differs:
                    self._await_chief(worker, message.update)
                    self.coverage.updates = min(self.coverage.updates, max(message.update - 1, 0))
                    raise
            case messages.Note(text):
                self.coverage.note(text)
            case messages.Failed(failure):
                program.failure = program.failure or failure
            case messages.Cut(cut, ends_task):
                program.cut.add(cut)
                program.is_halted |= ends_task
                if program is self.case.original:
                    self._history.aftermath.excuse(worker)
            case messages.Left(state):
                self.case.left[worker] = Joined(state).state
            case messages.Ended(epilogues, shuffling):
                program.shuffling = program.shuffling or shuffling
                program.epilogues.update(epilogues)
                if program is self.case.original:
                    self._blocked.add(worker)
                    if self.case.turns:
                        self.case.turns.leave(worker)
        return None

    def _check_training(self, training: Training) -> None:
        if self.case.training:
            return
        self.case.training, count = training, training.aggregated
        if not training.takes_turns(self._workers):
            return
        if not self.case.has_coordinator:
            way = f"takes the first {count} gradients of {self._workers}" if count else "trains asynchronously"
            detail = f"the original {way}, and the conversion waits for every worker"
            raise Differs(Difference(0, "way of training", detail, cause="it needs a ParameterServerStrategy"))
        self.coverage.order = "backup workers" if count else "asynchronous"
        self.case.turns = Turns(self._workers, count, self._steps, time.monotonic)
        for worker in self._blocked:
            self.case.turns.stand_aside(worker)

    def _await_turn(self, worker: int) -> Turn:
        assert self.case.turns
        self.case.turns.arrive(worker)
        while True:
            if self.case.turns.advance(self._history.latest + 1):
                self._changed.notify_all()
            if turn := self.case.turns.granted.pop(worker, None):
                return turn
            self._pause()

    def _reach(self, worker: int, update: int, calls: Sequence[Call]) -> bool:
        """Holds the original's workers until all have done their part of the update, and one has read the state."""
        history, turns = self._history, self.case.turns
        if turns and worker in turns.overtaken:
            turns.overtaken.remove(worker)
            calls = [call for call in calls if call.training]
        history.add_calls(update, worker, calls)
        current = history.rounds[update]

        def expected() -> set[int]:
            return set(turns.orders[update].workers) if turns and update else history.rounds[max(update, 1)].entered

        self._wait(lambda: expected() <= current.calls.keys() and update <= self._wanted + 1)
        if worker == min(current.calls) and history.latest < update:
            return True
        self._wait(lambda: history.latest >= update)
        self._finish_step(worker, update)
        return False

    def _finish_step(self, worker: int, update: int) -> None:
        if 0 < update < self._steps and self._history.state.nbytes > LARGE_MODEL:
            self._wait(lambda: self._wanted > update or self.case.conversion.over)
        if self.case.turns and update:
            self.case.turns.finish_step(worker)

    def _await_original(self, update: int) -> None:
        self._wanted = max(self._wanted, update)
        self._history.forget_before(self._wanted - 1)
        self._wait(lambda: self._history.latest >= update or self.case.original.succeeded)
        if self._history.latest < 0:
            raise Incomparable("the original made no update")

    def _order_of(self, update: int) -> Order | None:
        self._await_original(update)
        if update > self._history.latest:
            return None
        if self.case.turns:
            return self.case.turns.orders[update]
        made = sorted(self._history.rounds[update].calls.items())
        return Order(tuple(worker for worker, calls in made for call in calls if call.training))

    def _consider(self, task: int, parted: Offer) -> dict[int, np.ndarray] | None:
        update, joined = parted.update, Joined(parted.state)
        offer = replace(parted, state=joined.state)
        self._await_original(update)
        if update < self._wanted - 1:
            raise Incomparable("the workers of the conversion do not keep in step with each other")
        if update == 0:
            return joined.split(self._begin(task, offer))
        judge, current = self.case.judges[task], self._history.rounds[update]
        if not offer.calls:
            judge.go_on_from(offer.state)
            return None
        if not (current.update and (self.case.has_coordinator or task in current.calls)):
            if judge.has_moved(offer, self._history.state):
                raise self.case.other_length(min(offer.calls), GOES_ON)
            return None
        if (adopted := judge.consider(offer, current, lambda: self._await_edits(update))) is None:
            return None
        for worker in offer.calls.keys() & current.calls.keys():
            self.case.agreed.setdefault(worker, []).append(update)
        self.case.progress = time.monotonic()
        self.coverage.updates = max(self.coverage.updates, update)
        self._on_update(update)
        due = self._history.last_updates.items()
        if all(self.case.last_update_of(each) >= min(reached, update) for each, reached in due):
            self._history.forget_before(update)
        return joined.split(adopted)

    def _await_edits(self, update: int) -> None:
        """Until the original has made its next update, or has ended. With a large model it waits for the conversion."""
        if update == self._steps or self._history.state.nbytes <= LARGE_MODEL:
            history, original = self._history, self.case.original
            self._changed.notify_all()
            left = self.case.progress + EPILOGUE - time.monotonic()  # for all the offers of this update together
            self._changed.wait_for(lambda: self._ending or history.latest > update or original.over, max(left, 0))

    def _await_chief(self, task: int, update: int) -> None:
        """If it finds a difference too, that is the one to report: the same in each run, and best explained."""
        if task:
            self._changed.wait_for(
                lambda: self._ending or (0 in self.case.judges and self.case.last_update_of(0) >= update), PRECEDENCE
            )

    def _begin(self, task: int, offer: Offer) -> dict[int, np.ndarray]:
        state = self._history.rounds[0].state
        assert state and self.case.training
        judge = Judge(None if self.case.has_coordinator else task, self.case.training, self.coverage, self.suspects)
        adopted = judge.begin(state, offer.state, self._exchanged)
        for other in self.case.judges.values():
            for number in judge.starts.keys() & other.starts.keys():
                if judge.starts[number] != other.starts[number]:
                    detail = "the workers start with other values than each other"
                    cause = "it is made outside the strategy's scope"
                    raise Differs(Difference(0, state.variables[number].name, detail, cause=cause))
        self.case.judges[task] = judge
        return adopted

    def _wait(self, ready: Callable[[], bool]) -> None:
        self._changed.notify_all()
        while not ready():
            self._pause()

    def _pause(self) -> None:
        if not self._ending:
            self._changed.wait()
        if self._ending:
            raise _Over
