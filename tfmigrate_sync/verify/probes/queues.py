"""Takes the chance out of input queues. Their order depends on the timing of threads, so no seed can fix it."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

from tensorflow.python.data.ops import shuffle_op
from tensorflow.python.framework import ops
from tensorflow.python.ops import data_flow_ops
from tensorflow.python.training import input as producers


def keep_in_order(own_device: str) -> None:
    """In both programs, nothing is shuffled. A queue is filled by one thread, and counts its own worker's epochs."""

    def first_in_first_out(capacity: int, min_after_dequeue: int, *args: Any, seed: Any = None, **kwargs: Any) -> Any:
        return data_flow_ops.FIFOQueue(capacity, *args, **kwargs)

    def limit_own_epochs(*args: Any, **kwargs: Any) -> Any:
        with ops.device(None), ops.device(own_device):
            return limit_epochs(*args, **kwargs)

    limit_epochs = producers.limit_epochs
    producers.limit_epochs = limit_own_epochs
    producers.input_producer = _with(producers.input_producer, shuffle=False)
    producers._batch = _with(producers._batch, num_threads=1)
    producers._shuffle_batch = _with(producers._shuffle_batch, num_threads=1)
    producers._batch_join = _from_last_thread(producers._batch_join)
    producers._shuffle_batch_join = _from_last_thread(producers._shuffle_batch_join)
    data_flow_ops.RandomShuffleQueue = first_in_first_out
    shuffle_op._shuffle = lambda dataset, *_, **__: dataset


def _from_last_thread(join: Callable[..., Any]) -> Callable[..., Any]:
    return lambda examples, *args, **kwargs: join(examples[-1:], *args, **kwargs)


def _with(function: Callable[..., Any], **fixed: Any) -> Callable[..., Any]:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(**signature(function).bind(*args, **kwargs).arguments | fixed)

    return call
