"""The probe that goes into every task of both programs."""

import ast
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Client
from typing import TYPE_CHECKING

from tfmigrate_compat.task import Task
from tfmigrate_sync.launch.probe import Probe
from tfmigrate_sync.source.program import Module
from tfmigrate_sync.source.study import Style
from tfmigrate_sync.verify.messages import Side, Terms
from tfmigrate_sync.verify.probes import memory, output
from tfmigrate_sync.verify.probes.source import Source

if TYPE_CHECKING:
    from tfmigrate_sync.verify.probes.observer import Observer

LAST_SECONDS = 3


class VerifyProbe(Probe):
    """`trainers` lists the tasks that run the training loop, the chief first. `address` is the referee's socket."""

    def __init__(self, side: Side, style: Style, trainers: list[tuple[str, int]], address: str, terms: Terms) -> None:
        self._side, self._style, self._trainers, self._address, self._terms = side, style, trainers, address, terms
        self.stock = side == "conversion"  # it is judged as plain `python` would run it
        self._source: Source | None = None
        self._observer: Observer | None = None

    def start(self, task: Task, end_task: Callable[[], None]) -> None:
        memory.map_large_blocks()
        if self.stock:
            _prepare_conversion(self._terms)
        self._source = Source()
        self._stopped = threading.Event()
        threading.Thread(target=self._end_with_referee, args=(end_task,), daemon=True).start()
        place, is_old = (task.job, task.index), self._style == "legacy" and self._terms.old_release is not None
        if place not in self._trainers and not is_old:
            return
        worker = self._trainers.index(place) if place in self._trainers else -1
        try:
            referee = Client(self._address)
            referee.send((self._side, worker))
        except OSError:  # the verdict is in already
            end_task()
        self._observer = _observer_for(self._style, is_old)(referee, task, worker, self._terms, self._source, end_task)
        self._observer.install()
        self._observer.shuffles.install()
        output.watch(self._observer.note_printed)
        if self._terms.in_order:
            from tfmigrate_sync.verify.probes import queues

            queues.keep_in_order(f"/job:{task.job}/task:{task.index}")

    def transform(self, tree: ast.Module, module: Module) -> ast.Module:
        assert self._source
        return self._source.instrument(tree, str(module.path))

    def result(self) -> set[tuple[str, int]]:
        if self._observer and not self._stopped.is_set():
            self._observer.end()
        return set(self._source.ran) if self._source else set()

    def _end_with_referee(self, end_task: Callable[[], None]) -> None:
        with suppress(OSError, EOFError), Client(self._address) as line:
            line.send(None)
            line.recv()
        self._stopped.set()
        if self._side == "original":
            # Ending halts the script wherever it is, perhaps with a lock that the ending needs. Nothing here is missed.
            threading.Timer(LAST_SECONDS, os.kill, [os.getpid(), signal.SIGKILL]).start()  # a daemon, like this thread
        end_task()


def _prepare_conversion(terms: Terms) -> None:
    from tfmigrate_compat.api import keras2
    from tfmigrate_compat.strategies import autotune, tf_config

    tf_config.pin()
    autotune.switch_off_by_default()
    if terms.keras_2:  # the script's own switch comes too late here, where TensorFlow is loaded already
        keras2.install("v2")


def _observer_for(style: Style, is_old: bool) -> "type[Observer]":
    if is_old:
        from tfmigrate_sync.verify.probes.old_release import OldReleaseObserver

        return OldReleaseObserver
    if style == "legacy":
        from tfmigrate_sync.verify.probes.sessions import SessionObserver

        return SessionObserver
    from tfmigrate_sync.verify.probes.coordinator import CoordinatorObserver
    from tfmigrate_sync.verify.probes.functions import FunctionObserver

    return CoordinatorObserver if style == "parameter_server" else FunctionObserver
