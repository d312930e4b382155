"""The step's all-reduce for workers that share a machine, where memory is several times faster than gRPC."""

import secrets
import socket
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from . import aggregate, pipes, cluster


class Neighbours:
    """The chief has a pipe to each other worker, and adds their arrays up in worker order."""

    def __init__(self, ends: list[pipes.Pipe]) -> None:
        self.ends, self.is_broken = ends, False

    def send(self, dense: tf.Tensor, message: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The sum of every worker's `dense`, and their messages end to end."""
        total, messages = tf.numpy_function(self._exchange, [dense, message], [dense.dtype, message.dtype])
        return tf.ensure_shape(total, dense.shape), tf.ensure_shape(messages, [None])

    def hang_up(self) -> None:
        self.is_broken = True
        for end in self.ends:
            end.connection.shutdown(socket.SHUT_RDWR)

    def call(self, step: Callable[..., Any], *inputs: Any) -> Any:
        """Calls a function that sends. The loss of a worker raises what it does with the strategy's all-reduce."""
        try:
            return step(*inputs)
        except tf.errors.UnknownError:
            if self.is_broken:
                raise tf.errors.UnavailableError(None, None, "Another worker has failed or was killed.") from None
            raise

    def _exchange(self, dense: np.ndarray, message: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        try:
            return self._meet(dense, message)
        except ConnectionError:
            self.hang_up()  # so that the workers who wait for this one fail too
            raise

    def _meet(self, dense: np.ndarray, message: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if cluster.task_index:
            _write(self.ends[0], dense, message)
            return _read(self.ends[0], dense)
        parts, messages = zip((dense, message), *(_read(end, dense) for end in self.ends), strict=True)
        combined = aggregate.dense(parts, sums=True), np.concatenate(messages)
        for end in self.ends:
            _write(end, *combined)
        return combined


def _write(end: pipes.Pipe, dense: np.ndarray, message: np.ndarray) -> None:
    with end.sending(dense.nbytes + message.nbytes) as block:
        np.concatenate([dense.view(np.uint8), message.view(np.uint8)], out=block)


def _read(end: pipes.Pipe, like: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    block = end.receive()
    return block[: like.nbytes].view(like.dtype), block[like.nbytes :].view(np.int64)


def find() -> Neighbours | None:
    """Every worker calls this at the same point. None unless all can reach the chief's memory, and none has a GPU."""
    if cluster.num_workers == 1:
        return None
    total = cluster.collective(cluster.total, tf.TensorSpec([], tf.int64))
    is_able = sys.platform == "linux" and not tf.config.get_visible_devices("GPU")
    job = int(total(tf.constant(secrets.randbits(48), tf.int64)))
    if total(tf.constant(int(is_able), tf.int64)) < cluster.num_workers:
        return None
    # Addresses do not tell whether two workers share a machine, so the chief tries to call each of the others.
    with pipes.listen(f"job {job} worker {cluster.task_index}") as listener:
        total(tf.constant(0, tf.int64))  # all are listening
        others = () if cluster.task_index else range(1, cluster.num_workers)
        ends = [end for other in others if (end := pipes.connect(f"job {job} worker {other}"))]
        if total(tf.constant(len(ends), tf.int64)) < cluster.num_workers - 1:
            return None
        return Neighbours(ends or [pipes.Pipe(listener.accept()[0])])
