"""Carries messages through queues on the hub's TensorFlow server, so that several machines need no other port."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from tfmigrate_compat.sync.direct import OwnSession, run_directly
from tfmigrate_compat.sync.messages import Message, decode, encode


class _Queues:
    def __init__(self, device: str) -> None:
        self.graph = tf.Graph()
        self._device = device
        with self.graph.as_default():
            self._header = tf1.placeholder(tf.string, [])
            self._block = tf1.placeholder(tf.uint8, [None])
        self.inbox = self._queue("inbox", [tf.int32, tf.string, tf.uint8])

    def outbox(self, worker: int) -> tf.queue.FIFOQueue:
        return self._queue(f"outbox_{worker}", [tf.string, tf.uint8])

    def enqueue(self, queue: tf.queue.FIFOQueue, *sender: int) -> tf.Operation:
        with self.graph.as_default():
            return queue.enqueue([*sender, self._header, self._block])

    def feeds(self, message: Message) -> list[tuple]:
        header, block = encode(message)
        return [(self._header, np.array(header, object)), (self._block, block)]

    def _queue(self, name: str, types: list[tf.DType]) -> tf.queue.FIFOQueue:
        # A container of their own keeps the names apart from the script's.
        with self.graph.as_default(), self.graph.container("tfmigrate"), tf.device(self._device):
            return tf.queue.FIFOQueue(-1, types, shared_name=name)


class WorkerQueues:
    """A worker's end. A call, there and back, is one request to the hub's server."""

    def __init__(self, target: bytes, device: str, worker: int) -> None:
        self._queues = queues = _Queues(device)
        self._send = queues.enqueue(queues.inbox, worker)
        outbox = queues.outbox(worker)
        with queues.graph.as_default():
            self._answer = outbox.dequeue()
        self._session = OwnSession(target, queues.graph, [device])

    def post(self, message: Message) -> None:
        run_directly(self._session, self._queues.feeds(message), [], [self._send])

    def call(self, message: Message) -> Message:
        header, block = run_directly(self._session, self._queues.feeds(message), self._answer, [self._send])
        return decode(header, block)


class HubQueues:
    """The hub's end, in the process of the server that holds the queues."""

    def __init__(self, target: bytes, device: str, tasks: int) -> None:
        self._queues = queues = _Queues(device)
        self._sends = [queues.enqueue(queues.outbox(worker)) for worker in range(tasks)]
        with queues.graph.as_default():
            self._next = queues.inbox.dequeue()
        self._session = OwnSession(target, queues.graph, [device])

    def receive(self) -> tuple[int, Message]:
        sender, header, block = run_directly(self._session, [], self._next, [])
        return int(sender), decode(header, block)

    def send(self, workers: Sequence[int], message: Message) -> None:
        run_directly(self._session, self._queues.feeds(message), [], [self._sends[worker] for worker in workers])
