"""Variables that are cut into parts, so that several parameter servers share them."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from . import weights


class Partitioned:
    """Its parts are variables called `name/part_0` and so on. As a tensor, it is all of them joined."""

    def __init__(self, name: str, parts: list[tf.Variable], axis: int, shape: tf.TensorShape) -> None:
        self.name, self.parts, self.axis, self.shape, self.dtype = name, parts, axis, shape, parts[0].dtype

    def __iter__(self) -> Iterator[tf.Variable]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> tf.Tensor:
        return tf.concat(self.parts, self.axis)

    def get_shape(self) -> tf.TensorShape:
        return self.shape

    def numpy(self) -> Any:
        return tf.convert_to_tensor(self).numpy()


@dataclass
class Partitioner:
    count: Callable[[tf.TensorShape, tf.DType], int]
    axis: int

    def __call__(self, name: str, shape: Any, dtype: Any, whole: Any, make: Any) -> Any:
        """`whole` is the initial value, or gives it. `make` takes a part's name and the function that gives its own."""

        @functools.cache
        def draw() -> tf.Tensor:
            return tf.reshape(whole() if callable(whole) else whole, shape)

        full = tf.TensorShape(shape)
        if not full.rank:
            return make(name, draw)
        count = max(1, min(self.count(full, tf.as_dtype(dtype or tf.float32)), full[self.axis]))
        sizes = [full[self.axis] // count + (place < full[self.axis] % count) for place in range(count)]

        parts = []
        for place, start in enumerate(itertools.accumulate(sizes[:-1], initial=0)):
            parts.append(make(f"{name}/part_{place}", lambda place=place: tf.split(draw(), sizes, self.axis)[place]))
            ranges = [f"{start},{sizes[place]}" if axis == self.axis else "-" for axis in range(full.rank)]
            weights.slices[f"{name}/part_{place}"] = f"{' '.join(map(str, full))} {':'.join(ranges)}"
        return Partitioned(name, parts, self.axis, full)


def fixed_size(num_shards: int, axis: int = 0) -> Partitioner:
    return Partitioner(lambda shape, dtype: num_shards, axis)


def min_size(max_partitions: int = 1, axis: int = 0, min_slice_size: int = 256 << 10) -> Partitioner:
    def count(shape: tf.TensorShape, dtype: tf.DType) -> int:
        return min(max_partitions, math.ceil(shape.num_elements() * dtype.size / min_slice_size))

    return Partitioner(count, axis)


def max_size(max_shard_bytes: int, axis: int = 0, max_shards: int | None = None) -> Partitioner:
    def count(shape: tf.TensorShape, dtype: tf.DType) -> int:
        rows = max(1, max_shard_bytes // (shape.num_elements() // shape[axis] * dtype.size))
        return min(math.ceil(shape[axis] / rows), max_shards or shape[axis])

    return Partitioner(count, axis)


def _rows(params: Any, ids: Any, partition_strategy: str) -> tuple[list[Any], tf.Tensor]:
    """The parts, and where the ids are in them. TensorFlow 1 dealt ids out in turn; TensorFlow 2 knows only "div"."""
    parts, ids = list(params) if isinstance(params, Partitioned | list | tuple) else [params], tf.convert_to_tensor(ids)
    if partition_strategy == "div" or len(parts) == 1:
        return parts, ids
    starts = tf.constant(list(itertools.accumulate((part.shape[0] for part in parts), initial=0)), ids.dtype)
    return parts, tf.gather(starts, ids % len(parts)) + ids // len(parts)


def embedding_lookup(params: Any, ids: Any, partition_strategy: str = "mod", max_norm: Any = None) -> tf.Tensor:
    return tf.nn.embedding_lookup(*_rows(params, ids, partition_strategy), max_norm)


def embedding_lookup_sparse(
    params: Any,
    sp_ids: tf.SparseTensor,
    sp_weights: tf.SparseTensor | None,
    partition_strategy: str = "mod",
    combiner: str | None = None,
    max_norm: Any = None,
) -> tf.Tensor:
    # The rows reach the gradient in the order of their first use, on which the average over the workers depends.
    ids, places = tf.unique(sp_ids.values)
    rows = embedding_lookup(params, ids, partition_strategy, max_norm)
    return tf.nn.embedding_lookup_sparse(rows, sp_ids.with_values(places), sp_weights, combiner)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: tf.SparseTensor,
    sparse_weights: tf.SparseTensor | None = None,
    combiner: str = "mean",
    default_id: int | None = None,
    partition_strategy: str = "div",
    max_norm: Any = None,
) -> tf.Tensor:
    """The same without negative ids. An example that has no id gets zeros, or the row `default_id`."""
    scales = (
        sparse_ids.with_values(tf.ones_like(sparse_ids.values, tf.float32))
        if sparse_weights is None
        else sparse_weights
    )
    is_kept = (sparse_ids.values >= 0) & ((scales.values > 0) | (combiner == "sum"))
    outer, width = sparse_ids.dense_shape[:-1], sparse_ids.dense_shape[-1]
    ids, scales = (
        tf.sparse.reshape(tf.sparse.retain(each, is_kept), [tf.reduce_prod(outer), width])
        for each in (sparse_ids, scales)
    )
    (ids, is_empty), (scales, _) = (
        tf.sparse.fill_empty_rows(ids, default_id or 0),
        tf.sparse.fill_empty_rows(scales, 1.0),
    )
    rows = embedding_lookup_sparse(embedding_weights, ids, scales, partition_strategy, combiner, max_norm)
    rows = tf.where(is_empty[:, None], 0.0, rows) if default_id is None else rows
    return tf.reshape(
        rows, [*tf.unstack(outer, sparse_ids.shape.rank - 1 if sparse_ids.shape.rank else 1), rows.shape[-1]]
    )
