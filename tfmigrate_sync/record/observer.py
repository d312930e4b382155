"""What instrumented code calls: it keeps a sample of each expression's values, and cuts training loops short."""

import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from io import IOBase
from types import BuiltinMethodType, CodeType, FrameType
from typing import Any, TypeVar

import numpy as np

from tfmigrate_sync.record.facts import Plain, Span, Stack

T = TypeVar("T")

SAMPLES = 200  # for each expression; a helper that builds layers is called this often at most
DATA_COST = 50  # so that only a few batches are held for each expression
TURNS = 3

_SCALARS = (str, bytes, int, float, type(None), np.generic)


def _sample(value: object) -> object:
    """What is kept of a value. Data is large, and a file that is held stays open and unwritten."""
    if isinstance(value, np.ndarray):
        return np.empty(0, value.dtype)
    owner = value.__self__ if isinstance(value, BuiltinMethodType) else value
    return Plain(tuple(base.__name__ for base in type(value).__mro__[:-1])) if isinstance(owner, IOBase) else value


def _may_train() -> bool:
    """The loop of another thread fills a queue, and training would wait for it if it were cut."""
    return threading.current_thread() is threading.main_thread()


class Observer:
    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.paths: set[str] = set()
        self.seen: dict[int, list[Any]] = defaultdict(list)
        self.runs = 0  # session calls, from the first update on
        self.is_out_of_data = False  # the next session call is to say so
        self._spent: dict[int, int] = defaultdict(int)
        self._whiles: dict[int, tuple[FrameType | None, int, int]] = {}
        self._positions: dict[CodeType, list[Any]] = {}

    def see(self, number: int, value: T) -> T:
        if self._spent[number] < SAMPLES:
            is_array = isinstance(value, np.ndarray)
            self._spent[number] += DATA_COST if is_array or self.runs or isinstance(value, _SCALARS) else 1
            self.seen[number].append(_sample(value))
        return value

    def turns(self, number: int, items: Iterable[T]) -> Iterator[T]:
        busy = 0
        for item in items:
            before = self.runs
            yield item
            busy += self.runs > before and _may_train()
            if busy >= TURNS:
                return

    def goes_on(self, number: int, until_data_ends: bool) -> bool:
        """A loop that waits for its data to run out is first told that it has, so that its handler is seen."""
        frame = sys._getframe(1)
        was_in, before, busy = self._whiles.get(number, (None, 0, 0))
        # Another call of the loop's function starts the count again.
        before, busy = (before, busy) if was_in is frame else (self.runs, 0)
        if not _may_train():
            return True
        busy += self.runs > before
        self.is_out_of_data = until_data_ends and busy == TURNS and self.runs > before
        if busy >= TURNS and not self.is_out_of_data:
            del self._whiles[number]
            return False
        self._whiles[number] = frame, self.runs, busy
        return True

    def stack(self) -> Stack:
        spans = []
        frame: FrameType | None = sys._getframe()
        while frame:
            code = frame.f_code
            if code.co_filename in self.paths:
                if code not in self._positions:
                    self._positions[code] = list(code.co_positions())
                line, end_line, column, end_column = self._positions[code][frame.f_lasti // 2]
                spans.append(Span(code.co_filename, line or 0, column or 0, end_line or 0, end_column or 0))
            frame = frame.f_back
        return tuple(reversed(spans))
