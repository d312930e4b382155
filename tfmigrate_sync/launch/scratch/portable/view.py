"""A copy-on-write view of the file system, kept in a folder that the tasks of a job share.

A changed file is at its own absolute path below `changed`. A note in `deleted` hides a path of the real tree and all
that is below it. Methods take paths as the script knows them, and give back paths that the system knows.
"""

import errno
import hashlib
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

MAX_LINKS = 40

# The functions as they are before `python_io` replaces them.
system = SimpleNamespace(**vars(os), open_file=open)


class View:
    def __init__(self, folder: Path, passed_through: Sequence[Path]) -> None:
        self.changed, self._deleted, self.temporary = (str(folder / name) for name in ("changed", "deleted", "tmp"))
        self._passed_through = [*map(str, passed_through), str(folder), "/proc", "/sys"]
        for path in self.changed, self._deleted, self.temporary:
            os.makedirs(path, exist_ok=True)

    def is_safe(self, path: str) -> bool:
        """Whether writing to this absolute path itself leaves the user's files alone."""
        is_device = path.startswith("/dev/") and not _is_within(path, "/dev/shm")
        return is_device or any(_is_within(path, folder) for folder in self._passed_through)

    def to_read(self, path: Any, follow: bool = True) -> str:
        return self._locate(self._resolve(path, follow))

    def to_write(self, path: Any, keep: bool = True, follow: bool = True) -> str:
        """Makes the place for the change. With `keep`, what the file holds now is copied there."""
        name = self._resolve(path, follow)
        source, target = self._locate(name), self._copy_of(name)
        if _kind(self._locate(os.path.dirname(name))) == stat.S_IFDIR:
            _make_folders(os.path.dirname(target))
            if source != target:
                _copy(source, target, keep)
        return target

    def names_in(self, path: Any) -> list[str]:
        name = self._resolve(path, True)
        names = set(system.listdir(self._locate(name)))
        if _kind(name) == stat.S_IFDIR and not self._is_deleted(name):
            names.update(system.listdir(name))
        # A script that empties the temporary folder must not find its way into the view's own.
        paths = {os.path.join(name, each) for each in names} - {os.path.dirname(self.changed)}
        return sorted(os.path.basename(path) for path in paths if _kind(self._locate(path)))

    def remove(self, path: Any, folder: bool) -> None:
        name = self._resolve(path, False)
        kind = stat.S_IFMT(system.lstat(self._locate(name)).st_mode)
        if (kind == stat.S_IFDIR) != folder:
            raise _error(errno.ENOTDIR if folder else errno.EISDIR, path)
        if folder and self.names_in(name):
            raise _error(errno.ENOTEMPTY, path)
        self._hide(name)
        with suppress(FileNotFoundError):
            (system.rmdir if folder else system.unlink)(self._copy_of(name))

    def rename(self, source: Any, target: Any) -> None:
        old, new = self._resolve(source, False), self._resolve(target, False)
        system.lstat(self._locate(old))
        if old == new:
            return
        is_folder, replaced = _kind(self._locate(old)) == stat.S_IFDIR, _kind(self._locate(new))
        if replaced and is_folder != (replaced == stat.S_IFDIR):
            raise _error(errno.ENOTDIR if is_folder else errno.EISDIR, target)
        if replaced and is_folder and self.names_in(new):
            raise _error(errno.ENOTEMPTY, target)
        self._copy_tree(old)
        system.rename(self._copy_of(old), self.to_write(new, keep=False, follow=False))
        self._hide(old)
        self._hide(new)

    def _copy_tree(self, name: str) -> None:
        if _kind(self.to_write(name, follow=False)) == stat.S_IFDIR:
            for each in self.names_in(name):
                self._copy_tree(os.path.join(name, each))

    def _resolve(self, path: Any, follow: bool) -> str:
        """The absolute path as the script knows it, through the view's own symbolic links."""
        if not (given := os.fsdecode(path)):
            raise _error(errno.ENOENT, path)
        absolute = given if os.path.isabs(given) else os.path.join(system.getcwd(), given)
        parts = [part for part in reversed(absolute.split("/")) if part not in ("", ".")]
        name, links = "/", 0
        while parts:
            part = parts.pop()
            name = os.path.dirname(name) if part == ".." else os.path.join(name, part)
            if name == self.changed:  # a path that was handed out before
                name = "/"
            elif (
                (parts or follow)
                and not name.startswith(("/dev/", "/proc/"))
                and _kind(self._locate(name)) == stat.S_IFLNK
            ):
                if (links := links + 1) > MAX_LINKS:
                    raise _error(errno.ELOOP, path)
                link = system.readlink(self._locate(name))
                name = "/" if os.path.isabs(link) else os.path.dirname(name)
                parts += [part for part in reversed(link.split("/")) if part not in ("", ".")]
        return name

    def _locate(self, name: str) -> str:
        copy = self._copy_of(name)
        return copy if copy == name or _kind(copy) or self._is_deleted(name) else name

    def _copy_of(self, name: str) -> str:
        return name if self.is_safe(name) else self.changed + name.rstrip("/")

    def _hide(self, name: str) -> None:
        if not self.is_safe(name) and _kind(name):
            system.open_file(self._note(name), "w").close()

    def _is_deleted(self, name: str) -> bool:
        while name != "/" and not _kind(self._note(name)):
            name = os.path.dirname(name)
        return name != "/"

    def _note(self, name: str) -> str:
        return os.path.join(self._deleted, hashlib.sha256(os.fsencode(name)).hexdigest())


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def _kind(path: str) -> int:
    """The type of the file, or 0 if there is none."""
    try:
        return stat.S_IFMT(system.lstat(path).st_mode)
    except OSError:
        return 0


def _make_folders(path: str) -> None:
    if not _kind(path):
        _make_folders(os.path.dirname(path))
        with suppress(FileExistsError):
            system.mkdir(path)


def _copy(source: str, target: str, keep: bool) -> None:
    kind = _kind(source)
    if kind == stat.S_IFDIR:
        _make_folders(target)
    elif kind == stat.S_IFLNK:
        system.symlink(system.readlink(source), target)
    elif kind == stat.S_IFREG and keep:
        # Another task may be copying it too, or already writing to its copy.
        partial, found = f"{target}.{os.getpid()}.copying", system.stat(source)
        with system.open_file(source, "rb") as old, system.open_file(partial, "wb") as new:
            while block := old.read(1 << 20):
                new.write(block)
        system.chmod(partial, stat.S_IMODE(found.st_mode))
        system.utime(partial, ns=(found.st_atime_ns, found.st_mtime_ns))
        with suppress(FileExistsError):
            system.link(partial, target)
        system.unlink(partial)


def _error(number: int, path: Any) -> OSError:
    return OSError(number, os.strerror(number), os.fspath(path))
