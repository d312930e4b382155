"""Small operations that have no counterpart with the same meaning."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf


def divide(x: Any, y: Any) -> Any:
    """Python 2's `/`: it floors integers."""

    def is_integer(value: Any) -> bool:
        return value.dtype.is_integer if tf.is_tensor(value) else np.asarray(value).dtype.kind in "biu"

    return x // y if is_integer(x) and is_integer(y) else x / y


def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> tf.Tensor:
    return tf.nn.bias_add(tf.matmul(x, weights), biases, name=name)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> tf.Tensor:
    """A vector condition picks whole rows; tf.where would pick columns."""
    return tf.where(condition, name=name) if x is None else tf.raw_ops.Select(condition=condition, x=x, y=y, name=name)


def seed_pair(op_seed: int | None, graph_seed: int | None = None) -> tuple[int | None, int | None]:
    """The two seeds that TensorFlow 1 derived for an operation."""
    if graph_seed is None:
        return (None, None) if op_seed is None else (87654321, op_seed)
    return graph_seed, op_seed or 0


def relu_layer(x: Any, weights: Any, biases: Any, name: str | None = None) -> tf.Tensor:
    return tf.nn.relu(xw_plus_b(x, weights, biases), name)


def printed(input_: Any, data: list[Any], message: str = "", summarize: int = 3) -> tf.Tensor:
    """`input_`, after printing the others."""
    with tf.control_dependencies([tf.print(message, *data, summarize=summarize)]):
        return tf.identity(input_)


def sparse_to_dense(sparse_indices: Any, output_shape: Any, sparse_values: Any, default_value: Any = 0) -> tf.Tensor:
    values = tf.convert_to_tensor(sparse_values)
    given = {"sparse_indices": sparse_indices, "output_shape": output_shape, "validate_indices": False}
    return tf.raw_ops.SparseToDense(sparse_values=values, default_value=tf.cast(default_value, values.dtype), **given)


def batch_gather(params: Any, indices: tf.Tensor) -> tf.Tensor:
    return tf.gather(params, indices, batch_dims=indices.shape.rank - 1)


def split_strings(source: Any, sep: str = " ", skip_empty: bool = True) -> tf.SparseTensor:
    """At each of the characters of `sep`."""
    return tf.SparseTensor(*tf.raw_ops.StringSplit(input=source, delimiter=sep, skip_empty=skip_empty))


def resize(images: Any, size: Any, method: Any = "bilinear", align_corners: bool = False) -> tf.Tensor:
    """Samples at the pixels' corners. tf.image.resize samples at their centres."""
    kernels = ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"]
    kernel = kernels[["bilinear", "nearest", "bicubic", "area"].index(method) if isinstance(method, str) else method]
    images = tf.convert_to_tensor(images)
    is_single = images.shape.rank == 3
    resized = getattr(tf.raw_ops, kernel)(
        images=images[None] if is_single else images, size=size, align_corners=align_corners
    )
    return resized[0] if is_single else resized


def resize_nearest(images: Any, size: Any, align_corners: bool = False) -> tf.Tensor:
    return resize(images, size, "nearest", align_corners)


def records_in(path: str) -> Iterator[bytes]:
    return tf.data.TFRecordDataset(path).as_numpy_iterator()


def index_table(mapping: Any, num_oov_buckets: int = 0, default_value: int = -1) -> Any:
    """From each item of `mapping` to its place there."""
    pairs = tf.lookup.KeyValueTensorInitializer(mapping, tf.range(len(mapping), dtype=tf.int64))
    if num_oov_buckets:
        return tf.lookup.StaticVocabularyTable(pairs, num_oov_buckets)
    return tf.lookup.StaticHashTable(pairs, default_value)


def accuracy(labels: Any, predictions: Any, weights: Any = 1.0) -> tf.Tensor:
    """Of one batch."""
    is_right = tf.cast(tf.equal(predictions, labels), tf.float32)
    return tf.reduce_sum(is_right * weights) / tf.reduce_sum(tf.ones_like(is_right) * weights)


def matching_files(pattern: Any) -> tf.Tensor:
    with tf.init_scope():
        return tf.io.matching_files(pattern)


def ctc_loss(
    labels: tf.SparseTensor,
    inputs: tf.Tensor,
    sequence_length: Any,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
) -> tf.Tensor:
    """The last class is the blank."""
    return tf.raw_ops.CTCLoss(
        inputs=inputs if time_major else tf.transpose(inputs, [1, 0, 2]),
        labels_indices=labels.indices,
        labels_values=labels.values,
        sequence_length=sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    ).loss


def ctc_beam_search_decoder(
    inputs: tf.Tensor, sequence_length: Any, beam_width: int = 100, top_paths: int = 1, merge_repeated: bool = True
) -> tuple[list[tf.SparseTensor], tf.Tensor]:
    options = {"beam_width": beam_width, "top_paths": top_paths, "merge_repeated": merge_repeated}
    *parts, scores = tf.raw_ops.CTCBeamSearchDecoder(inputs=inputs, sequence_length=sequence_length, **options)
    return list(map(tf.SparseTensor, *parts)), scores


def resize_bicubic(images: Any, size: Any, align_corners: bool = False) -> tf.Tensor:
    return resize(images, size, "bicubic", align_corners)


def resize_area(images: Any, size: Any, align_corners: bool = False) -> tf.Tensor:
    return resize(images, size, "area", align_corners)


def sparse_merge(sp_ids: tf.SparseTensor, sp_values: tf.SparseTensor, vocab_size: int) -> tf.SparseTensor:
    """The values, each in the column that its id names."""
    indices = tf.concat([sp_ids.indices[:, :-1], tf.cast(sp_ids.values, tf.int64)[:, None]], 1)
    shape = tf.concat([sp_ids.dense_shape[:-1], tf.cast([vocab_size], tf.int64)], 0)
    return tf.sparse.reorder(tf.SparseTensor(indices, sp_values.values, shape))


def index_table_from_file(vocabulary_file: str, num_oov_buckets: int = 0, default_value: int = -1) -> Any:
    return index_table(_lines_of(vocabulary_file), num_oov_buckets, default_value)


def word_table(mapping: Any, default_value: str = "UNK") -> Any:
    """From each place in `mapping` to its item."""
    pairs = tf.lookup.KeyValueTensorInitializer(tf.range(len(mapping), dtype=tf.int64), mapping)
    return tf.lookup.StaticHashTable(pairs, default_value)


def word_table_from_file(vocabulary_file: str, default_value: str = "UNK") -> Any:
    return word_table(_lines_of(vocabulary_file), default_value)


def _lines_of(path: str) -> list[bytes]:
    return list(tf.data.TextLineDataset(path).as_numpy_iterator())
