"""Turns a task's stream of bytes into lines."""

import codecs
import re

LONGEST_LINE = 1 << 20  # characters; a longer one is passed on in pieces
_CURSOR_MOVES = re.compile(r"\x08+|\x1b\[[0-9;?]*[A-Za-ln-z]")  # they would erase the prefix; colours end in "m"


class LineBuffer:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._pending = ""

    @property
    def unfinished(self) -> str:
        """What a terminal would show of the line that has no end yet."""
        return _visible(self._pending)

    def feed(self, data: bytes) -> list[str]:
        """Returns the lines that `data` completes."""
        *lines, rest = (self._pending + self._decoder.decode(data)).split("\n")
        # A progress bar redraws itself after each carriage return. Only its last state is worth keeping.
        self._pending = _last_drawing(rest) + "\r" * rest.endswith("\r")
        if len(self._pending) > LONGEST_LINE:
            lines.append(self._pending)
            self._pending = ""
        return [_visible(line) for line in lines]

    def finish(self) -> list[str]:
        """Returns the last line, if it lacked its end."""
        rest, self._pending = _visible(self._pending + self._decoder.decode(b"", final=True)), ""
        return [rest] if rest else []


def _last_drawing(text: str) -> str:
    return text.rstrip("\r").rpartition("\r")[2]


def _visible(text: str) -> str:
    return _CURSOR_MOVES.sub("", _last_drawing(text))
