"""Arithmetic on whole models, a block at a time. A temporary of full size costs more to allocate than to fill."""

import heapq
import math
from collections.abc import Iterator, Mapping

import numpy as np

BLOCK = 1 << 15  # elements; a few blocks fit into a core's cache


def blocks(*arrays: np.ndarray) -> Iterator[list[np.ndarray]]:
    """The same flat stretch of each array, as floats. All have one size."""
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, flat[0].size, BLOCK):
        yield [as_float(array[start : start + BLOCK]) for array in flat]


def as_float(array: np.ndarray) -> np.ndarray:
    return array.astype(np.result_type(array.dtype, np.float32), copy=False)


def largest(array: np.ndarray) -> float:
    """NaN if any element is."""
    return max(float(array.max(initial=0)), -float(array.min(initial=0)))


def finite(array: np.ndarray) -> np.ndarray:
    """With zeros in place of the other elements."""
    return array if math.isfinite(largest(array)) else np.where(np.isfinite(array), array, 0)


def gaps(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Of two blocks. Equal infinities have none."""
    with np.errstate(invalid="ignore"):
        found = np.abs(ours - theirs)
    return np.where(ours == theirs, 0, found) if math.isnan(found.max()) else found


def widest_gap(ours: np.ndarray, theirs: np.ndarray) -> float:
    return largest(np.array([gaps(*pair).max() for pair in blocks(ours, theirs)]))


def distance(ours: np.ndarray, theirs: np.ndarray) -> float:
    return math.hypot(*(np.linalg.norm(one - other) for one, other in blocks(ours, theirs)))


def nearest(ours: np.ndarray, others: Mapping[int, np.ndarray]) -> int:
    """The first of those whose widest gap is the least. Only the one in the lead is read any further."""
    race = [(0.0, place, key, blocks(ours, other)) for place, (key, other) in enumerate(others.items())]
    while len(race) > 1 and (pair := next(race[0][3], None)):
        gap = float(gaps(*pair).max())
        heapq.heapreplace(race, (math.inf if math.isnan(gap) else max(race[0][0], gap), *race[0][1:]))
    return race[0][2]
