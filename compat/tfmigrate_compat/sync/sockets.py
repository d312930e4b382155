"""Carries messages between the tasks of one Linux machine, at a third of the cost of TensorFlow's queues.

The socket's name is abstract: it is no file, and only processes that could reach the servers' ports can reach it.
"""

import socket
import struct
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import SimpleQueue

import numpy as np
import tensorflow as tf

from tfmigrate_compat.sync.messages import Message, aligned_block, decode, encode

_FRAME = struct.Struct("I?IQ")  # the worker, whether it awaits an answer, and the sizes of the header and the block
_LOOPBACK = ("127.0.0.1:", "localhost:", "[::1]:")


def connects(addresses: Iterable[str]) -> bool:
    return sys.platform == "linux" and all(address.startswith(_LOOPBACK) for address in addresses)


class WorkerSocket:
    def __init__(self, hub_address: str, worker: int) -> None:
        self._worker = worker
        self._socket = _new_socket()
        while self._socket.connect_ex(_name(hub_address)):
            time.sleep(0.02)

    def __del__(self) -> None:
        self._socket.close()

    def post(self, message: Message, awaits_answer: bool = False) -> None:
        with _hub_may_be_gone():
            _write(self._socket, self._worker, awaits_answer, *encode(message))

    def call(self, message: Message) -> Message:
        self.post(message, awaits_answer=True)
        with _hub_may_be_gone():
            return _read(self._socket)[2]


class HubSocket:
    """Each connection has a thread, so that a worker that stops half way through a message holds nobody up."""

    def __init__(self, address: str, tasks: int) -> None:
        self._inbox: SimpleQueue[tuple[int, Message]] = SimpleQueue()
        self._outboxes: list[SimpleQueue[tuple[bytes, np.ndarray]]] = [SimpleQueue() for _ in range(tasks)]
        self._listener = _new_socket()
        self._listener.bind(_name(address))
        self._listener.listen()
        threading.Thread(target=self._accept, name="tfmigrate listener", daemon=True).start()

    def receive(self) -> tuple[int, Message]:
        return self._inbox.get()

    def send(self, workers: Sequence[int], message: Message) -> None:
        encoded = encode(message)
        for worker in workers:
            self._outboxes[worker].put(encoded)

    def _accept(self) -> None:
        while True:
            connection = _prepared(self._listener.accept()[0])
            threading.Thread(target=self._attend, args=[connection], name="tfmigrate attendant", daemon=True).start()

    def _attend(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            while True:
                worker, awaits_answer, message = _read(connection)
                self._inbox.put((worker, message))
                if awaits_answer:
                    _write(connection, worker, False, *self._outboxes[worker].get())


@contextmanager
def _hub_may_be_gone() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise tf.errors.UnavailableError(None, None, f"the task that applies the updates is gone: {error}") from None


def _name(address: str) -> str:
    return f"\0tfmigrate {address}"


def _new_socket() -> socket.socket:
    return _prepared(socket.socket(socket.AF_UNIX))


def _prepared(connection: socket.socket) -> socket.socket:
    connection.settimeout(None)  # whatever default the script has set
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 22)  # fewer switches between processes
    return connection


def _write(connection: socket.socket, worker: int, awaits_answer: bool, header: bytes, block: np.ndarray) -> None:
    connection.sendall(_FRAME.pack(worker, awaits_answer, len(header), block.size) + header)
    if block.size:
        connection.sendall(block.data)


def _read(connection: socket.socket) -> tuple[int, bool, Message]:
    worker, awaits_answer, header_size, block_size = _FRAME.unpack(_fill(connection, bytearray(_FRAME.size)))
    header = _fill(connection, bytearray(header_size))
    block = aligned_block(block_size)
    _fill(connection, block.data)
    return worker, awaits_answer, decode(bytes(header), block)


def _fill(connection: socket.socket, buffer: bytearray | memoryview) -> bytearray | memoryview:
    rest = memoryview(buffer)
    while rest.nbytes:
        received = connection.recv_into(rest, flags=socket.MSG_WAITALL)
        if not received:
            raise ConnectionResetError("the connection was closed")
        rest = rest[received:]
    return buffer
