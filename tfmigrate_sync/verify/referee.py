"""Keeps the two programs in step, and hands each update to the judges.

Every worker has a thread here that waits for the other side as needed. The original runs one update ahead at most,
so only a few copies of the model are held, however many updates are compared.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tfmigrate_sync.launch.outcome import Failure
from tfmigrate_sync.verify.judge import Judge, Round
from tfmigrate_sync.verify.messages import (
    Call,
    Cut,
    Ended,
    Entering,
    Offer,
    Reached,
    Side,
    Snapshot,
    State,
    Training,
    Withdrawn,
)
from tfmigrate_sync.verify.tolerance import Update
from tfmigrate_sync.verify.verdict import Coverage, Difference, Differs, Incomparable

PATIENCE = 600  # seconds without an update from either side
EPILOGUE = 30  # seconds that the code after a loop that was cut short may take


class _Over(Exception):
    """The verdict is in, so there is nothing left to wait for."""


@dataclass
class _Program:
    cut: set[int] = field(default_factory=set)  # the workers that wanted to go on beyond the window
    epilogues: dict[int, Sequence[Call]] = field(default_factory=dict)  # by worker, the calls after its last update
    over: bool = False
    failure: Failure | None = None


class Referee:
    def __init__(self, workers: int, steps: int, on_update: Callable[[int], None]) -> None:
        self.coverage = Coverage(workers=workers)
        self.training: Training | None = None
        self._workers, self._steps, self._on_update = workers, steps, on_update
        self._changed = threading.Condition()
        self._original, self._conversion = _Program(), _Program()
        self._rounds: defaultdict[int, Round] = defaultdict(Round)
        self._entered: defaultdict[int, set[int]] = defaultdict(set)
        self._reached: dict[int, int] = {}  # by worker of the original, its last update
        self._judges: dict[int, Judge] = {}
        self._latest, self._wanted = -1, 0  # the original's last update, and the last that the conversion asked for
        self._visible = False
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

    def job_ended(self, side: Side, ending: Failure | BaseException | None) -> None:
        with self._changed:
            if isinstance(ending, BaseException):
                self._ending = self._ending or ending
            else:
                program = self._original if side == "original" else self._conversion
                program.over, program.failure = True, ending
            self._changed.notify_all()

    def decide(self) -> None:
        """Returns if the programs agree. Otherwise raises Differs or Incomparable."""
        with self._changed:
            try:
                while not self._ending and not self._is_decided():
                    self._changed.wait(1)
                if self._ending:
                    raise self._ending
                self._conclude()
            finally:
                self._ending = _Over()
                self._changed.notify_all()

    def _handle(self, program: _Program, worker: int, message: object) -> object:
        match message:
            case Entering(update):
                self._entered[update].add(worker)
            case Withdrawn(update):
                self._entered[update].discard(worker)
            case Reached():
                return self._reach(worker, message)
            case Snapshot():
                self._take(message)
            case Offer():
                return self._consider(worker, message)
            case Cut():
                program.cut.add(worker)
            case Ended(calls):
                program.epilogues[worker] = calls
        return None

    def _reach(self, worker: int, reached: Reached) -> bool:
        """Holds the original's workers until all have done their part of the update, and one has read the state."""
        self._check_training(reached.training)
        update, current = reached.update, self._rounds[reached.update]
        current.calls[worker], self._reached[worker] = reached.calls, update
        results = (value for call in reached.calls if call.training for value in call.results)
        if bad := next((value for value in results if not np.isfinite(value.numbers).all()), None):
            raise Incomparable(f"the original's {bad.name} is NaN or infinite at step {update}")

        expected = self._entered[max(update, 1)]
        self._wait(lambda: expected <= current.calls.keys() and update <= self._wanted + 1)
        if worker == min(current.calls) and self._latest < update:
            return True
        self._wait(lambda: self._latest >= update)
        return False

    def _check_training(self, training: Training) -> None:
        self.training = self.training or training
        if training.aggregated is None and self._workers > 1:
            raise Incomparable(
                "the original trains asynchronously, so its result depends on the timing of its workers; "
                "compare the two with --workers 1"
            )
        if training.aggregated is not None and training.aggregated < self._workers:
            raise Incomparable(
                f"the original takes the first {training.aggregated} gradients of {self._workers} workers, so its "
                f"result depends on their timing; compare the two with --workers {training.aggregated}"
            )

    def _take(self, snapshot: Snapshot) -> None:
        update, state = snapshot.update, snapshot.state
        current = self._rounds[update]
        for number, value in state.values.items():
            if not np.isfinite(value).all() and (state.variables[number].trainable or np.isnan(value).any()):
                raise Incomparable(f"the original's {state.variables[number].name} is NaN or infinite at step {update}")
        current.state = state
        if update:
            previous = self._rounds[update - 1]
            assert previous.state
            if _layout(previous.state) != _layout(state):
                raise Incomparable(
                    f"the original trains another model after step {update - 1}; try --steps {update - 1}"
                )
            current.update = Update(previous.state, state, previous.update.peaks if previous.update else {})
            self._visible = self._visible or current.update.is_visible()
        self._latest, self._progress = update, time.monotonic()

    def _consider(self, worker: int, offer: Offer) -> dict[int, np.ndarray] | None:
        update = offer.update
        self._wanted = max(self._wanted, update)
        self._wait(lambda: self._latest >= update or (self._original.over and not self._original.failure))
        if self._latest < 0:
            raise Incomparable("the original made no update")
        if update < self._wanted - 1:
            raise Incomparable("the workers of the conversion do not keep in step with each other")
        for old in [old for old in self._rounds if old < self._wanted - 1]:
            del self._rounds[old]
        if update == 0:
            return self._begin(worker, offer)
        judge, current = self._judges[worker], self._rounds.get(update)
        if not current or worker not in current.calls:
            state = self._rounds[self._latest].state
            if state and judge.has_moved(offer, state):
                raise self._other_length(worker, "it goes on after {} updates, where the original stops")
            return None
        adopted = judge.consider(offer, current)
        if adopted is not None:
            self._progress = time.monotonic()
            self.coverage.updates = max(self.coverage.updates, update)
            self._on_update(update)
        return adopted

    def _begin(self, worker: int, offer: Offer) -> dict[int, np.ndarray]:
        state = self._rounds[0].state
        assert state and self.training
        judge = Judge(worker, self._steps, self.training, self.coverage)
        adopted = judge.begin(state, offer.state)
        for other in self._judges.values():
            for number in judge.starts.keys() & other.starts.keys():
                if judge.starts[number] != other.starts[number]:
                    detail, cause = (
                        "the workers start with other values than each other",
                        "it is made outside the strategy's scope",
                    )
                    raise Differs(Difference(0, state.variables[number].name, detail, cause=cause))
        self._judges[worker] = judge
        return adopted

    def _wait(self, ready: Callable[[], bool]) -> None:
        self._changed.notify_all()
        self._changed.wait_for(lambda: self._ending or ready())
        if self._ending:
            raise _Over

    def _is_decided(self) -> bool:
        original, conversion = self._original, self._conversion
        waited = time.monotonic() - self._progress
        # Cutting a loop short can itself make the code after it fail. If so, the original fails too.
        excused = original.cut and (original.failure or (not original.over and waited <= EPILOGUE))
        for name, program in ("original", original), ("conversion", conversion):
            if (failure := program.failure) and not (program.cut and excused):
                place = f" at {failure.location}" if failure.location else ""
                raise Incomparable(f"the {name} failed in {failure.task}{place}: {failure.summary}", failure.details)
        for ended, other, detail in (
            (conversion, original, "it stops after {} updates, where the original goes on"),
            (original, conversion, "it goes on after {} updates, where the original stops"),
        ):
            if ended.over and not ended.failure and (workers := other.cut - ended.cut):
                raise self._other_length(min(workers), detail)
        if conversion.over and (original.over or self._latest > self.coverage.updates):
            return True
        if waited > EPILOGUE and original.cut and original.cut == conversion.cut:
            return True
        if waited > PATIENCE:
            raise Incomparable(f"there was no update for {PATIENCE} seconds, after step {self.coverage.updates}")
        return False

    def _conclude(self) -> None:
        original, conversion, coverage = self._original, self._conversion, self.coverage
        if self._latest < 1:
            raise Incomparable("the original made no update")
        if not self._judges:
            raise Incomparable("the conversion made no update: it never took a gradient with tf.GradientTape")
        for worker, reached in sorted(self._reached.items()):
            if self._updates_of(worker) < reached:
                raise self._other_length(worker, "it stops after {} updates, where the original goes on")
        if not self._visible:
            raise Incomparable("the original's updates are too small to tell from the rounding of its weights")
        coverage.complete = not original.cut
        if original.failure:
            coverage.note(
                f"The code after the training loop fails when the loop is cut short: {original.failure.summary}"
            )
        elif not (original.over and conversion.over):
            coverage.note(f"The code after the training loop was stopped after {EPILOGUE} seconds.")
        for worker, judge in sorted(self._judges.items()):
            # A worker that left early saw the weights while the others were changing them.
            if judge.updates == self._latest and worker in original.epilogues.keys() & conversion.epilogues.keys():
                judge.compare_results(original.epilogues, conversion.epilogues[worker], self._latest)
        later = [step for step in (self.training.boundaries if self.training else ()) if step >= self._latest - 1]
        if later and original.cut:
            coverage.note(f"The learning rate changes after step {later[0]}; --steps {later[0] + 2} would cover that.")

    def _updates_of(self, worker: int) -> int:
        return self._judges[worker].updates if worker in self._judges else 0

    def _other_length(self, worker: int, detail: str) -> Differs:
        made, cause = self._updates_of(worker), "the training loop has another bound"
        return Differs(Difference(made + 1, "number of steps", detail.format(made), cause=cause, worker=worker))


def _layout(state: State) -> dict[int, tuple[int, ...]]:
    return {number: value.shape for number, value in state.values.items() if state.variables[number].trainable}
