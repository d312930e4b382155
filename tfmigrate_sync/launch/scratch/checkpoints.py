"""Makes a script start as if training had not begun.

A folder's `checkpoint` file is what says that it holds a run to resume. Those of earlier runs are hidden. The
weights themselves stay, so that a restore by path still works, and so does a search for pretrained weights.
"""

import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

from tfmigrate_sync.launch.scratch import pretrained
from tfmigrate_sync.launch.scratch.sleeps import LIBRARY_FOLDERS

STATE_FILE = "checkpoint"


def hide_earlier(real_root: int) -> None:
    """`real_root` is a descriptor of the root folder outside the scratch space."""
    from tensorflow.python.checkpoint import checkpoint, checkpoint_management
    from tensorflow.python.framework import errors
    from tensorflow.python.lib.io import _pywrap_file_io
    from tensorflow.python.training import checkpoint_utils

    searches = checkpoint_management.get_checkpoint_state.__code__, checkpoint_management.latest_checkpoint.__code__

    def is_earlier(path: str) -> bool:
        try:
            seen, real = os.stat(path), os.stat(os.path.realpath(path).lstrip(os.sep), dir_fd=real_root)
        except (OSError, ValueError):
            return False
        return not os.path.isdir(path) and (seen.st_mtime_ns, seen.st_size) == (real.st_mtime_ns, real.st_size)

    def is_hidden(path: Any) -> bool:
        frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
        callers = [frame.f_code for frame in frames]
        # Every search for a run to resume ends in get_checkpoint_state, under whatever name it was imported.
        # init_from_checkpoint and load_variable get there too, but they were given that folder on purpose.
        searching = checkpoint_management.get_checkpoint_state.__code__ in callers
        on_purpose = any(code.co_filename == checkpoint_utils.__file__ for code in callers)
        name = os.fsdecode(path)
        if on_purpose or not (searching or os.path.basename(name) == STATE_FILE) or not is_earlier(name):
            return False
        searchers = [frame.f_back for frame in frames if frame.f_code in searches and frame.f_back]
        return not (
            searchers
            and not searchers[-1].f_code.co_filename.startswith(LIBRARY_FOLDERS)
            and pretrained.needs_result(searchers[-1], checkpoint.Checkpoint)
        )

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
