"""Which of a coordinator's threads runs which worker's loop."""

import re
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from types import FrameType
from typing import Any, Literal

DEFAULT_NAME = re.compile(r"Thread-\d+( \(.*\))?")
JOINS = frozenset({"join", "_wait_for_tstate_lock", "_shutdown"})  # in `threading`

Activity = Literal["stepping", "working", "waiting", "done"]


class _Role(threading.local):
    number = 0
    is_watched = False  # a thread that only helps a worker, as by reading ahead, has its number and no more


class Crew:
    """The main thread is worker 0. A thread that it starts is the worker whose number ends its name.

    Threads without such a name, and the tasks of a pool, count in the order of their start.
    `on_start` is called in a worker's thread before any of its code.
    """

    def __init__(self, workers: int, is_users: Callable[[FrameType], bool], on_start: Callable[[], None]) -> None:
        self.role = _Role()
        self.role.is_watched = True
        self._workers, self._is_users, self._on_start = workers, is_users, on_start
        self._threads: dict[int, int | None] = {0: threading.get_ident()}  # by worker; None once it has ended
        self._started: set[int] = {0}
        self._unnamed: int | None = 0  # None once names have been seen to number the workers
        self._submitted: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    @property
    def is_one_thread(self) -> bool:
        """Whether the main thread schedules every worker's steps."""
        return self._threads.keys() == {0} and threading.current_thread() is threading.main_thread()

    def install(self) -> None:
        start, submit = threading.Thread.start, ThreadPoolExecutor.submit

        @wraps(start)
        def start_in_role(thread: threading.Thread) -> None:
            number = self._number_for(thread.name) if self._may_start_workers(sys._getframe(1)) else None
            # A strategy runs an eager step in threads of its own.
            is_replica = self.role.is_watched and type(thread).__name__ == "_MirroredReplicaThread"
            thread.run = self._in_role(thread.run, number, is_replica)  # type: ignore[method-assign]
            start(thread)

        def submit_in_role(pool: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
            # Whichever of the pool's threads is first takes the task, so their names may not follow the tasks.
            frame: Any = sys._getframe(1)
            while frame.f_globals["__name__"].startswith("concurrent."):
                frame = frame.f_back
            if self._may_start_workers(frame):
                count = self._submitted[pool] = self._submitted.get(pool, 0) + 1
                function = self._in_role(function, (count - 1) % self._workers, is_watched=True)
            return submit(pool, function, *arguments, **keywords)

        threading.Thread.start = start_in_role  # type: ignore[assignment,method-assign]
        ThreadPoolExecutor.submit = submit_in_role  # type: ignore[method-assign]

    def claim(self) -> None:
        """This thread is the one that trains as its worker."""
        self._threads[self.role.number] = threading.get_ident()

    def activity(self, worker: int) -> Activity:
        if worker not in self._threads:
            return "waiting"
        frame = sys._current_frames().get(self._threads[worker] or 0)
        if frame is None:
            return "done"
        if frame.f_code.co_filename != threading.__file__:
            return "working"
        return "done" if frame.f_code.co_name in JOINS else "waiting"

    def _may_start_workers(self, caller: FrameType) -> bool:
        return threading.current_thread() is threading.main_thread() and self._is_users(caller)

    def _number_for(self, name: str) -> int | None:
        if not DEFAULT_NAME.fullmatch(name) and (digits := re.search(r"\d+$", name)):
            self._unnamed, number = None, int(digits[0])
        elif self._unnamed is not None:
            self._unnamed, number = self._unnamed + 1, self._unnamed
        else:
            return None
        return number if number < self._workers else None

    def _in_role(self, function: Callable[..., Any], number: int | None, is_watched: bool) -> Callable[..., Any]:
        """Without a number, the function helps the worker that starts it."""
        starter = self.role.number
        if number is not None:
            self._threads[number] = threading.get_ident() if number == 0 else self._threads.get(number)

        def run(*arguments: Any, **keywords: Any) -> Any:
            self.role.number = starter if number is None else number
            self.role.is_watched = is_watched or number is not None
            if number is None:
                return function(*arguments, **keywords)
            self.claim()
            if number not in self._started:
                self._started.add(number)
                self._on_start()
            try:
                return function(*arguments, **keywords)
            finally:
                if self._threads[number] == threading.get_ident():
                    self._threads[number] = None

        return run
