# mypy: allow-untyped-defs
"""The old interpreter's line to its task, where `probes/old_release.py` answers."""

import os
import pickle
import struct
import threading

import numpy as np

LENGTH = struct.Struct("!i")  # before each message, as multiprocessing.connection has it


class Bridge(object):
    def __init__(self, reading, writing):
        self.services = {}  # what the task may ask for before it answers
        self._in, self._out = os.fdopen(reading, "rb"), os.fdopen(writing, "wb")
        self._lock = threading.Lock()

    def ask(self, *question):
        with self._lock:
            while True:
                self._send(question)
                kind, content = self._receive()
                if kind == "answer":
                    return content
                question = "answer", self.services[kind](*content)

    def _send(self, message):
        data = pickle.dumps(message, 2)
        self._out.write(LENGTH.pack(len(data)) + data)
        self._out.flush()

    def _receive(self):
        length = self._in.read(LENGTH.size)
        if not length:  # the task is gone
            os._exit(0)
        return pickle.loads(self._in.read(*LENGTH.unpack(length)))


def unpacked(array):
    """An old NumPy cannot read the pickles of a new one."""
    dtype, shape, data = array
    return np.frombuffer(data, str(dtype)).reshape(shape).copy()
