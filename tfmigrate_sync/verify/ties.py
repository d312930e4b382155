"""The one way in which rounding makes a jump: it tips a tie in a ReLU or a max-pool, and a gradient takes another path.

Among many units that happens now and then, unless the two programs agree bit for bit. No such step is excused. The
comparison is run again from weights that are nudged alike in both programs, which breaks that tie and leaves a
mistake where it was. Every step must agree in one of the runs.
"""

import numpy as np

from tfmigrate_sync.verify.arrays import as_float
from tfmigrate_sync.verify.messages import State
from tfmigrate_sync.verify.tolerance import Update

RUNS = 3
OF_UPDATE = 0.2
ALIGNMENT = 0.5
NUDGE = 1e-5  # a hundred times the rounding of a weight


def could_be_tie(update: Update, number: int, theirs: np.ndarray) -> bool:
    """Whether another run is worth its time: the error is small beside the update, and points nowhere in particular."""
    ours, change = as_float(update.after.values[number]).ravel(), update.change(number).ravel()
    error = theirs.ravel() - ours
    size = np.linalg.norm(error)
    if not size <= OF_UPDATE * np.linalg.norm(change):
        return False
    # Another rate errs along the update, and another regularizer along the weights.
    return all(abs(error @ along) <= ALIGNMENT * size * np.linalg.norm(along) for along in (change, ours))


def nudged(state: State, run: int) -> dict[int, np.ndarray]:
    """New values for the matrices. Each follows from the old one alone, so what was equal stays equal."""
    matrices = {n: value for n, value in state.values.items() if value.dtype.kind == "f" and value.squeeze().ndim > 1}
    return {
        number: (value * (1 + NUDGE * np.sin(1000.0 * run * value.astype(float)))).astype(value.dtype)
        for number, value in matrices.items()
    }
