# mypy: allow-untyped-defs
"""The old interpreter's line to its task, where `probes/old_release.py` answers."""

import os
import pickle
import threading

import numpy as np


class Bridge(object):
    def __init__(self, reading, writing):
        self.services = {}  # what the task may ask for before it answers
        self._in, self._out = os.fdopen(reading, "rb"), os.fdopen(writing, "wb")
        self._lock = threading.Lock()

    def ask(self, *question):
        with self._lock:
            while True:
                pickle.dump(question, self._out, 2)
                self._out.flush()
                try:
                    kind, content = pickle.load(self._in)
                except EOFError:  # the task is gone
                    os._exit(0)
                if kind == "answer":
                    return content
                question = "answer", self.services[kind](*content)


def unpacked(array):
    """An old NumPy cannot read the pickles of a new one."""
    dtype, shape, data = array
    return np.frombuffer(data, str(dtype)).reshape(shape).copy()
