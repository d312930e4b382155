"""What Python does for a script when it exits. A task does it by hand, because its server has to outlive the script."""

import atexit
import ctypes
import gc
import io
import threading
from contextlib import suppress
from inspect import isfunction
from typing import Any

from tfmigrate_sync.launch.child import streams

# Objects of these packages are flushed and never finalised: that would stop sessions and servers that are in use.
_STILL_IN_USE = {"tensorflow", "keras", "tf_keras", "tensorboard", "h5py", "tfmigrate_compat", "tfmigrate_sync"}


def join_threads() -> None:
    threading._shutdown()  # type: ignore[attr-defined]


def run_exit_handlers() -> None:
    atexit._run_exitfuncs()


def flush_files() -> None:
    """For a script that may still be running."""
    for item in _unfinished_objects():
        if isinstance(item, io.IOBase) or _is_in_use(type(item)):
            _attempt(item, "flush")
    streams.flush()
    ctypes.CDLL(None).fflush(None)


def close_files() -> None:
    """For a script that has ended. Archives and compressed files are whole only once they are closed."""
    from tensorflow.python.lib.io.tf_record import TFRecordWriter

    for item in _unfinished_objects():
        if isinstance(item, TFRecordWriter):
            _attempt(item, "close")
        elif not _is_in_use(type(item)) and not _is_plain_file(item):
            _attempt(item, "__del__")
    flush_files()


def _unfinished_objects() -> list[Any]:
    """Of those made after the fork, with wrappers before the files that they write to."""
    objects = gc.get_objects()
    kinds = {id(type(item)): type(item) for item in objects}  # by id, as a metaclass can make a class unhashable
    wanted = {key for key, kind in kinds.items() if _has_work_left(kind)}
    found = [item for item in objects if id(type(item)) in wanted]
    return sorted(found, key=lambda item: (not isinstance(item, io.TextIOWrapper), _is_plain_file(item)))


def _has_work_left(kind: type) -> bool:
    if _is_in_use(kind):
        return hasattr(kind, "flush")
    return issubclass(kind, io.IOBase) or isfunction(getattr(kind, "__del__", None))


def _is_in_use(kind: type) -> bool:
    return any(str(base.__module__).partition(".")[0] in _STILL_IN_USE for base in kind.__mro__)


def _is_plain_file(item: Any) -> bool:
    """Flushing is all that such a file needs, and the runtime may still be using it."""
    with suppress(ValueError):  # a wrapper that was detached
        item = item.buffer if isinstance(item, io.TextIOWrapper) else item
        item = item.raw if isinstance(item, io.BufferedWriter | io.BufferedReader | io.BufferedRandom) else item
        return isinstance(item, io.RawIOBase | io.StringIO | io.BytesIO)
    return True


def _attempt(item: object, method: str) -> None:
    with suppress(Exception):  # as Python ignores errors in finalisers
        getattr(type(item), method)(item)
