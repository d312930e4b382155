"""Runs the script once for each worker of the original, in a thread that has what its process had.

That is its own globals, its own copies of the project's modules, its own flags and its own random state.
"""

import builtins
import os
import random
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from . import modules

HEAD_START = 5  # seconds to wait for workers that are not needed, so that a short job is not over before they begin

workers: list[int] = []
running: dict[int, threading.Thread] = {}  # by worker
finished: set[int] = set()
changed = threading.Condition()  # guards what the workers tell each other
_visits: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))


class _Own(threading.local):
    """Threads that the script starts for itself have the chief's."""

    index = 0
    numpy = np.random.mtrand._rand
    python = random.random.__self__  # type: ignore[attr-defined]


_own = _Own()


def index() -> int:
    return _own.index


def reach(point: str, worker: int) -> None:
    with changed:
        _visits[point][worker] += 1
        changed.notify_all()


def visits(point: str, worker: int) -> int:
    return _visits[point][worker]


def wait_for(
    others: Iterable[int], *points: str, times: int = 1, excused: Container[int] = (), timeout: float | None = None
) -> None:
    """Until each of the others has finished, is excused, or has come so many times to one of these points."""

    def is_there(other: int) -> bool:
        return other in finished or other in excused or any(visits(point, other) >= times for point in points)

    with changed:
        changed.wait_for(lambda: all(map(is_there, others)), timeout)


def run_script(script: FrameType, count: int, explain: Callable[[BaseException], str]) -> NoReturn:
    """Starts the script again as each of `count` workers, the chief in this thread, and exits when all have ended."""
    workers[:] = range(count)
    _separate_random_state()
    _print_whole_lines()

    def run(worker: int) -> None:
        namespace = script.f_globals
        running[worker] = threading.current_thread()
        if worker:
            _own.index = worker
            copies = modules.Copies(Path(namespace["__file__"]).resolve())
            given = {name: value for name, value in namespace.items() if name.startswith("_")}
            namespace = vars(copies.main)
            namespace.update(given | copies.globals)
        try:
            exec(script.f_code, namespace)
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code:
                _fail(worker, error, explain(error))
        with changed:
            finished.add(worker)
            changed.notify_all()

    for worker in workers[1:]:
        threading.Thread(target=run, args=[worker], name=f"worker {worker}", daemon=True).start()
    run(0)
    wait_for(workers)
    sys.exit()


def _fail(worker: int, error: BaseException, explanation: str) -> NoReturn:
    """The other workers may be waiting inside TensorFlow, where nothing interrupts them."""
    if worker == 0 and not explanation:
        raise error
    is_exit = isinstance(error, SystemExit)
    with changed:  # the first failure is the cause, and the only one to be told
        if not is_exit:
            traceback.print_exception(error)
        print(explanation or f"Worker {worker} {'exited with' if is_exit else 'failed:'} {error}", file=sys.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)


def _separate_random_state() -> None:
    """The functions of `np.random` and `random` are methods of one generator. Now each worker's thread has its own."""

    def generator(kind: str) -> Any:
        if kind not in vars(_own) and threading.current_thread().name.startswith("worker "):
            _own.numpy, _own.python = np.random.RandomState(), random.Random()
        return getattr(_own, kind)

    def redirected(kind: str, name: str) -> Callable[..., Any]:
        return lambda *args, **kwargs: getattr(generator(kind), name)(*args, **kwargs)

    class Current(np.random.RandomState):
        def __getattribute__(self, name: str) -> Any:
            return getattr(generator("numpy"), name)

    for kind, module in ("numpy", np.random), ("python", random):
        for name in [name for name in module.__all__ if hasattr(getattr(_own, kind), name)]:
            setattr(module, name, redirected(kind, name))
    np.random.mtrand._rand = Current()  # scikit-learn and SciPy take it from here


def _print_whole_lines() -> None:
    plain_print, lock = builtins.print, threading.RLock()

    def print_in_turn(*args: Any, **kwargs: Any) -> None:
        with lock:
            plain_print(*args, **kwargs)

    builtins.print = print_in_turn
