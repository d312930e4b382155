"""The one way in which rounding makes a jump: it tips a tie in a ReLU or a max-pool, and a gradient takes another path.

Among many units that happens now and then, unless the two programs agree bit for bit. The error is small beside the
update, points nowhere in particular, and is gone at the next step. A mistake comes back, or has a direction.
"""

import numpy as np

from tfmigrate_sync.verify.tolerance import Update, as_float

FEWEST_UNITS = 100  # for each example; with fewer, a tipped tie is too unlikely to be assumed
OF_UPDATE = 0.05
ALIGNMENT = 0.5
STEPS_PER_TIE = 7


def could_be_tie(update: Update, number: int, theirs: np.ndarray) -> bool:
    ours, change = as_float(update.after.values[number]).ravel(), update.change(number).ravel()
    error = theirs.ravel() - ours
    size = np.linalg.norm(error)
    if not size <= OF_UPDATE * np.linalg.norm(change):
        return False
    # Another rate errs along the update, and another regularizer along the weights.
    return all(abs(error @ along) <= ALIGNMENT * size * np.linalg.norm(along) for along in (change, ours))


class Allowance:
    """Counts the steps that were put down to a tie."""

    def __init__(self, steps: int) -> None:
        self._left = max(1, steps // STEPS_PER_TIE)
        self._last = (-1, 0.0)

    def take(self, step: int, error: float, may_echo: bool) -> bool:
        """Momentum that the conversion keeps in a form of its own cannot be put right, and repeats a fading error."""
        echo = may_echo and step == self._last[0] + 1 and error < self._last[1]
        if not (echo or self._left):
            return False
        self._left -= not echo
        self._last = step, error
        return True
