"""Sends Python's own file functions through the view. shutil, pathlib, glob and NumPy are built on these."""

import builtins
import errno
import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np

from tfmigrate_sync.launch.scratch.portable.view import View, system

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
FIRST_ARGUMENT = ("path", "file", "src")


def redirect(view: View) -> None:
    def to_open(path: Any, writes: bool, keep: bool, exclusive: bool) -> str:
        if exclusive and os.path.lexists(path):
            raise OSError(errno.EEXIST, os.strerror(errno.EEXIST), os.fspath(path))
        return view.to_write(path, keep) if writes else view.to_read(path)

    def open_file(file: Any, mode: str = "r", *arguments: Any, **keywords: Any) -> Any:
        place = to_open(file, bool(set(mode) & set("wax+")), "w" not in mode, "x" in mode)
        return system.open_file(place, mode, *arguments, **keywords)

    def open_descriptor(path: Any, flags: int, *arguments: Any, **keywords: Any) -> int:
        place = to_open(path, bool(flags & WRITING), not flags & os.O_TRUNC, bool(flags & os.O_EXCL))
        return system.open(place, flags, *arguments, **keywords)

    def list_folder(path: Any = ".") -> list[Any]:
        return [os.fsencode(name) if isinstance(path, bytes) else name for name in view.names_in(path)]

    def at(locate: Callable[..., str], function: Callable[..., Any], follow: bool = True) -> Callable[..., Any]:
        def located(path: Any, *arguments: Any, **keywords: Any) -> Any:
            return function(locate(path, follow=keywords.get("follow_symlinks", follow)), *arguments, **keywords)

        return located

    def rename(src: Any, dst: Any, **_: None) -> None:
        view.rename(src, dst)

    replacements: dict[str, Callable[..., Any]] = {
        "open_file": open_file,
        "open": open_descriptor,
        "listdir": list_folder,
        "scandir": lambda path=".": _Entries(_Entry(path, name) for name in list_folder(path)),
        "mkdir": at(view.to_write, system.mkdir, follow=False),
        "rmdir": lambda path, **_: view.remove(path, folder=True),
        "symlink": lambda src, dst, *_, **__: system.symlink(src, view.to_write(dst, follow=False)),
        "link": lambda src, dst, **_: system.link(view.to_write(src), view.to_write(dst, follow=False)),
        **dict.fromkeys(("remove", "unlink"), lambda path, **_: view.remove(path, folder=False)),
        **dict.fromkeys(("rename", "replace"), rename),
    }
    for names, locate, follow in (
        (("stat", "access", "chdir", "statvfs", "listxattr", "getxattr"), view.to_read, True),
        (("lstat", "readlink"), view.to_read, False),
        (("chmod", "chown", "utime", "truncate", "setxattr", "chflags", "mkfifo"), view.to_write, True),
    ):
        replacements |= {name: at(locate, getattr(system, name), follow) for name in names if hasattr(system, name)}
    _replace_everywhere(
        {getattr(system, name): _for_paths(getattr(system, name), new) for name, new in replacements.items()}
    )

    np.lib._datasource._file_openers._file_openers[None] = builtins.open  # type: ignore[attr-defined]  # for savetxt
    # rmtree would otherwise work by descriptors, which the view cannot follow.
    vars(shutil).update(_use_fd_functions=False, _rmtree_impl=vars(shutil)["_rmtree_unsafe"])
    tempfile.tempdir = os.environ["TMPDIR"] = view.temporary
    sys.dont_write_bytecode = True
    _redirect_hdf5(view)


def _for_paths(original: Callable[..., Any], redirected: Callable[..., Any]) -> Callable[..., Any]:
    """Calls with a descriptor go to the system as they are. The guard refuses those that would change something."""

    def choose(*arguments: Any, **keywords: Any) -> Any:
        path = arguments[0] if arguments else next((keywords[key] for key in FIRST_ARGUMENT if key in keywords), ".")
        by_descriptor = any(key.endswith("dir_fd") and value is not None for key, value in keywords.items())
        if by_descriptor or not isinstance(path, str | bytes | os.PathLike):
            return original(*arguments, **keywords)
        return redirected(*arguments, **keywords)

    return partial(choose)  # like a built-in, and unlike a function, it does not become a method of a class


def _replace_everywhere(replacements: dict[Any, Any]) -> None:
    """Modules such as tarfile took their own reference when they were imported."""
    by_identity = {id(original): new for original, new in replacements.items()}
    for module in {os, io, builtins, *(module for name, module in sys.modules.items() if "." not in name and module)}:
        if module.__name__ not in ("posix", "_io") or module is io:
            for name, value in list(vars(module).items()):
                if id(value) in by_identity:
                    setattr(module, name, by_identity[id(value)])


def _redirect_hdf5(view: View) -> None:
    import h5py  # a dependency of TensorFlow, whose C library opens files by itself

    initialize = h5py.File.__init__

    def open_hdf5(file: Any, name: Any, mode: str = "r", *arguments: Any, **keywords: Any) -> None:
        if isinstance(name, str | bytes | os.PathLike):
            name = view.to_read(name) if mode == "r" else view.to_write(name, keep=mode != "w")
        initialize(file, name, mode, *arguments, **keywords)

    h5py.File.__init__ = open_hdf5


class _Entry:
    """An os.DirEntry."""

    def __init__(self, folder: Any, name: Any) -> None:
        self.name, self.path = name, os.path.join(folder, name)

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self.path).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_IFDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_IFREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return self._is(stat.S_IFLNK, False)

    def is_junction(self) -> bool:
        return False

    def _is(self, kind: int, follow: bool) -> bool:
        try:
            return stat.S_IFMT(self.stat(follow_symlinks=follow).st_mode) == kind
        except FileNotFoundError:
            return False


class _Entries:
    """What os.scandir returns."""

    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())
