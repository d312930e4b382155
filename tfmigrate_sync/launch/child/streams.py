"""A task's standard streams."""

import fcntl
import io
import os
import select
import sys
import tempfile
from contextlib import suppress
from typing import Any


def buffer_like_a_terminal() -> None:
    """Changes the stream objects in place, because loggers keep hold of them."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True, write_through=False)


def flush() -> None:
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        with suppress(Exception):  # a script may have closed or replaced it
            stream.flush()  # type: ignore[union-attr]


def redirect_output(descriptor: int) -> None:
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.close(descriptor)


class SharedInput(io.RawIOBase):
    """Standard input, which every task reads from its start, so a question that all of them ask is answered once.

    Nothing is read until a task asks. Whichever asks first copies it into a file for the others.
    """

    def __init__(self, source: int) -> None:
        self._source = source
        self._copy = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._position = 0

    def install(self, owner: bool) -> None:
        """The owner's subprocesses read the real input. Those of other tasks find it empty."""
        with open(os.devnull) as nothing:
            os.dup2(self._source if owner else nothing.fileno(), 0)
        sys.stdin = io.TextIOWrapper(io.BufferedReader(self), sys.stdin.encoding, sys.stdin.errors)

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def isatty(self) -> bool:
        return os.isatty(self._source)

    def readinto(self, buffer: Any) -> int:
        while (data := self._next(len(buffer))) is None:
            select.select([self._source], [], [], 0.05)  # another task may take what comes
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _next(self, size: int) -> bytes | None:
        fcntl.lockf(self._copy, fcntl.LOCK_EX)
        try:
            if data := os.pread(self._copy.fileno(), size, self._position):
                return data
            if not select.select([self._source], [], [], 0)[0]:
                return None
            self._copy.write(data := os.read(self._source, size))
            return data
        finally:
            fcntl.lockf(self._copy, fcntl.LOCK_UN)
