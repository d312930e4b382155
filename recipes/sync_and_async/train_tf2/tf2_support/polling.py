"""Notices a worker that keeps looking at a shared counter instead of training: it waits for the others to move it."""

from collections import Counter
from collections.abc import Hashable

_GAP = 0.25  # seconds; looks closer together count as one
_LOOKS = 5
_EVALUATOR_AFTER = 10  # seconds


class Polling:
    def __init__(self) -> None:
        self._has_trained = False
        self._looks: Counter[Hashable] = Counter()
        self._first = self._last = float("-inf")
        self._works_too = False

    def note_step(self) -> None:
        self._has_trained = True
        self._looks.clear()

    def note_other_work(self) -> None:
        """A worker that trains is then merely busy. One that never has may be there to evaluate now and then."""
        if self._has_trained:
            self._looks.clear()
        else:
            self._works_too = bool(self._looks)

    def note_look(self, what: Hashable, now: float) -> bool:
        """Whether to tell the others, once more, that this worker is waiting for them."""
        if now - self._last < _GAP:
            return False
        if not self._looks:
            self._first, self._works_too = now, False
        self._last = now
        self._looks[what] += 1
        return self._looks[what] >= _LOOKS and not (self._works_too and now - self._first < _EVALUATOR_AFTER)
