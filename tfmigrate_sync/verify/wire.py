"""Sends messages whose large arrays go straight from and into their own memory. Pickle would copy each twice."""

import os
import pickle
from multiprocessing.connection import Connection

import numpy as np

LARGE = 1 << 16  # bytes


def send(line: Connection, message: object) -> None:
    apart: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes >= LARGE:
            apart.append(buffer.raw())
        return not is_large

    rest = pickle.dumps(message, protocol=5, buffer_callback=stays_inside)
    line.send((rest, [view.nbytes for view in apart]))
    for view in apart:
        while view:
            view = view[os.write(line.fileno(), view) :]


def receive(line: Connection) -> object:
    rest, sizes = line.recv()
    apart = [np.empty(size, np.uint8).data for size in sizes]
    for view in apart:
        while view:
            if not (count := os.readv(line.fileno(), [view])):
                raise EOFError
            view = view[count:]
    return pickle.loads(rest, buffers=apart)
