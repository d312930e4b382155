"""Carries messages between the tasks of one Linux machine, at a fraction of the cost of TensorFlow's queues."""

import select
import struct
import sys
import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress

import tensorflow as tf

from tfmigrate_compat.sync import pipes
from tfmigrate_compat.sync.messages import Encoding, Message, decode

_TRAILER = struct.Struct("I?Q")  # the worker, whether it awaits an answer, and where the header starts
_LOOPBACK = ("127.0.0.1:", "localhost:", "[::1]:")


def connects(addresses: Iterable[str]) -> bool:
    return sys.platform == "linux" and all(address.startswith(_LOOPBACK) for address in addresses)


class WorkerSocket:
    def __init__(self, hub_address: str, worker: int) -> None:
        self._worker = worker
        while not (pipe := pipes.connect(_name(hub_address))):
            time.sleep(0.02)
        self._pipe = pipe

    def post(self, message: Message, awaits_answer: bool = False) -> None:
        try:
            _write(self._pipe, self._worker, awaits_answer, Encoding(message))
        except ConnectionError as error:
            raise _hub_is_gone(error) from None

    def call(self, message: Message) -> Message:
        self.post(message, awaits_answer=True)
        try:
            return _read(self._pipe)[2]
        except ConnectionError as error:
            raise _hub_is_gone(error) from None


class HubSocket:
    """For one thread. Nothing here waits for a particular worker."""

    def __init__(self, address: str, tasks: int) -> None:
        self._listener = pipes.listen(_name(address))
        self._poll = select.poll()
        self._poll.register(self._listener, select.POLLIN)
        self._pipes: dict[int, pipes.Pipe] = {}  # by descriptor
        self._readable: deque[int] = deque()
        self._awaiting: dict[int, pipes.Pipe] = {}  # by worker
        self._unsent: list[deque[Encoding]] = [deque() for _ in range(tasks)]  # until the worker's next call

    def receive(self) -> tuple[int, Message]:
        while True:
            if not self._readable:
                self._readable.extend(descriptor for descriptor, _ in self._poll.poll())
            descriptor = self._readable.popleft()
            if descriptor == self._listener.fileno():
                connection = self._listener.accept()[0]
                self._pipes[connection.fileno()] = pipes.Pipe(connection)
                self._poll.register(connection, select.POLLIN)
                continue
            try:
                worker, awaits_answer, message = _read(self._pipes[descriptor])
            except ConnectionError:
                self._poll.unregister(descriptor)
                del self._pipes[descriptor]
                continue
            if awaits_answer:
                self._awaiting[worker] = self._pipes[descriptor]
                self._deliver(worker)
            return worker, message

    def send(self, workers: Sequence[int], message: Message) -> None:
        encoding = Encoding(message)
        for worker in workers:
            self._unsent[worker].append(encoding)
            self._deliver(worker)

    def _deliver(self, worker: int) -> None:
        if self._unsent[worker] and worker in self._awaiting:
            with suppress(ConnectionError):
                _write(self._awaiting[worker], worker, False, self._unsent[worker].popleft())
            del self._awaiting[worker]


def _hub_is_gone(error: OSError) -> Exception:
    return tf.errors.UnavailableError(None, None, f"the task that applies the updates is gone: {error}")


def _name(address: str) -> str:
    return f"tfmigrate {address}"


def _write(pipe: pipes.Pipe, worker: int, awaits_answer: bool, encoding: Encoding) -> None:
    """The arrays come first, where they are aligned."""
    rest = encoding.header + _TRAILER.pack(worker, awaits_answer, encoding.size)
    with pipe.sending(encoding.size + len(rest)) as block:
        encoding.fill(block)
        block.data[encoding.size :] = rest


def _read(pipe: pipes.Pipe) -> tuple[int, bool, Message]:
    block = pipe.receive()
    worker, awaits_answer, start = _TRAILER.unpack(block.data[-_TRAILER.size :])
    return worker, awaits_answer, decode(block.data[start : -_TRAILER.size].tobytes(), block)
