"""Makes a coordinator's threads take the turns that the original's workers took."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable

from tfmigrate_sync.launch import stalls
from tfmigrate_sync.verify.messages import LONGEST_TURN, Order
from tfmigrate_sync.verify.probes.crew import Activity

GLANCE = 0.05  # seconds between two looks at the other threads
SAMPLE = 0.5  # seconds between two looks at the time that this process has computed
STANDSTILL = 2  # seconds after which workers that all wait are taken to wait for the others


class Gate:
    """`next_order` is called when a turn is over. It gives None if nobody is to be held back."""

    def __init__(self, next_order: Callable[[], Order | None], activity: Callable[[int], Activity]) -> None:
        self.away: set[int] = set()  # the others went on without them
        self._next_order, self._activity = next_order, activity
        self._changed = threading.Condition()
        self._has_begun = False
        self._waiting: set[int] = set()
        self._running: set[int] = set()
        self._planned: deque[set[int]] = deque()
        self._inside: set[int] = set()  # waiting, or let through and not yet awake
        self._moved = self._looked = time.monotonic()  # when a worker last passed, and when the others were last seen
        self._still = 0.0  # for how long they have been seen to wait
        self._process, self._sampled = stalls.Activity(self._moved), self._moved

    def wait(self, worker: int, first: Iterable[int] = ()) -> None:
        """Ends the worker's turn, and returns at its next. The first turn of all waits for the workers in `first`."""
        with self._changed:
            self._running.discard(worker)
            self.away.discard(worker)
            self._waiting.add(worker)
            self._inside.add(worker)
            self._moved, self._still = time.monotonic(), 0
            while worker in self._waiting:
                if self._advance(set(first)):
                    self._changed.notify_all()
                else:
                    self._changed.wait(GLANCE)
            self._inside.remove(worker)

    def note_step(self) -> None:
        self._moved = time.monotonic()

    def _advance(self, first: set[int]) -> bool:
        if not self._has_begun and not self._stand_still(first - self._waiting, may_be_slow=True):
            return False
        if not self._stand_still(self._running, may_be_slow=False):
            return False
        self.away |= self._running
        self._running.clear()
        if not self._planned:
            if not (order := self._next_order()):
                self._waiting.clear()
                return True
            # Backup workers take their gradients before the update, and hand them in after it.
            late = [{worker} for worker in order.late]
            self._has_begun, self._planned = True, deque([*late, set(order.workers), *late])
        if not self._stand_still(self._planned[0] - self._waiting, may_be_slow=True):
            return False
        self._running = self._planned.popleft() & self._waiting or {min(self._waiting)}
        self._waiting -= self._running
        self._moved, self._still = time.monotonic(), 0
        return True

    def _stand_still(self, workers: set[int], may_be_slow: bool) -> bool:
        """A worker whose turn is next `may_be_slow` to come: even if its thread has ended, another may take over."""
        if not workers:
            return True
        now, activities = time.monotonic(), {"stepping" if w in self._inside else self._activity(w) for w in workers}
        # Time in which this process did not get to look does not count.
        self._still, self._looked = self._still + min(now - self._looked, GLANCE), now
        if now - self._sampled > SAMPLE:
            # They may be waiting for a thread that is no worker: one that reads their data, or has yet to start them.
            self._process.sample(now, {0: time.process_time()})
            self._sampled = now
        if "stepping" in activities:
            self._moved = now
        if activities & {"working", "stepping"}:
            self._still = 0
            return not may_be_slow and now - self._moved > LONGEST_TURN
        return (activities == {"done"} and not may_be_slow) or (self._still > STANDSTILL and self._is_idle(now))

    def _is_idle(self, now: float) -> bool:
        return now - self._process.last_seen > STANDSTILL or now - self._moved > LONGEST_TURN
