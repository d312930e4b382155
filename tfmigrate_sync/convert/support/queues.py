"""TensorFlow 1's input queues as tf.data pipelines.

The function that reads one example runs twice: to find the dataset that it reads from, and mapped over that dataset.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from . import batches, steps, tracing

_sources: list[tf.data.Dataset] = []  # what the first run reads from
_record: list[Any] = []  # what the second run is given


def _next_of(make_source: Callable[[], tf.data.Dataset]) -> Any:
    if _record:
        return _record.pop()
    with tf.init_scope():
        _sources.append(make_source())
    return tf.nest.map_structure(steps.stand_in, _sources[-1].element_spec)


def _epochs(tensors: Any, num_epochs: int | None, shuffle: bool, seed: int | None) -> tf.data.Dataset:
    dataset = tf.data.Dataset.from_tensor_slices(tensors)
    return (dataset.shuffle(len(dataset), seed) if shuffle else dataset).repeat(num_epochs)


def string_input_producer(
    string_tensor: Any, num_epochs: int | None = None, shuffle: bool = True, seed: int | None = None
) -> tf.data.Dataset:
    """A dataset of file names."""
    with tf.init_scope():
        return _epochs(string_tensor, num_epochs, shuffle, seed)


def slice_input_producer(
    tensor_list: Sequence[Any], num_epochs: int | None = None, shuffle: bool = True, seed: int | None = None
) -> list[tf.Tensor]:
    """One row of each array."""
    return list(_next_of(lambda: _epochs(tuple(tensor_list), num_epochs, shuffle, seed)))


class _FileReader:
    def __init__(self, records: Callable[[tf.Tensor], tf.data.Dataset]) -> None:
        self.records = records

    def read(self, queue: tf.data.Dataset) -> tuple[tf.Tensor, tf.Tensor]:
        """One record, after the name of its file."""
        return _next_of(lambda: queue.flat_map(lambda name: self.records(name).map(lambda record: (name, record))))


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


def _examples(read_example: Callable[[], Any], enqueue_many: bool) -> tf.data.Dataset:
    def parse(*record: tf.Tensor) -> Any:
        _record.append(record)
        example = read_example()
        return tuple(example) if isinstance(example, list) else example

    _sources.clear()
    tf.function(read_example, autograph=False).get_concrete_function()
    if len(_sources) > 1:
        raise ValueError(f"An example must be read from one source, not {len(_sources)}.")
    source = _sources.pop() if _sources else tf.data.Dataset.from_tensors(0).repeat()
    examples = source.map(tf.autograph.experimental.do_not_convert(parse), tf.data.AUTOTUNE)
    _record.clear()
    return examples.unbatch() if enqueue_many else examples


def _next_batch(make_examples: Callable[[], tf.data.Dataset], size: int, keeps_last: bool, needed: bool) -> Any:
    reader = tracing.once(lambda: batches.Reader(make_examples().batch(size, not keeps_last).prefetch(2)))
    tensors = reader.get_next(needed)
    if isinstance(tensors, dict):
        return tensors
    return list(tensors) if len(tensors) > 1 else tensors[0]


def batch(
    tensors: Callable[[], Any],
    batch_size: int,
    enqueue_many: bool = False,
    allow_smaller_final_batch: bool = False,
    needed: bool = True,
) -> Any:
    """The next batch of what the function `tensors` returns."""
    return _next_batch(lambda: _examples(tensors, enqueue_many), batch_size, allow_smaller_final_batch, needed)


def shuffle_batch(
    tensors: Callable[[], Any],
    batch_size: int,
    capacity: int,
    seed: int | None = None,
    enqueue_many: bool = False,
    allow_smaller_final_batch: bool = False,
    needed: bool = True,
) -> Any:
    """The same, with each example drawn from the next `capacity`."""
    return _next_batch(
        lambda: _examples(tensors, enqueue_many).shuffle(capacity, seed), batch_size, allow_smaller_final_batch, needed
    )
