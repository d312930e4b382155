"""Sends messages whose large arrays go straight from and into their own memory. Pickle would copy each twice."""

import mmap
import os
import pickle
from contextlib import suppress
from multiprocessing.connection import Connection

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
    apart = [_mapped(size) for size in sizes]
    for view in apart:
        while view:
            if not (count := os.readv(line.fileno(), [view])):
                raise EOFError
            view = view[count:]
    return pickle.loads(rest, buffers=apart)


def _mapped(size: int) -> memoryview:
    """malloc would keep what each thread has freed, in amounts that depend on their timing."""
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # only Linux has them, and not every build
        pages.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(pages)
