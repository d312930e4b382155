"""TensorFlow 1's input queues as tf.data pipelines.

The function that reads one example runs twice: to find the dataset that it reads from, and mapped over that dataset.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import tensor_util

from . import batches, steps, tracing

_takers: list[Callable[..., Any]] = []  # while such a function runs, what answers its reads


def _next_of(origin: Any, make_source: Callable[[], tf.data.Dataset]) -> Any:
    if _takers:
        return _takers[-1](origin, make_source)
    return tracing.once(lambda: batches.Reader(make_source())).get_next(needed=False)


def _constant(values: Any) -> Any:
    """A dataset outlives the trace in which its tensors were written down."""
    if isinstance(values, list) and any(map(tf.is_symbolic_tensor, values)):
        return list(map(_constant, values))
    if not tf.is_symbolic_tensor(values):
        return values
    known = tf.get_static_value(values)
    return tf.constant(tensor_util.try_evaluate_constant(values) if known is None else known, values.dtype)


def _epochs(tensors: Any, num_epochs: int | None, shuffle: bool, seed: int | None) -> tf.data.Dataset:
    parts = tuple(map(_constant, tensors)) if isinstance(tensors, tuple) else _constant(tensors)
    dataset = tf.data.Dataset.from_tensor_slices(parts)
    return (dataset.shuffle(len(dataset), seed) if shuffle else dataset).repeat(num_epochs)


def input_producer(
    input_tensor: Any, num_epochs: int | None = None, shuffle: bool = True, seed: int | None = None
) -> tf.data.Dataset:
    """A dataset of the rows, which may be file names."""
    with tf.init_scope():
        return _epochs(input_tensor, num_epochs, shuffle, seed)


def range_input_producer(
    limit: Any, num_epochs: int | None = None, shuffle: bool = True, seed: int | None = None
) -> tf.data.Dataset:
    with tf.init_scope():
        return _epochs(tf.range(_constant(limit)), num_epochs, shuffle, seed)


def dequeue(producer: tf.data.Dataset, n: int | None = None) -> Any:
    """A producer's next row, or its next `n`."""
    return _next_of(producer, lambda: producer if n is None else producer.batch(n, drop_remainder=True))


def slice_input_producer(
    tensor_list: Sequence[Any], num_epochs: int | None = None, shuffle: bool = True, seed: int | None = None
) -> list[tf.Tensor]:
    """One row of each array."""
    return list(_next_of(object(), lambda: _epochs(tuple(tensor_list), num_epochs, shuffle, seed)))


class _FileReader:
    def __init__(self, records: Callable[[tf.Tensor], tf.data.Dataset]) -> None:
        self.records = records

    def read(self, queue: tf.data.Dataset) -> tuple[tf.Tensor, tf.Tensor]:
        """One record, after the name of its file."""
        return _next_of(queue, lambda: self._named_records(queue))

    def read_up_to(self, queue: tf.data.Dataset, num_records: int) -> tuple[tf.Tensor, tf.Tensor]:
        return _next_of(queue, lambda: self._named_records(queue).batch(num_records))

    def _named_records(self, files: tf.data.Dataset) -> tf.data.Dataset:
        return files.flat_map(lambda name: self.records(name).map(lambda record: (name, record)))


class TFRecordReader(_FileReader):
    def __init__(self) -> None:
        super().__init__(tf.data.TFRecordDataset)


class TextLineReader(_FileReader):
    def __init__(self, skip_header_lines: int | None = None) -> None:
        super().__init__(lambda name: tf.data.TextLineDataset(name).skip(skip_header_lines or 0))


class FixedLengthRecordReader(_FileReader):
    def __init__(self, record_bytes: int, header_bytes: int | None = None, footer_bytes: int | None = None) -> None:
        super().__init__(lambda name: tf.data.FixedLengthRecordDataset(name, record_bytes, header_bytes, footer_bytes))


class WholeFileReader(_FileReader):
    def __init__(self) -> None:
        super().__init__(lambda name: tf.data.Dataset.from_tensors(tf.io.read_file(name)))


def _examples(read_example: Callable[[], Any], enqueue_many: bool, is_joined: bool) -> tf.data.Dataset:
    """With `is_joined` the function returns an example for each thread, and one of them stands for all."""
    sources: dict[Any, tf.data.Dataset] = {}

    def find(origin: Any, make_source: Callable[[], tf.data.Dataset]) -> Any:
        with tf.init_scope():
            source = sources[id(origin) if is_joined else len(sources)] = make_source()
        return tf.nest.map_structure(steps.stand_in, source.element_spec)

    def read(take: Callable[..., Any]) -> Any:
        _takers.append(take)
        try:
            example = read_example()[-1] if is_joined else read_example()
        finally:
            _takers.pop()
        return tuple(example) if isinstance(example, list) else example

    def parse(*record: tf.Tensor) -> Any:
        return read(lambda *_: record if len(record) > 1 or is_nested else record[0])

    tf.function(lambda: read(find), autograph=False).get_concrete_function()
    if len(sources) > 1:
        raise ValueError(f"An example must be read from one source, not {len(sources)}.")
    source = sources.popitem()[1] if sources else tf.data.Dataset.from_tensors(0).repeat()
    is_nested = isinstance(source.element_spec, tuple)
    examples = source.map(tf.autograph.experimental.do_not_convert(parse), tf.data.AUTOTUNE)
    return examples.unbatch() if enqueue_many else examples


def _next_batch(
    make_examples: Callable[[], tf.data.Dataset],
    batch_size: int,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    needed: bool = True,
) -> Any:
    def make_batches() -> tf.data.Dataset:
        examples = make_examples()
        if shapes is not None and not dynamic_pad:
            examples = examples.map(lambda *parts: tuple(map(tf.ensure_shape, parts, shapes)))
        gather = examples.padded_batch if dynamic_pad else examples.batch
        return gather(batch_size, drop_remainder=not allow_smaller_final_batch).prefetch(2)

    tensors = tracing.once(lambda: batches.Reader(make_batches())).get_next(needed)
    if isinstance(tensors, dict):
        return tensors
    return list(tensors) if len(tensors) > 1 else tensors[0]


def batch(
    tensors: Callable[[], Any], batch_size: int, enqueue_many: bool = False, joined: bool = False, **next_batch: Any
) -> Any:
    """The next batch of what the function `tensors` returns."""
    return _next_batch(lambda: _examples(tensors, enqueue_many, joined), batch_size, **next_batch)


def shuffle_batch(
    tensors: Callable[[], Any],
    batch_size: int,
    capacity: int,
    seed: int | None = None,
    enqueue_many: bool = False,
    joined: bool = False,
    **next_batch: Any,
) -> Any:
    """The same, with each example drawn from the next `capacity`."""
    return _next_batch(
        lambda: _examples(tensors, enqueue_many, joined).shuffle(capacity, seed), batch_size, **next_batch
    )
