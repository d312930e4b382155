"""Renames that work on the user's disk but not on an overlay: from one overlay to another, or of a lower folder."""

import errno
import os
import shutil
from collections.abc import Callable
from functools import wraps
from typing import Any


def move_across_layers() -> None:
    from tensorflow.python.framework import errors
    from tensorflow.python.lib.io import _pywrap_file_io

    os.rename, os.replace = _copying(os.rename), _copying(os.replace)
    rename_file = _pywrap_file_io.RenameFile

    def rename(source: bytes, target: bytes, overwrite: bool) -> None:
        try:
            rename_file(source, target, overwrite)
        except errors.OpError as error:
            if os.strerror(errno.EXDEV) not in error.message:
                raise
            os.replace(source, target)

    _pywrap_file_io.RenameFile = rename


def _copying(rename: Callable[..., None]) -> Callable[..., None]:
    @wraps(rename)
    def move(src: Any, dst: Any, **descriptors: int | None) -> None:
        try:
            rename(src, dst, **descriptors)
        except OSError as error:
            if error.errno != errno.EXDEV or descriptors:
                raise
            source, target = os.fsdecode(src), os.fsdecode(dst)
            copy = f"{target.rstrip(os.sep)}.{os.getpid()}.moving"
            is_folder = os.path.isdir(source) and not os.path.islink(source)
            if is_folder:
                shutil.copytree(source, copy, symlinks=True)
            else:
                shutil.copy2(source, copy, follow_symlinks=False)
            rename(copy, target)
            shutil.rmtree(source) if is_folder else os.unlink(source)

    return move
