"""Pickled messages and file descriptors over a Unix socket between two of our own processes."""

import os
import pickle
import socket
import struct
from collections.abc import Iterable
from typing import Any

_HEADER = struct.Struct("Q")


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._received = bytearray()

    def fileno(self) -> int:
        return self.connection.fileno()

    def close(self) -> None:
        self.connection.close()

    def send(self, message: object) -> None:
        body = pickle.dumps(message)
        self.connection.sendall(_HEADER.pack(len(body)) + body)

    def receive(self) -> Any:
        """Waits for the next message. Raises EOFError when the other side has gone."""
        while self._missing():
            self._read()
        return self._take()

    def advance(self) -> Any:
        """Reads once from a readable channel, and returns the message if that completed one, else None."""
        self._read()
        return None if self._missing() else self._take()

    def send_descriptors(self, descriptors: Iterable[int]) -> None:
        for descriptor in descriptors:
            socket.send_fds(self.connection, [b"."], [descriptor])

    def receive_descriptor(self) -> int:
        descriptors = socket.recv_fds(self.connection, 1, 1)[1]
        if not descriptors:
            raise EOFError
        os.set_inheritable(descriptors[0], False)
        return descriptors[0]

    def _missing(self) -> int:
        length = _HEADER.unpack_from(self._received)[0] if len(self._received) >= _HEADER.size else 0
        return _HEADER.size + length - len(self._received)

    def _read(self) -> None:
        try:
            data = self.connection.recv(min(self._missing(), 1 << 20))
        except ConnectionError as error:
            raise EOFError from error
        if not data:
            raise EOFError
        self._received += data

    def _take(self) -> Any:
        frame, self._received = self._received, bytearray()
        return pickle.loads(memoryview(frame)[_HEADER.size :])
