"""Finds a weight decay that is too weak to break the tolerance in one update, and yet adds up over thousands.

Rounding has no direction. An error that is the same small multiple of the weights, update after update, has one.
"""

from collections import defaultdict

import numpy as np

from tfmigrate_sync.verify.arrays import BLOCK
from tfmigrate_sync.verify.tolerance import Update

FEWEST = 8  # elements
SMALLEST = 2 * float(np.finfo(np.float32).eps)  # a rounded constant, such as 1 - rate * decay, explains less
ALIGNMENT = 0.9  # a cosine
UPDATES = 3
SPREAD = 2  # between the largest and the smallest of their multiples


class Drift:
    def __init__(self) -> None:
        self._multiples: defaultdict[int, list[float]] = defaultdict(list)

    def add(self, update: Update, number: int, theirs: np.ndarray) -> float:
        """The multiple, once it has held for UPDATES updates in a row. Until then, 0."""
        arrays = update.before.values[number], update.after.values[number], theirs
        last = self._multiples[number]
        last[:] = [*last, _multiple(*(array.flat[:BLOCK].astype(float) for array in arrays))][-UPDATES:]
        is_steady = len(last) == UPDATES and all(last) and all(1 / SPREAD < each / last[0] < SPREAD for each in last)
        return last[0] if is_steady else 0.0


def _multiple(before: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> float:
    change, error = ours - before, theirs - ours
    if before.size < FEWEST or not error.any():
        return 0.0
    if change.any():  # a rounded rate errs along the update, which may itself follow the weights
        before, error = (each - change * (each @ change) / (change @ change) for each in (before, error))
    product, norms = float(error @ before), np.linalg.norm(before) * np.linalg.norm(error)
    if not abs(product) > max(ALIGNMENT * norms, SMALLEST * (before @ before)):
        return 0.0
    return product / float(before @ before)
