"""A task's side of its conversation with the launcher. Any thread may speak."""

import os
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress

from tfmigrate_sync.launch import ports
from tfmigrate_sync.launch.channel import Channel
from tfmigrate_sync.launch.child import shutdown, streams
from tfmigrate_sync.launch.messages import Connected, Ended, HangUp, Result, Settled

CLEAN_UP = 0.4  # seconds for the exit handlers of a script that failed


class Reporter:
    def __init__(self, launcher: Channel) -> None:
        self.result: Callable[[], object] = lambda: None
        self._launcher = launcher
        self._sending, self._settling = threading.Lock(), threading.Lock()
        self._failed = False
        self._settled = threading.Event()

    def listen(self) -> None:
        threading.Thread(target=self._obey, name="tfmigrate", daemon=True).start()

    def connected(self) -> None:
        self._send(Connected())

    def end(self, ended: Ended) -> None:
        """A failure is news even after the runtime has called the task done."""
        if not self._failed:
            self._failed = ended.failure is not None
            streams.flush()
            self._send(ended)

    def settle(self, write_files: Callable[[], None]) -> None:
        with self._settling:
            if self._settled.is_set():
                return
            try:
                self._send(Result(self.result()))
            finally:
                write_files()
                self._settled.set()
                self._send(Settled())

    def _send(self, message: object) -> None:
        with self._sending, suppress(ConnectionError):
            self._launcher.send(message)

    def _obey(self) -> None:
        with suppress(EOFError):
            while True:
                if isinstance(message := self._launcher.receive(), HangUp):
                    ports.hang_up(message.hosts, message.port)
                    continue
                self._settled.wait(CLEAN_UP if self._failed else 0)
                try:
                    self.settle(shutdown.flush_files)
                except Exception:
                    traceback.print_exc()
        os.killpg(0, signal.SIGKILL)
