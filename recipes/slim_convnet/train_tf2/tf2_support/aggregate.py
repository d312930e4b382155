"""Combines the workers' gradients as the old releases did, in the order given."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

ALIGNMENT = 64  # TensorFlow takes an aligned array without copying it

_LEFT, _RIGHT = 1, 2


def dense(gradients: Sequence[np.ndarray], sums: bool) -> np.ndarray:
    total = gradients[0].copy()
    for gradient in gradients[1:]:
        total += gradient
    if not sums:
        total /= total.dtype.type(len(gradients))
    return total


def sparse(values: Sequence[np.ndarray], indices: Sequence[np.ndarray], sums: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns values and indices. An index may repeat: the optimizer adds such rows up."""
    if sums:
        return np.concatenate(values), np.concatenate(indices)
    # The indices are merged first, so that each row is copied only once.
    merged, places, is_first = indices[0], [np.arange(len(indices[0]))], [np.ones(len(indices[0]), bool)]
    for more in indices[1:]:
        old, new, is_alone = _merge(merged, more)
        merged, before = np.empty(len(old) + is_alone.sum(), merged.dtype), merged
        merged[old], merged[new] = before, more
        places, is_first = [*(old[its] for its in places), new], [*is_first, is_alone]
    rows = aligned((len(merged), *values[0].shape[1:]), values[0].dtype)
    for its_rows, its_places, is_alone in zip(values, places, is_first, strict=True):
        shared = its_places[~is_alone]
        totals = rows[shared] + its_rows[~is_alone]
        rows[its_places], rows[shared] = its_rows, totals
    counts = np.bincount(np.concatenate(places))
    rows[counts > 1] /= counts[counts > 1].astype(rows.dtype).reshape(-1, *[1] * (rows.ndim - 1))
    return rows, merged


def aligned(shape: Sequence[int], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.empty(size + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % ALIGNMENT)


def _merge(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """SparseConditionalAccumulator's merge, which takes both lists for sorted although gradients seldom are.

    Two rows with one index are paired, and so averaged, only if they reach the heads of their lists together.
    Returns the places in the result of the left rows and of the right ones, and which right ones found no partner.
    """
    ours, theirs = [*left.tolist(), math.inf], [*right.tolist(), math.inf]  # no list is read past its end
    runs: list[int] = []  # how many rows come from both lists, from the left, from the right, from both again...
    i = j = 0
    while i < len(left) or j < len(right):
        start = i
        while ours[i] == theirs[j] != math.inf:
            i, j = i + 1, j + 1
        paired_to, head = i, theirs[j]
        while ours[i] < head:
            i += 1
        right_from, head = j, ours[i]
        while theirs[j] < head:
            j += 1
        runs += paired_to - start, i - paired_to, j - right_from
    sources = np.repeat(np.arange(len(runs)) % 3, np.array(runs, np.intp))
    new = np.flatnonzero(sources != _LEFT)
    return np.flatnonzero(sources != _RIGHT), new, sources[new] == _RIGHT
