"""A worker's side of the conversation with the hub."""

import functools
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.errors_impl import exception_type_from_error_code

from tfmigrate_compat.sync.messages import Arrays, Link, Message

REPORT_INTERVAL = 0.25  # seconds between a blocked worker's reports
_SET_UP_PATIENCE = 30  # seconds; a worker ahead of this one may be waiting for this very write


class Member:
    def __init__(self, connect: Callable[[], Link]) -> None:
        self._connect = connect
        self.lock = threading.RLock()  # answers carry no sender, so one thread calls at a time
        self.has_trained = False
        self.out_of_steps = False
        self._joined = self._booked = self._reported = self._set_up = False
        self._mirror: dict[str, Sequence[Any]] = {}  # variables' values by update, as the hub last gave them

    @functools.cached_property
    def _link(self) -> Link:
        return self._connect()

    def post(self, kind: str, facts: Mapping[str, Any] | None = None, arrays: Arrays | None = None) -> None:
        with self.lock:
            self._link.post(Message(kind, facts or {}, arrays or {}))

    def call(self, kind: str, facts: Mapping[str, Any] | None = None, arrays: Arrays | None = None) -> Message:
        with self.lock:
            answer = self._link.call(Message(kind, facts or {}, arrays or {}))
            if answer.kind == "failure":
                self.forget_values()
                raise exception_type_from_error_code(answer.facts["code"])(None, None, answer.facts["text"])
            if answer.kind == "values":
                self._mirror = dict(answer.arrays)
            self.out_of_steps |= answer.facts.get("stop", False)
            return answer

    def join(self, replicas: int) -> None:
        """Waits until this worker may compute a gradient."""
        if not self._joined:
            self.forget_values()
            self.call("join", {"replicas": replicas})
            self._joined = self.has_trained = self._set_up = True
            self._reported = False

    def values(self, updates: Sequence[str]) -> Mapping[str, Sequence[Any]]:
        with self.lock:
            if any(update not in self._mirror for update in updates):
                self.call("read", {"wanted": updates})
            return self._mirror

    def forget_values(self) -> None:
        self._mirror = {}

    def may_step(self) -> bool:
        """Whether --max-steps leaves room for an asynchronous step."""
        if not (self._booked or self.out_of_steps):
            self._book(spent=False)
        return not self.out_of_steps

    def count_step(self) -> None:
        self._book(spent=True)

    def _book(self, spent: bool) -> None:
        self._booked = self.call("book", {"spent": spent}).facts["granted"]
        self.has_trained = True
        self.out_of_steps = not self._booked

    def await_turn_to_set_up(self) -> None:
        """Holds back a write that precedes training until the workers ahead have made theirs."""
        deadline = time.monotonic() + _SET_UP_PATIENCE
        while not (self._set_up or self.call("set up").facts["granted"]) and time.monotonic() < deadline:
            time.sleep(0.02)
        self._set_up = True

    def report_blocked(self) -> bool:
        """Returns whether --max-steps is ending the job."""
        with self.lock:
            self._joined = self._booked = False
            self._reported = True
            return self.call("blocked").facts["closing"]

    def come_back(self) -> None:
        with self.lock:
            if self._reported:
                self._reported = False
                self.post("back")

    @contextmanager
    def perhaps_blocked(self) -> Iterator[None]:
        """Tells the hub for as long as the body goes on, so that nobody waits for a worker who waits for them."""
        over = threading.Event()

        def report() -> None:
            while not over.wait(REPORT_INTERVAL):
                self.report_blocked()

        reporter = threading.Thread(target=report, name="tfmigrate reporter", daemon=True)
        reporter.start()
        try:
            yield
        finally:
            over.set()
            reporter.join()
            self.come_back()

    def close_session(self) -> None:
        self._joined = self._booked = self._set_up = False
        with suppress(tf.errors.OpError):  # a hub that is gone waits for nobody
            self.post("close")

    def finish(self) -> None:
        """Uses a new link, because another thread may have been stopped while it was using the old one."""
        with suppress(tf.errors.OpError):
            self._connect().post(Message("finish"))
