"""Makes a script start as if training had not begun.

A folder's `checkpoint` file is what says that it holds a run to resume. Those of earlier runs are hidden. The
weights themselves stay, so that a restore by path still works.
"""

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

STATE_FILE = "checkpoint"


def hide_earlier(real_root: int) -> None:
    """`real_root` is a descriptor of the root folder outside the scratch space."""
    from tensorflow.python.checkpoint import checkpoint_management
    from tensorflow.python.lib.io import file_io
    from tensorflow.python.training import checkpoint_utils

    def is_earlier(path: str) -> bool:
        try:
            seen, real = os.stat(path), os.stat(os.path.realpath(path).lstrip(os.sep), dir_fd=real_root)
        except (OSError, ValueError):
            return False
        return not os.path.isdir(path) and (seen.st_mtime_ns, seen.st_size) == (real.st_mtime_ns, real.st_size)

    def hiding(exists: Callable[[Any], bool]) -> Callable[[Any], bool]:
        @wraps(exists)
        def exists_now(path: Any) -> bool:
            if not exists(path):
                return False
            name = "" if isinstance(path, int) else os.fsdecode(path)
            # Every search for a run to resume ends in get_checkpoint_state, under whatever name it was imported.
            # init_from_checkpoint and load_variable get there too, but they were given that folder on purpose.
            caller = sys._getframe(1).f_code
            searching = caller is checkpoint_management.get_checkpoint_state.__code__
            if not (searching or os.path.basename(name) == STATE_FILE) or _is_called_from(checkpoint_utils.__file__):
                return True
            return not is_earlier(name)

        return exists_now

    file_io.file_exists = hiding(file_io.file_exists)
    file_io.file_exists_v2 = hiding(file_io.file_exists_v2)  # tf.gfile.Exists ends here
    os.path.exists, os.path.isfile = hiding(os.path.exists), hiding(os.path.isfile)  # type: ignore[assignment]


def _is_called_from(filename: str) -> bool:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename != filename:
        frame = frame.f_back
    return frame.f_code.co_filename == filename
