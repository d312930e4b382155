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
from tfmigrate_sync.verify import endings, messages
from tfmigrate_sync.verify.endings import Ending
from tfmigrate_sync.verify.history import History
from tfmigrate_sync.verify.judge import Judge
from tfmigrate_sync.verify.messages import Call, Offer, Order, Side, State, Terms, Training, Turn
from tfmigrate_sync.verify.parts import Joined
from tfmigrate_sync.verify.turns import Turns
from tfmigrate_sync.verify.verdict import Coverage, Difference, Differs, Incomparable

PATIENCE = 600  # seconds without an update from either side
EPILOGUE = 30  # seconds that the code after a loop that was cut short may take
PRECEDENCE = 3  # seconds that a difference on another worker waits for the chief's
LARGE_MODEL = 100 << 20  # bytes, with the optimizer's state
STOPS = "it stops after {} updates, where the original goes on"
GOES_ON = "it goes on after {} updates, where the original stops"


class _Over(Exception):
    """The verdict is in, so there is nothing left to wait for."""


class Referee:
    """A conversion that `has_coordinator` has one copy of the variables. In any other, each worker has its own."""

    def __init__(self, terms: Terms, has_coordinator: bool, on_update: Callable[[int], None]) -> None:
        self.coverage = Coverage(workers=terms.workers)
        self.training: Training | None = None
        self.suspects: dict[int, Difference] = {}  # by step, the errors that a tipped tie may explain
        self._workers, self._steps = terms.workers, terms.steps
        self._has_coordinator, self._on_update = has_coordinator, on_update
        self._changed = threading.Condition()
        self._original, self._conversion = Ending("original"), Ending("conversion")
        self._history = History()
        self._turns: Turns | None = None
        self._judges: dict[int, Judge] = {}  # by the task that holds the variables
        self._left: dict[int, State] = {}  # likewise, as they are at its end
        self._agreed: dict[int, list[int]] = {}  # by worker, the updates of its that were found equal
        self._wanted = 0  # the last update that the conversion asked for
        self._blocked: set[int] = set()  # the original's workers that are not to be waited for
        self._progress = time.monotonic()
        self._ending: BaseException | None = None

    def answer(self, side: Side, worker: int, message: object) -> object:
        """Called on the worker's own thread. Does not return before the worker may go on."""
        with self._changed:
            try:
                if not self._ending:
                    return self._handle(self._original if side == "original" else self._conversion, worker, message)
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
        return self._progress

    def job_ended(self, side: Side, ending: Failure | BaseException | None) -> None:
        with self._changed:
            if isinstance(ending, BaseException):
                self._ending = self._ending or ending
            else:
                program = self._original if side == "original" else self._conversion
                program.over, program.failure = True, program.failure or ending
            self._changed.notify_all()

    def decide(self) -> None:
        """Returns if the programs agree. Otherwise raises Differs or Incomparable."""
        with self._changed:
            try:
                while not self._ending and not self._is_decided():
                    if not self._changed.wait(1):
                        self._changed.notify_all()  # a turn may have run out
                if self._ending:
                    raise self._ending
                self._conclude()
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
                if self._turns:
                    self._turns.stand_aside(worker)
            case messages.AskingToWrite(update):
                self._wait(lambda: self._history.rounds[update].written.issuperset(range(worker)))
            case messages.Written(update):
                self._history.rounds[update].written.add(worker)
            case messages.Withdrawn(update):
                self._history.rounds[update].entered.discard(worker)
                if self._turns:
                    self._turns.withdraw(worker, update)
            case messages.Reached(update, calls, training):
                self._check_training(training)
                return self._reach(worker, update, calls)
            case messages.Snapshot(update, state):
                self._history.add_state(update, state, keeps_others=self._turns is not None)
                if not (self._turns and self._turns.is_opening):
                    self._history.latest, self._progress = update, time.monotonic()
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
                    raise
            case messages.Note(text):
                self.coverage.note(text)
            case messages.Failed(failure):
                program.failure = program.failure or failure
            case messages.Cut(cut, ends_task):
                program.cut.add(cut)
                program.is_halted |= ends_task
                if program is self._original:
                    self._history.aftermath.excuse(worker)
            case messages.Left(state):
                self._left[worker] = Joined(state).state
            case messages.Ended(epilogues, shuffling):
                program.shuffling = program.shuffling or shuffling
                program.epilogues.update(epilogues)
                if program is self._original:
                    self._blocked.add(worker)
                    if self._turns:
                        self._turns.leave(worker)
        return None

    def _check_training(self, training: Training) -> None:
        if self.training:
            return
        self.training, count = training, training.aggregated
        if not training.takes_turns(self._workers):
            return
        if not self._has_coordinator:
            way = f"takes the first {count} gradients of {self._workers}" if count else "trains asynchronously"
            detail = f"the original {way}, and the conversion waits for every worker"
            raise Differs(Difference(0, "way of training", detail, cause="it needs a ParameterServerStrategy"))
        self.coverage.order = "backup workers" if count else "asynchronous"
        self._turns = Turns(self._workers, count, self._steps, time.monotonic)
        for worker in self._blocked:
            self._turns.stand_aside(worker)

    def _await_turn(self, worker: int) -> Turn:
        assert self._turns
        self._turns.arrive(worker)
        while True:
            if self._turns.advance(self._history.latest + 1):
                self._changed.notify_all()
            if turn := self._turns.granted.pop(worker, None):
                return turn
            self._pause()

    def _reach(self, worker: int, update: int, calls: Sequence[Call]) -> bool:
        """Holds the original's workers until all have done their part of the update, and one has read the state."""
        history, turns = self._history, self._turns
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
            self._wait(lambda: self._wanted > update or self._conversion.over)
        if self._turns and update:
            self._turns.finish_step(worker)

    def _await_original(self, update: int) -> None:
        self._wanted = max(self._wanted, update)
        self._history.forget_before(self._wanted - 1)
        self._wait(lambda: self._history.latest >= update or self._original.succeeded)
        if self._history.latest < 0:
            raise Incomparable("the original made no update")

    def _order_of(self, update: int) -> Order | None:
        self._await_original(update)
        if update > self._history.latest:
            return None
        if self._turns:
            return self._turns.orders[update]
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
        judge, current = self._judges[task], self._history.rounds[update]
        if not offer.calls:
            judge.go_on_from(offer.state)
            return None
        if not (current.update and (self._has_coordinator or task in current.calls)):
            if judge.has_moved(offer, self._history.state):
                raise self._other_length(min(offer.calls), GOES_ON)
            return None
        if (adopted := judge.consider(offer, current)) is None:
            return None
        for worker in offer.calls.keys() & current.calls.keys():
            self._agreed.setdefault(worker, []).append(update)
        self._progress = time.monotonic()
        self.coverage.updates = max(self.coverage.updates, update)
        self._on_update(update)
        return joined.split(adopted)

    def _await_chief(self, task: int, update: int) -> None:
        """If it finds a difference too, that is the one to report: the same in each run, and best explained."""
        if task:
            self._changed.wait_for(
                lambda: self._ending or (0 in self._judges and self._last_update_of(0) >= update), PRECEDENCE
            )

    def _begin(self, task: int, offer: Offer) -> dict[int, np.ndarray]:
        state = self._history.rounds[0].state
        assert state and self.training
        judge = Judge(None if self._has_coordinator else task, self.training, self.coverage, self.suspects)
        adopted = judge.begin(state, offer.state)
        for other in self._judges.values():
            for number in judge.starts.keys() & other.starts.keys():
                if judge.starts[number] != other.starts[number]:
                    detail = "the workers start with other values than each other"
                    cause = "it is made outside the strategy's scope"
                    raise Differs(Difference(0, state.variables[number].name, detail, cause=cause))
        self._judges[task] = judge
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

    def _is_decided(self) -> bool:
        original, conversion = self._original, self._conversion
        waited = time.monotonic() - self._progress
        endings.check_failures(original, conversion, may_wait=waited <= EPILOGUE)
        ours, theirs = endings.cut_workers(original, conversion)
        for ended, workers, detail in (conversion, ours - theirs, STOPS), (original, theirs - ours, GOES_ON):
            if ended.succeeded and workers:
                raise self._other_length(min(workers), detail)
        if conversion.over and (original.over or self._history.latest > self.coverage.updates):
            return True
        if waited > EPILOGUE and ours and ours == theirs:
            return True
        if waited > PATIENCE:
            raise Incomparable(f"there was no update for {PATIENCE} seconds, after step {self.coverage.updates}")
        return False

    def _conclude(self) -> None:
        original, conversion, coverage = self._original, self._conversion, self.coverage
        latest = self._history.latest
        if latest < 1:
            raise Incomparable("the original made no update")
        if not self._judges:
            raise Incomparable("the conversion made no update: it never took a gradient with tf.GradientTape")
        for worker, reached in sorted(self._history.last_updates.items()):
            if self._last_update_of(worker) < reached:
                raise self._other_length(worker, STOPS)
        if not self._history.is_visible:
            raise Incomparable("the original's updates are too small to tell from the rounding of its weights")
        endings.check_shuffling(original, conversion)
        coverage.complete = not original.cut
        if original.failure:
            coverage.note(
                f"The code after the training loop fails when the loop is cut short: {original.failure.summary}"
            )
        elif not (original.over and conversion.over):
            coverage.note(f"The code after the training loop was stopped after {EPILOGUE} seconds.")
        elif original.is_halted or conversion.is_halted:
            coverage.note("The code after the training was not compared, since its loop could not be left.")
        if all(each.succeeded and not each.is_halted for each in (original, conversion)):
            self._compare_last_weights(latest)
        for worker in sorted(original.epilogues.keys() & conversion.epilogues.keys() & self._agreed.keys()):
            # Unless it had its turn, a worker that left early saw the weights while the others were changing them.
            is_fixed = worker not in self._turns.overtaken if self._turns else self._last_update_of(worker) == latest
            if is_fixed:
                judge = self._judges[0 if self._has_coordinator else worker]
                judge.compare_results(original.epilogues, conversion.epilogues[worker], worker, latest)
        later = [step for step in (self.training.boundaries if self.training else ()) if step >= latest - 1]
        if later and original.cut:
            coverage.note(f"The learning rate changes after step {later[0]}; --steps {later[0] + 2} would cover that.")

    def _compare_last_weights(self, latest: int) -> None:
        last, aftermath = self._history.rounds[latest].update, self._history.aftermath
        assert last
        for task, state in sorted(self._left.items()):
            if self._has_coordinator or self._last_update_of(task) == latest:
                theirs = self._judges[task].weights_in(state, last.after)
                if difference := aftermath.compare(last, theirs, None if self._has_coordinator else task, latest):
                    raise Differs(difference)

    def _last_update_of(self, worker: int) -> int:
        return self._agreed.get(worker, [0])[-1]

    def _other_length(self, worker: int, detail: str) -> Differs:
        made, cause = len(self._agreed.get(worker, ())), "the training loop has another bound"
        step = (self.coverage.updates if self._turns else self._last_update_of(worker)) + 1
        return Differs(Difference(step, "number of steps", detail.format(made), cause=cause, worker=worker))
