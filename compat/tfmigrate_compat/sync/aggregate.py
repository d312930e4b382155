"""Combines the workers' gradients as the old releases did, in the order given."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class _Rows(NamedTuple):
    values: np.ndarray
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
    if sums:
        return np.concatenate(values), np.concatenate(indices)
    parts = (_Rows(rows, ids, np.ones(len(ids), rows.dtype)) for rows, ids in zip(values, indices, strict=True))
    total = functools.reduce(_merge, parts)
    return total.values / total.counts.reshape(-1, *[1] * (total.values.ndim - 1)), total.indices


def _merge(left: _Rows, right: _Rows) -> _Rows:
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
    values, indices, counts = (np.concatenate(pair) for pair in zip(left, right, strict=True))
    values[paired_left] += right.values[paired_right]
    counts[paired_left] += right.counts[paired_right]
    places = np.array(order, np.intp)
    return _Rows(values.take(places, 0), indices[places], counts[places])
