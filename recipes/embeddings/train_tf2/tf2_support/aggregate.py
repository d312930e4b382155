"""Combines the workers' gradients as the old releases did, in the order given."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class _Rows(NamedTuple):
    values: np.ndarray
    indices: np.ndarray
    counts: np.ndarray  # how many gradients each row is the sum of


def sparse(values: Sequence[np.ndarray], indices: Sequence[np.ndarray], sums: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns values and indices. An index may repeat: the optimizer adds such rows up."""
    if sums:
        return np.concatenate(values), np.concatenate(indices)
    parts = (_Rows(rows, ids, np.ones(len(ids), rows.dtype)) for rows, ids in zip(values, indices, strict=True))
    total = functools.reduce(_merge, parts)
    return (total.values.T / total.counts).T, total.indices


def _merge(left: _Rows, right: _Rows) -> _Rows:
    """SparseConditionalAccumulator's merge, which takes both lists for sorted although gradients seldom are.

    Two rows with one index are paired, and so averaged, only if they reach the heads of their lists together.
    """
    left_ids, right_ids = left.indices.tolist(), right.indices.tolist()
    order, paired_left, paired_right = [], [], []  # `order` holds positions in the two lists joined
    i = j = 0
    while i < len(left_ids) and j < len(right_ids):
        a, b = left_ids[i], right_ids[j]
        order.append(i if a <= b else len(left_ids) + j)
        if a == b:
            paired_left.append(i)
            paired_right.append(j)
        i += a <= b
        j += b <= a
    order += [*range(i, len(left_ids)), *range(len(left_ids) + j, len(left_ids) + len(right_ids))]
    values, indices, counts = (np.concatenate(pair) for pair in zip(left, right, strict=True))
    values[paired_left] += right.values[paired_right]
    counts[paired_left] += right.counts[paired_right]
    return _Rows(values[order], indices[order], counts[order])
