"""Carries messages between the probes and the referee, over a socket in a private folder."""

import tempfile
import threading
from contextlib import suppress
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Self

from tfmigrate_sync.verify import wire
from tfmigrate_sync.verify.referee import Referee


class Switchboard:
    """Every task keeps a line open, and ends when `hang_up` closes it."""

    def __init__(self, referee: Referee) -> None:
        self._referee = referee
        self._lines: list[Connection] = []
        self._lock = threading.Lock()
        self._hung_up = self._closed = False

    def __enter__(self) -> Self:
        self._temporary = tempfile.TemporaryDirectory(prefix="tfmigrate-")
        self.folder = Path(self._temporary.name)
        self.address = str(self.folder / "referee")
        self._listener = Listener(self.address, backlog=128)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.hang_up()
        self._closed = True
        with suppress(OSError), Client(self.address):  # nothing else wakes a thread that is in accept()
            self._acceptor.join()
        with suppress(OSError):
            self._listener.close()
        self._temporary.cleanup()

    def hang_up(self) -> None:
        with self._lock:
            self._hung_up = True
            while self._lines:
                self._lines.pop().close()

    def _accept(self) -> None:
        while not self._closed:
            threading.Thread(target=self._serve, args=(self._listener.accept(),), daemon=True).start()

    def _serve(self, line: Connection) -> None:
        with suppress(OSError, EOFError):
            if caller := line.recv():
                side, worker = caller
                with line:
                    while True:
                        wire.send(line, self._referee.answer(side, worker, wire.receive(line)))
            with self._lock:
                self._lines.append(line)
            if self._hung_up:
                self.hang_up()
