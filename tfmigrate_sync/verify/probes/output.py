"""Passes on each line that Python code prints or logs."""

import sys
import threading
from collections.abc import Callable
from typing import Any

LONGEST = 500  # characters kept of a line


def watch(notice: Callable[[str], None]) -> None:
    """Changes the stream objects in place, because loggers keep hold of them."""
    for stream in sys.stdout, sys.stderr:
        _watch(stream, notice)


def _watch(stream: Any, notice: Callable[[str], None]) -> None:
    write, begun = stream.write, threading.local()

    def write_and_notice(text: str) -> int:
        written = write(text)
        *lines, rest = (getattr(begun, "line", "") + text).split("\n")
        begun.line = _visible(rest)
        for line in lines:
            notice(_visible(line))
        return written

    stream.write = write_and_notice


def _visible(line: str) -> str:
    """A progress bar writes over itself."""
    return line.rstrip("\r").rpartition("\r")[2][:LONGEST] + "\r" * line.endswith("\r")
