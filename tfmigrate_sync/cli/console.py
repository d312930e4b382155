"""Prints what the tasks of a job say, each behind its name."""

import os
import re
import sys
import time

from tfmigrate_sync.launch.outcome import Failure
from tfmigrate_sync.launch.stalls import Stall

NEW_LINE_EVERY = 5.0  # seconds between the states of a progress bar, where it cannot be redrawn in place
_COLOURS = (36, 33, 32, 35, 34)
_STYLE = re.compile(r"\x1b\[[0-9;]*m")
_RESET, _ERASE_LINE = "\x1b[0m", "\r\x1b[K"


class Console:
    def __init__(self) -> None:
        self._terminal = sys.stdout.isatty()
        self._coloured = self._terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._colours: dict[str, int] = {}
        self._open_task = self._open_text = ""  # the unfinished line that the cursor is on
        self._drawn: dict[str, float] = {}

    def line(self, task: str, text: str) -> None:
        self._drawn.pop(task, None)
        self._draw(task, self._styled(text), "\n")
        self._open_task = ""

    def unfinished(self, task: str, text: str) -> None:
        text, now = self._styled(text), time.monotonic()
        recently = task in self._drawn and now - self._drawn[task] < NEW_LINE_EVERY
        if (self._terminal and task == self._open_task) or self._continues(task, text) or not recently:
            self._draw(task, text, "")
            self._open_task, self._open_text, self._drawn[task] = task, text, now

    def stall(self, stall: Stall) -> None:
        self.say(f"no task has printed or computed anything for {stall.seconds:.0f} s; still running", str(stall))

    def failure(self, failure: Failure) -> None:
        place = f" at {failure.location}" if failure.location else ""
        self.finish_line()
        if failure.details:
            print(failure.details, file=sys.stderr)
        self.say(f"{failure.task} failed{place}: {failure.summary}")

    def say(self, message: str, details: str = "") -> None:
        """For tfmigrate's own words, which go to standard error."""
        self.finish_line()
        print(f"tfmigrate: {message}", *(f"  {line}" for line in details.splitlines()), sep="\n", file=sys.stderr)

    def finish_line(self) -> None:
        if self._open_task:
            self._open_task = ""
            print(flush=True)

    def _continues(self, task: str, text: str) -> bool:
        return task == self._open_task and text.startswith(self._open_text)

    def _draw(self, task: str, text: str, end: str) -> None:
        if self._terminal:
            start = _ERASE_LINE if task == self._open_task else "\n" if self._open_task else ""
            shown = start + self._prefix(task) + text + (_RESET if "\x1b" in text else "")
        elif self._continues(task, text):
            shown = text[len(self._open_text) :]
        else:
            shown = ("\n" if self._open_task else "") + self._prefix(task) + text
        sys.stdout.write(shown + end)
        sys.stdout.flush()

    def _prefix(self, task: str) -> str:
        colour = self._colours.setdefault(task, _COLOURS[len(self._colours) % len(_COLOURS)])
        return f"\x1b[{colour}m{task} |{_RESET} " if self._coloured else f"{task} | "

    def _styled(self, text: str) -> str:
        return text if self._coloured else _STYLE.sub("", text)
