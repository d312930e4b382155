"""A TCP connection between two tasks. It carries lines of JSON, and never anything that could run as code."""

import json
import socket
import threading
import time
from contextlib import suppress
from typing import Any

BEAT = 0.5  # seconds between signs of life
_LONGEST_LINE = 1 << 16

Message = dict[str, Any]


class Broken(Exception):
    """The other end is gone, or is no task. The text says how that showed."""


class Link:
    def __init__(self, connection: socket.socket, patience: float) -> None:
        connection.settimeout(BEAT)
        self._connection, self._patience = connection, patience
        self._unread = b""
        self._sending = threading.Lock()
        self.heard_at = self._sent_at = time.monotonic()

    def close(self) -> None:
        with self._sending:
            with suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)  # wakes the thread that reads
            self._connection.close()

    def send(self, message: Message) -> None:
        """A broken connection shows when it is read."""
        with self._sending, suppress(OSError):
            self._sent_at = time.monotonic()
            self._connection.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> Message:
        """Waits for the next message, and meanwhile exchanges empty ones as signs of life."""
        while not (message := self._next()):
            pass
        return message

    def _next(self) -> Message:
        silence = 0.0  # counted in beats, so that a job which is suspended as a whole survives
        while b"\n" not in self._unread and len(self._unread) < _LONGEST_LINE:
            if time.monotonic() - self._sent_at >= BEAT:
                self.send({})
            if not self._read() and (silence := silence + BEAT) >= self._patience:
                raise Broken(f"nothing was heard from it for {self._patience:g} s")
        line, _, self._unread = self._unread.partition(b"\n")
        with suppress(ValueError, RecursionError):
            if isinstance(message := json.loads(line), dict):
                return message
        raise Broken("something else answers on its port")

    def _read(self) -> bool:
        try:
            data = self._connection.recv(_LONGEST_LINE)
        except TimeoutError as error:
            if error.errno is None:  # else it is the kernel that has given up
                return False
            raise Broken(error.strerror) from None
        except ConnectionResetError:
            data = b""
        except OSError as error:
            raise Broken(error.strerror) from None
        if not data:
            raise Broken("it closed the connection")
        self._unread += data
        self.heard_at = time.monotonic()
        return True
