"""What Python does for a script when it exits. A task does it by hand, because its server has to outlive the script."""

import atexit
import ctypes
import gc
import io
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from inspect import isfunction
from typing import Any

from tfmigrate_sync.launch.child import streams

# These flush their files in native destructors. Their Python finalisers would stop sessions and servers instead.
_NATIVE_WRITERS = ("tensorflow", "keras", "tf_keras", "tensorboard", "h5py")


def join_threads() -> None:
    threading._shutdown()  # type: ignore[attr-defined]


def run_exit_handlers() -> None:
    atexit._run_exitfuncs()


def flush_files() -> None:
    """For a script that may still be running."""
    for item in _outermost_first(_objects()):
        if isinstance(item, io.IOBase) or _is_native(item):
            _attempt(item, "flush")
    streams.flush()
    ctypes.CDLL(None).fflush(None)


def close_files() -> None:
    """For a script that has ended. Archives and compressed files are whole only once they are closed."""
    flush_files()
    for item in _outermost_first(_objects()):
        if _is_native(item):
            if type(item).__name__ == "TFRecordWriter":
                _attempt(item, "close")
        elif not _is_plain_file(item) and not isinstance(item, io.StringIO | io.BytesIO | io.BufferedReader):
            _attempt(item, "__del__")
    flush_files()


def _objects() -> Iterator[Any]:
    """Those that were made after the fork, and have something to do at the end."""
    relevant: dict[type, bool] = {}
    for item in gc.get_objects():
        kind = type(item)
        if kind not in relevant:
            relevant[kind] = issubclass(kind, io.IOBase) or _is_native(item) or isfunction(getattr(kind, "__del__", 0))
        if relevant[kind]:
            yield item


def _outermost_first(items: Iterable[Any]) -> list[Any]:
    return sorted(items, key=lambda item: (not isinstance(item, io.TextIOWrapper), _is_plain_file(item)))


def _is_plain_file(item: Any) -> bool:
    """Flushing is all that such a file needs, and the runtime may still be using it."""
    with suppress(ValueError):
        item = item.buffer if isinstance(item, io.TextIOWrapper) else item
        return isinstance(item.raw if isinstance(item, io.BufferedWriter | io.BufferedRandom) else item, io.RawIOBase)
    return True


def _is_native(item: object) -> bool:
    return str(type(item).__module__).partition(".")[0] in _NATIVE_WRITERS


def _attempt(item: object, method: str) -> None:
    with suppress(Exception):  # as Python ignores errors in finalisers
        getattr(type(item), method)(item)
