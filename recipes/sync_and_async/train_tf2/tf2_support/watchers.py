"""A worker that keeps reading a shared counter and does not train is waiting for the others, who must go on."""

import threading
import time
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import tensorflow as tf

from . import polling, stand_ins
from . import threads

watching: set[int] = set()
_habits: dict[int, Any] = defaultdict(lambda: polling.Polling())


def note_reads(variable: tf.Variable) -> None:
    read = variable.numpy

    def numpy() -> Any:
        note_look(variable.name)
        return read()

    variable.numpy = numpy


def only_look(values: Any) -> bool:
    """Whether these tensors of a step without inputs come from variables alone, one of them a counter or a flag."""
    stateful = [op for op in stand_ins.operations_behind(values) if op.op_def.is_stateful]
    return all(op.type == "ReadVariableOp" for op in stateful) and any(op.outputs[0].shape == [] for op in stateful)


def note_look(what: Hashable) -> None:
    for worker in _workers_of_this_thread():
        if _habits[worker].note_look(what, time.monotonic()):
            with threads.changed:
                watching.add(worker)
                threads.changed.notify_all()


def note_other_work() -> None:
    for worker in _workers_of_this_thread():
        _habits[worker].note_other_work()


def note_step(worker: int) -> None:
    threads.running[worker] = threading.current_thread()  # the script may train in a thread of its own
    _habits[worker].note_step()
    with threads.changed:
        watching.discard(worker)


def _workers_of_this_thread() -> list[int]:
    return [worker for worker in threads.workers if threads.running.get(worker) is threading.current_thread()]
