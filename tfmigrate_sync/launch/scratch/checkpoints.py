"""Makes a script start as if training had not begun.

A folder's `checkpoint` file is what says that it holds a run to resume. Those of earlier runs are hidden. The
weights themselves stay, so that a restore by path still works.
"""

import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

STATE_FILE = "checkpoint"


def hide_earlier(real_root: int) -> None:
    """`real_root` is a descriptor of the root folder outside the scratch space."""
    from tensorflow.python.checkpoint import checkpoint_management
    from tensorflow.python.framework import errors
    from tensorflow.python.lib.io import _pywrap_file_io
    from tensorflow.python.training import checkpoint_utils

    def is_earlier(path: str) -> bool:
        try:
            seen, real = os.stat(path), os.stat(os.path.realpath(path).lstrip(os.sep), dir_fd=real_root)
        except (OSError, ValueError):
            return False
        return not os.path.isdir(path) and (seen.st_mtime_ns, seen.st_size) == (real.st_mtime_ns, real.st_size)

    def is_hidden(path: Any) -> bool:
        callers = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe(1))]
        # Every search for a run to resume ends in get_checkpoint_state, under whatever name it was imported.
        # init_from_checkpoint and load_variable get there too, but they were given that folder on purpose.
        searching = checkpoint_management.get_checkpoint_state.__code__ in callers
        on_purpose = any(code.co_filename == checkpoint_utils.__file__ for code in callers)
        name = os.fsdecode(path)
        return (searching or os.path.basename(name) == STATE_FILE) and not on_purpose and is_earlier(name)

    def hiding(exists: Callable[[Any], bool]) -> Any:
        def exists_now(path: Any) -> bool:
            return exists(path) and not (str(path).endswith(STATE_FILE) and is_hidden(path))

        return exists_now

    def require_file(path: bytes) -> None:
        file_exists(path)
        if is_hidden(path):
            raise errors.NotFoundError(None, None, os.fsdecode(path))

    file_exists, _pywrap_file_io.FileExists = _pywrap_file_io.FileExists, require_file
    os.path.exists, os.path.isfile = hiding(os.path.exists), hiding(os.path.isfile)
