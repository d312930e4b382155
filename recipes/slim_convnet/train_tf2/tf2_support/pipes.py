"""Passes blocks of bytes between two processes of one Linux machine, through shared memory.

A socket carries only a short notice for each block, so a block arrives whole or not at all. The socket's name is
abstract: it is no file and no port, and only processes that could reach this machine's loopback can reach it.
"""

import mmap
import os
import socket
import weakref
from array import array
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_MOST_FREED = 64  # regions that one notice hands back


def listen(name: str) -> socket.socket:
    listener = _new_socket()
    listener.bind(f"\0{name}")
    listener.listen()
    return listener


def connect(name: str) -> "Pipe | None":
    """None if nobody on this machine listens under that name."""
    connection = _new_socket()
    pipe = Pipe(connection)
    return None if connection.connect_ex(f"\0{name}") else pipe


def _new_socket() -> socket.socket:
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.setblocking(True)  # whatever default the script has set
    return connection


class Pipe:
    """One end. A region of memory is used again only after the receiver has dropped every view of its block."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(True)
        self.connection = connection
        self._ours: dict[int, mmap.mmap] = {}
        self._theirs: dict[int, mmap.mmap] = {}
        self._free: list[int] = []  # of ours
        self._dropped: list[int] = []  # of theirs, and they have not been told

    def __del__(self) -> None:
        self.connection.close()

    @contextmanager
    def sending(self, size: int) -> Iterator[np.ndarray]:
        """Yields a block of bytes to fill, and then sends it."""
        number = self._free.pop() if self._free else len(self._ours)
        descriptors = []
        try:
            if number not in self._ours or len(self._ours[number]) < size:
                descriptors.append(os.memfd_create("block"))
                os.ftruncate(descriptors[0], 2 * size + 1)  # room to grow, which costs nothing until it is touched
                self._ours[number] = mmap.mmap(descriptors[0], 0)
            yield np.ndarray(size, np.uint8, self._ours[number])
            freed = [self._dropped.pop() for _ in self._dropped[:_MOST_FREED]]
            notice = array("q", [number, size, *freed]).tobytes()
            socket.send_fds(self.connection, [notice], descriptors) if descriptors else self.connection.send(notice)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def receive(self) -> np.ndarray:
        notice, descriptors, _, _ = socket.recv_fds(self.connection, 8 * (2 + _MOST_FREED), 1)
        if not notice:
            raise ConnectionResetError("the other process has gone")
        number, size, *freed = array("q", notice)
        for descriptor in descriptors:
            self._theirs[number] = mmap.mmap(descriptor, 0)
            os.close(descriptor)
        self._free += freed
        block = np.ndarray(size, np.uint8, self._theirs[number])
        weakref.finalize(block, self._dropped.append, number).atexit = False
        return block
