"""What the observers of the two programs have in common."""

import threading
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from tensorflow.core.framework import summary_pb2

from tfmigrate_sync.errors import Location
from tfmigrate_sync.verify.messages import Call, Cut, Ended, Value
from tfmigrate_sync.verify.probes.source import Source, WindowClosed

MAX_EVALUATIONS = 500  # kept between two updates
SAMPLE = 4096  # numbers kept of one result


class Observer:
    """Follows one worker, and talks to the referee."""

    def __init__(
        self, referee: Connection, worker: int, steps: int, source: Source, end_task: Callable[[], None]
    ) -> None:
        self.worker, self.source = worker, source
        self.updates = 0
        self.calls: list[Call] = []  # since the last update
        self._referee, self._steps, self._end_task = referee, steps, end_task
        self._turn = threading.Lock()
        self._cut = False

    def install(self) -> None:
        raise NotImplementedError

    def end(self) -> None:
        self.tell(Ended(tuple(self.calls)))

    def tell(self, message: object) -> Any:
        """Returns the referee's answer, or None once it has hung up."""
        try:
            with self._turn:
                self._referee.send(message)
                return self._referee.recv()
        except (OSError, EOFError):
            return None

    def stop_if_window_is_closed(self, thread: int | None = None) -> None:
        """Leaves the training loops, so that the code after them is seen. Failing that, ends the task."""
        if self.updates < self._steps:
            return
        if not self._cut:
            self._cut = True
            self.tell(Cut())
            if self.source.leave_loops(thread):
                raise WindowClosed
        self._end_task()
        threading.Event().wait()

    def record(self, training: bool, inputs: Iterable[Value], results: Iterable[Value]) -> None:
        if not training and len(self.calls) >= MAX_EVALUATIONS:
            return
        inputs, results = tuple(inputs), tuple(results)
        rows = max((value.shape[0] for value in inputs if value.shape), default=0)
        frame = next(self.source.users_frames(), None)
        line = str(Location(Path(frame.f_code.co_filename), frame.f_lineno)) if frame else ""
        if training or results:
            self.calls.append(Call(training, inputs if training else (), results, rows, line))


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
