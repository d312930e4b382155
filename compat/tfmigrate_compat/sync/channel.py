"""Carries messages through queues on the hub's TensorFlow server, so that a task needs no port but TensorFlow's."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.client.session import BaseSession

from tfmigrate_compat.sync.messages import Message, decode, encode

tf1 = tf.compat.v1


class OwnSession(BaseSession):
    """A session of the runtime's own. Its methods are bound at import, so no patch and no probe sees it."""

    _open = BaseSession.__init__
    close = BaseSession.close

    def __init__(self, target: bytes, graph: tf.Graph, devices: Iterable[str]) -> None:
        config = tf1.ConfigProto(device_filters=devices, allow_soft_placement=True)
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        self._open(target, graph, config)
        self._extend_graph()


def run_directly(session: BaseSession, feeds: Iterable[tuple], fetches: Sequence, targets: Sequence) -> list[Any]:
    """Session.run without its checks, which cost more than these small runs do. Feeds must be exact arrays."""
    return session._call_tf_sessionrun(
        None,
        {tensor._as_tf_output(): value for tensor, value in feeds},
        [tensor._as_tf_output() for tensor in fetches],
        [op._c_op for op in targets],
        None,
    )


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
        # In a container of their own, the queues outlive a script's Session.reset.
        with self.graph.as_default(), self.graph.container("tfmigrate"), tf.device(self._device):
            return tf.queue.FIFOQueue(-1, types, shared_name=name)


class WorkerChannel:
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


class HubChannel:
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
