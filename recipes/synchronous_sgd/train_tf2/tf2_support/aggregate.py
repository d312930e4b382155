"""Combines the workers' gradients as the old releases did, in the order given."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class _Rows(NamedTuple):
    places: np.ndarray  # of the rows, among those of all the workers
    indices: np.ndarray
    counts: np.ndarray  # how many gradients each row is the sum of


def dense(gradients: Sequence[np.ndarray], sums: bool) -> np.ndarray:
    total = gradients[0].copy()
    for gradient in gradients[1:]:
        total += gradient
    if not sums:
        total /= total.dtype.type(len(gradients))
    return total


def sparse(values: Sequence[np.ndarray], indices: Sequence[np.ndarray], sums: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns values and indices. An index may repeat: the optimizer adds such rows up."""
    rows = np.concatenate(values)
    if sums:
        return rows, np.concatenate(indices)
    places = np.split(np.arange(len(rows)), np.cumsum([len(ids) for ids in indices[:-1]], dtype=int))
    parts = (_Rows(its, ids, np.ones(len(ids), rows.dtype)) for its, ids in zip(places, indices, strict=True))
    total = functools.reduce(functools.partial(_merge, rows), parts)
    shared = total.counts > 1
    rows[total.places[shared]] /= total.counts[shared].reshape(-1, *[1] * (rows.ndim - 1))
    return rows.take(total.places, 0), total.indices


def _merge(rows: np.ndarray, left: _Rows, right: _Rows) -> _Rows:
    """SparseConditionalAccumulator's merge, which takes both lists for sorted although gradients seldom are.

    Two rows with one index are paired, and so averaged, only if they reach the heads of their lists together.
    """
    size = len(left.indices)
    ids = [*left.indices.tolist(), math.inf, *right.indices.tolist(), math.inf]  # no list is read past its end
    order, paired_left, paired_right = [], [], []  # `order` holds positions in the two lists joined
    i, j = 0, size + 1
    while i < size or j < len(ids) - 1:
        if ids[i] == ids[j]:
            order.append(i)
            paired_left.append(i)
            paired_right.append(j - size - 1)
            i, j = i + 1, j + 1
        while ids[i] < ids[j]:
            order.append(i)
            i += 1
        while ids[j] < ids[i]:
            order.append(j - 1)
            j += 1
    places, indices, counts = (np.concatenate(pair) for pair in zip(left, right, strict=True))
    rows[left.places[paired_left]] += rows[right.places[paired_right]]
    counts[paired_left] += right.counts[paired_right]
    kept = np.array(order, np.intp)
    return _Rows(places[kept], indices[kept], counts[kept])
