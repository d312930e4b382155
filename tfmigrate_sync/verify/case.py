"""What is known of the two programs so far, whether that settles the verdict, and the checks that come last."""

import time

from tfmigrate_sync.verify import endings
from tfmigrate_sync.verify.endings import Ending
from tfmigrate_sync.verify.history import History
from tfmigrate_sync.verify.judge import Judge
from tfmigrate_sync.verify.messages import State, Training
from tfmigrate_sync.verify.turns import Turns
from tfmigrate_sync.verify.verdict import Coverage, Difference, Differs, Incomparable

PATIENCE = 600  # seconds without an update from either side
EPILOGUE = 30  # seconds that the code after a loop that was cut short may take
STOPS = "it stops after {} updates, where the original goes on"
GOES_ON = "it goes on after {} updates, where the original stops"


class Case:
    def __init__(self, coverage: Coverage, has_coordinator: bool) -> None:
        self.coverage, self.has_coordinator = coverage, has_coordinator
        self.original, self.conversion = Ending("original"), Ending("conversion")
        self.history = History()
        self.training: Training | None = None
        self.turns: Turns | None = None
        self.judges: dict[int, Judge] = {}  # by the task that holds the variables
        self.left: dict[int, State] = {}  # likewise, as they are at its end
        self.agreed: dict[int, list[int]] = {}  # by worker, the updates of its that were found equal
        self.progress = time.monotonic()  # when either program last made an update

    def is_decided(self) -> bool:
        original, conversion = self.original, self.conversion
        waited = time.monotonic() - self.progress
        endings.check_failures(original, conversion, may_wait=waited <= EPILOGUE)
        ours, theirs = endings.cut_workers(original, conversion)
        for ended, workers, detail in (conversion, ours - theirs, STOPS), (original, theirs - ours, GOES_ON):
            if ended.succeeded and workers:
                raise self.other_length(min(workers), detail)
        if conversion.over and (original.over or self.history.latest > self.coverage.updates):
            return True
        if waited > EPILOGUE and ours and ours == theirs:
            return True
        if waited > PATIENCE:
            raise Incomparable(f"there was no update for {PATIENCE} seconds, after step {self.coverage.updates}")
        return False

    def conclude(self) -> None:
        original, conversion, coverage = self.original, self.conversion, self.coverage
        latest = self.history.latest
        if latest < 1:
            raise Incomparable("the original made no update")
        if not self.judges:
            raise Incomparable("the conversion made no update: it never took a gradient with tf.GradientTape")
        for worker, reached in sorted(self.history.last_updates.items()):
            if self.last_update_of(worker) < reached:
                raise self.other_length(worker, STOPS)
        if not self.history.is_visible:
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
            coverage.note("The code after the training was not reached, and so not compared.")
        if all(each.succeeded and not each.is_halted for each in (original, conversion)):
            self._compare_last_weights(latest)
        for worker in sorted(original.epilogues.keys() & conversion.epilogues.keys() & self.agreed.keys()):
            # Unless it had its turn, a worker that left early saw the weights while the others were changing them.
            is_fixed = worker not in self.turns.overtaken if self.turns else self.last_update_of(worker) == latest
            if is_fixed:
                judge = self.judges[0 if self.has_coordinator else worker]
                judge.compare_results(original.epilogues, conversion.epilogues[worker], worker, latest)
        later = [step for step in (self.training.boundaries if self.training else ()) if step >= latest - 1]
        if later and original.cut:
            coverage.note(f"The learning rate changes after step {later[0]}; --steps {later[0] + 2} would cover that.")

    def _compare_last_weights(self, latest: int) -> None:
        last, aftermath = self.history.rounds[latest].update, self.history.aftermath
        assert last
        for task, state in sorted(self.left.items()):
            if self.has_coordinator or self.last_update_of(task) == latest:
                theirs = self.judges[task].weights_in(state, last.after)
                if difference := aftermath.compare(last, theirs, None if self.has_coordinator else task, latest):
                    raise Differs(difference)

    def last_update_of(self, worker: int) -> int:
        return self.agreed.get(worker, [0])[-1]

    def other_length(self, worker: int, detail: str) -> Differs:
        made, cause = len(self.agreed.get(worker, ())), "the training loop has another bound"
        step = (self.coverage.updates if self.turns else self.last_update_of(worker)) + 1
        return Differs(Difference(step, "number of steps", detail.format(made), cause=cause, worker=worker))
