"""The one order in which the original's workers train, where their timing would decide it.

One turn is taken at a time. It lasts from a worker's gradient until it is about to take the next, so what the worker
reads after its step is fixed too. Asynchronous workers take turns in the order of their numbers. With backup workers
that order gives the gradients that count, and the others arrive after the update, one by one.
"""

from collections import deque
from collections.abc import Callable

from tfmigrate_sync.verify.messages import LONGEST_TURN, Order, Turn
from tfmigrate_sync.verify.verdict import Incomparable


class Turns:
    """Plain state, without threads. `quorum` is the number of gradients to an update; None if each makes one."""

    def __init__(self, workers: int, quorum: int | None, steps: int, clock: Callable[[], float]) -> None:
        self.orders: dict[int, Order] = {}  # by update
        self.overtaken: set[int] = set()  # the weights changed while they were about something else
        self._workers, self._quorum, self._steps, self._clock = workers, quorum, steps, clock
        self._running = dict.fromkeys(range(workers), clock())  # since when; a step itself may take any time
        self._waiting: set[int] = set()
        self._away: set[int] = set()
        self._slow: set[int] = set()  # away by the clock alone, so the optimizer still counts on them
        self._stale: set[int] = set()  # and an update has passed them by, so it drops their next gradient
        self.granted: dict[int, Turn] = {}
        self._planned: deque[tuple[int, Turn]] = deque()
        self._next = 0

    def arrive(self, worker: int) -> None:
        self.leave(worker)
        self._waiting.add(worker)

    def leave(self, worker: int) -> None:
        self._running.pop(worker, None)
        self._away.discard(worker)
        self._slow.discard(worker)

    def stand_aside(self, worker: int) -> None:
        """The worker waits for the others, so they must not wait for it."""
        self._slow.discard(worker)
        self._stale.discard(worker)
        if self._running.pop(worker, None) is not None:
            self._away.add(worker)

    def finish_step(self, worker: int) -> None:
        self.overtaken |= self._away
        self._stale |= self._slow
        self._running[worker] = self._clock()

    def withdraw(self, worker: int, update: int) -> None:
        """The worker's gradient failed. A backup worker takes its place."""
        self.overtaken.add(worker)  # the conversion may find its data at an end without waiting for a turn
        self._running[worker] = self._clock()
        if (order := self.orders.get(update)) and worker in order.workers:
            rest = tuple(each for each in order.workers if each != worker)
            self.orders[update] = Order((*rest, *order.late[:1]), order.late[1:], order.present)
            if order.late:
                self._grant(self._planned.popleft()[0], Turn(update))

    def advance(self, update: int) -> bool:
        """Grants the next turn, if the last is over. `update` is the next to be made."""
        for slow in [each for each, since in self._running.items() if self._clock() - since > LONGEST_TURN]:
            self.stand_aside(slow)
            if self._quorum:
                self._slow.add(slow)
        if self._running or not self._waiting:
            return False
        self._grant_next(update)
        return True

    @property
    def is_opening(self) -> bool:
        """Whether other workers have yet to tell their initial state."""
        return any(turn.update == 0 for _, turn in self._planned)

    def _grant_next(self, update: int) -> None:
        waiting = sorted(self._waiting, key=lambda each: (each in self._stale, (each - self._next) % self._workers))
        if update == 0 and not self._planned:
            self._planned.extend((worker, Turn(0)) for worker in waiting)
        if self._planned:
            self._grant(*self._planned.popleft())
            return
        first = waiting if update > self._steps else waiting[: self._quorum or 1]
        if update <= self._steps and (stale := self._stale.intersection(first)):
            reason = f"worker {min(stale)} fell behind, by more than {LONGEST_TURN} seconds between two steps"
            raise Incomparable(f"{reason}, and no other can take its place; try --steps {update - 1}")
        late = waiting[len(first) :] if self._quorum else []
        self.orders[update] = Order(tuple(first), tuple(late), tuple(waiting))
        self.orders.pop(update - 3, None)
        self._next = first[-1] + 1
        self._planned.extend((worker, Turn(update, is_late=True)) for worker in late)
        for worker in first:
            self._grant(worker, Turn(update))

    def _grant(self, worker: int, turn: Turn) -> None:
        self._waiting.remove(worker)
        self._stale.discard(worker)
        self.granted[worker] = turn
        self._running[worker] = self._clock() if turn.is_late else float("inf")
