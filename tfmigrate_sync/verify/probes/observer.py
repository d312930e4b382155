"""What the observers of the two programs have in common."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from google.protobuf.message import DecodeError
from tensorflow.core.framework import summary_pb2

from tfmigrate_compat.task import Task
from tfmigrate_sync.errors import Location
from tfmigrate_sync.verify import wire
from tfmigrate_sync.verify.messages import Call, Cut, Ended, Offer, Snapshot, State, Terms, Value
from tfmigrate_sync.verify.probes import memory
from tfmigrate_sync.verify.probes.shuffles import Shuffles
from tfmigrate_sync.verify.probes.source import Source, WindowClosed

MAX_EVALUATIONS = 500  # kept between two updates
MAX_LINES = 50  # kept of what is printed after one call
SAMPLE = 4096  # numbers kept of one result


@dataclass(eq=False)
class Worker:
    number: int
    updates: int = 0  # those that it gave a gradient for
    calls: list[Call] = field(default_factory=list)  # since the last of them
    is_cut: bool = False


class Observer:
    """Follows one task, and talks to the referee."""

    def __init__(
        self, referee: Connection, task: Task, worker: int, terms: Terms, source: Source, end_task: Callable[[], None]
    ) -> None:
        self.task, self.terms, self.source = task, terms, source
        self._workers = [Worker(worker)]
        self._referee, self._end_task = referee, end_task
        self.shuffles = Shuffles(lambda: str(self._users_line() or ""))
        self._speaking = threading.Lock()
        self._trainer = threading.main_thread()

    @property
    def worker(self) -> Worker:
        """The one whose code this thread runs."""
        return self._workers[0]

    def install(self) -> None:
        raise NotImplementedError

    def end(self) -> None:
        self.tell(Ended({worker.number: tuple(worker.calls) for worker in self._workers}, self.shuffles.summary()))

    def tell(self, message: object) -> Any:
        """Returns the referee's answer, or None once it has hung up. A state in the message is used up."""
        state = message.state if isinstance(message, Offer | Snapshot) else State({}, {})
        size = state.nbytes
        try:
            with self._speaking:
                memory.release_gaps(size)
                wire.send(self._referee, message)
                state.values.clear()  # the other program may compute before the answer comes
                memory.release_gaps(size)
                return wire.receive(self._referee)
        except (OSError, EOFError):
            return None

    def close_window(self, thread: int | None = None) -> NoReturn:
        """Leaves the training loops, so that the code after them is seen. Failing that, ends the task."""
        worker = self.worker
        # The loops of a script on an old release cannot be left, so there would be nothing to compare with.
        goes_on = not (worker.is_cut or self.terms.old_release) and self.source.leave_loops(thread)
        worker.is_cut = True
        self._tell_cut(ends_task=not goes_on)
        if goes_on:
            raise WindowClosed
        self._end_task()
        while True:
            threading.Event().wait()

    def is_feeder(self, is_training: bool) -> bool:
        """Whether the thread that makes a call runs beside the training loop, at moments of its own."""
        if is_training:
            self._trainer = threading.current_thread()
        return threading.current_thread() not in (threading.main_thread(), self._trainer)

    def record(
        self, training: bool, inputs: Iterable[Value], results: Iterable[Value], at: Location | None = None
    ) -> None:
        calls = self.worker.calls
        if not training and len(calls) >= MAX_EVALUATIONS:
            return
        inputs, results = tuple(inputs), tuple(results)
        rows = max((value.shape[0] for value in inputs if value.shape), default=0)
        if training or results:
            calls.append(Call(training, inputs if training else (), results, rows, str(self._users_line() or at or "")))

    def note_printed(self, line: str) -> None:
        if not self.is_feeder(False):
            calls = self.worker.calls
            last = calls[-1] if calls else Call(False)
            calls[-1:] = [replace(last, printed=(*last.printed[-MAX_LINES:], line))]

    def _users_line(self) -> Location | None:
        frame = next(self.source.users_frames(), None)
        return Location(Path(frame.f_code.co_filename), frame.f_lineno) if frame else None

    def _tell_cut(self, ends_task: bool) -> None:
        self.tell(Cut(self.worker.number, ends_task))


def is_numeric(array: np.ndarray) -> bool:
    return array.dtype.kind in "biuf"


def input_values(name: str, array: np.ndarray) -> Iterator[Value]:
    if is_numeric(array) and array.size:
        yield Value(name, array.squeeze().shape, array.flatten())


def result_values(name: str, result: object, binding: bool = True) -> Iterator[Value]:
    if isinstance(result, bytes):
        try:
            summary = summary_pb2.Summary.FromString(result)
        except DecodeError:
            return
        for entry in summary.value:
            if entry.HasField("simple_value"):
                yield Value(f"summary {entry.tag}", (), np.array([entry.simple_value]), binding)
    elif isinstance(result, np.ndarray | np.generic) and is_numeric(array := np.asarray(result)) and array.size:
        kept = np.linspace(0, array.size - 1, min(array.size, SAMPLE)).astype(int)
        yield Value(name, array.squeeze().shape, array.flat[kept], binding)
