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

_REPORT_INTERVAL = 0.25  # seconds between a blocked worker's reports
_STRANDED_REPORTS = 4
_SET_UP_PATIENCE, _WRITE_PATIENCE = 30, 10  # seconds


class Member:
    def __init__(self, connect: Callable[[], Link]) -> None:
        self._connect = connect
        self.lock = threading.RLock()  # answers carry no sender, so one thread calls at a time
        self.has_trained = False
        self.out_of_steps = False
        self._joined = False  # the hub has let it compute gradients
        self._in_lock_step = False  # there are no backup workers
        self._set_up = False  # its writes need no longer wait for those of the workers ahead
        self._booked = False  # --max-steps has room for its next asynchronous step
        self._reported = False  # the hub takes it for blocked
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

    def join(self, quorum: int, replicas: int, anew: bool) -> None:
        """Waits until this worker may compute a gradient. A new session may have set the variables up `anew`."""
        if anew or not self._joined:
            self.forget_values()
            workers = self.call("join", {"replicas": replicas}).facts["workers"]
            self._in_lock_step = quorum >= min(replicas, workers)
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

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.forget_values()

    @contextmanager
    def in_turn(self) -> Iterator[None]:
        """Puts a write to shared variables, made outside a training run, in worker order.

        The wait is limited, because the others may be waiting for this very write in a way that the hub cannot see.
        """
        if not (self._joined and self._in_lock_step):
            self._await_turn_to_set_up()
            yield
            return
        with self.lock:
            timer = threading.Timer(_WRITE_PATIENCE, self._post_apart, ["hurry"])
            timer.daemon = True
            timer.start()
            self.call("write")
            timer.cancel()
            try:
                yield
            finally:
                self.call("end turn", {"turn": None})

    def _await_turn_to_set_up(self) -> None:
        deadline = time.monotonic() + _SET_UP_PATIENCE
        while not (self._set_up or self.call("set up").facts["granted"]) and time.monotonic() < deadline:
            time.sleep(0.02)
        self._set_up = True

    def report_blocked(self) -> Mapping[str, bool]:
        with self.lock:
            self._joined = self._booked = False
            self._reported = True
            return self.call("blocked").facts

    def come_back(self) -> None:
        with self.lock:
            if self._reported:
                self._reported = False
                self.post("back")

    @contextmanager
    def perhaps_blocked(self, give_up: Callable[[], None]) -> Iterator[None]:
        """Tells the hub for as long as the body goes on, so that nobody waits for a worker who waits for them."""
        over = threading.Event()

        def report() -> None:
            stranded = 0
            while stranded < _STRANDED_REPORTS and not over.wait(_REPORT_INTERVAL):
                stranded = stranded + 1 if self.report_blocked()["stranded"] else 0
            if not over.is_set():
                give_up()  # --max-steps has cut short the workers that would have ended this wait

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
        self._post_apart("finish")

    def _post_apart(self, kind: str) -> None:
        """Uses a new link, because another thread may be waiting on the old one, or have been stopped there."""
        with suppress(tf.errors.OpError):
            self._connect().post(Message(kind))
