"""Keeps the end of `fit`, `predict` or a loop over a dataset from idling for up to a minute.

An iterator that is dropped wakes its tuning thread, and only then marks itself cancelled. On a busy machine the thread
looks in between, and goes back to a sleep that doubles each time, while the script waits for it to end.
"""

import functools
from typing import Any

import tensorflow as tf
from tensorflow.python.data.ops.dataset_ops import DatasetV2


def switch_off_by_default() -> None:
    finish = DatasetV2._apply_debug_options  # every iterator calls it on its dataset

    @functools.wraps(finish)
    def finish_without_tuning(dataset: Any) -> Any:
        if dataset._options_attr.autotune.enabled is None:
            options = tf.data.Options()
            options.autotune.enabled = False
            dataset = dataset.with_options(options)
        return finish(dataset)

    DatasetV2._apply_debug_options = finish_without_tuning
