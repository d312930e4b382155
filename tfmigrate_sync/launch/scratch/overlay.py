"""A Linux mount namespace in which every writable file system is the lower layer of an overlay."""

import ctypes
import itertools
import os
import re
import shutil
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

# From <linux/sched.h> and <linux/mount.h>.
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_PRIVATE = 0x1, 0x20, 0x1000, 0x4000, 0x40000

ROOT = Path("/")
KERNEL_FOLDERS = (Path("/proc"), Path("/sys"), Path("/dev"))
SHARED_MEMORY = Path("/dev/shm")
SMALL_FILE = 1 << 20


def build(folder: Path, workplaces: Sequence[Path], passed_through: Sequence[Path]) -> None:
    """Moves this process into a new namespace, where `folder`/view shows the whole tree and keeps its changes.

    Raises OSError if the kernel does not allow it, or if one of `workplaces` would not be writable.
    """
    privileged = _unshare()
    _mount(None, ROOT, flags=MS_REC | MS_PRIVATE)
    view = _View(folder, privileged, workplaces)
    view.show(ROOT)
    for place in workplaces:
        if os.access(place, os.W_OK) and not os.access(view.target(place), os.W_OK):
            raise OSError(f"{place} is on a file system that takes no overlay")
    for path in passed_through:
        _mount(path, view.target(path), flags=MS_BIND)


def join(pid: int, folder: Path) -> None:
    """Moves this process, which must have one thread, into the view that process `pid` built."""
    here = os.getcwd()
    for kind in ("user", "mnt"):
        theirs = f"/proc/{pid}/ns/{kind}"
        if os.path.exists(theirs) and not os.path.samefile(theirs, f"/proc/self/ns/{kind}"):
            with open(theirs, "rb") as namespace:
                _system_call("setns", namespace.fileno(), 0)
    os.chroot(folder / "view")
    os.chdir(here)


class _View:
    def __init__(self, folder: Path, privileged: bool, workplaces: Sequence[Path]) -> None:
        self._mount_points = _mount_points()
        self._root, self._layers = folder / "view", folder / "layers"
        self._workplaces = workplaces
        self._numbers = itertools.count()
        # Only root may have folders renamed, and files given a new mode, without a copy of their contents.
        self._options = "redirect_dir=on,metacopy=on,index=off" if privileged else "userxattr"
        self._root.mkdir()
        self._layers.mkdir()
        try:
            self._try_overlay(folder)
        except OSError:  # the temporary folder cannot hold an upper layer: it is on NFS, or on an overlay itself
            _mount("tmpfs", self._layers, "tmpfs")
            self._try_overlay(folder)

    def target(self, path: Path) -> Path:
        return self._root / path.relative_to(ROOT)

    def show(self, path: Path) -> None:
        """Makes `path`, and all that is mounted below it, appear in the view."""
        below = [point for point in self._mount_points if path in point.parents]
        if path in KERNEL_FOLDERS:
            _mount(path, self.target(path), flags=MS_BIND | MS_REC)
            below = [point for point in [SHARED_MEMORY] if path in point.parents]
        elif path.is_dir() and not os.statvfs(path).f_flag & os.ST_RDONLY:
            try:
                self._overlay(path, self.target(path))
            except OSError:
                # In a user namespace, a folder with mounts below it cannot be a layer. Its entries can.
                return self._rebuild(path) if below else self._bind_read_only(path)
        else:
            self._bind_read_only(path)
        for point in below:
            if not any(other in point.parents for other in below) and os.path.exists(point):
                with suppress(FileNotFoundError):  # it has been removed since
                    self.show(point)

    def _try_overlay(self, folder: Path) -> None:
        lower, merged = folder / "empty", self._layers / "trial"
        lower.mkdir(exist_ok=True)
        merged.mkdir()
        self._overlay(lower, merged)

    def _overlay(self, lower: Path, target: Path) -> None:
        layer = self._layers / str(next(self._numbers))
        upper, work = layer / "upper", layer / "work"
        work.mkdir(parents=True)
        # A user namespace cannot copy up a folder of another owner, so those above the workplaces are made now.
        for path in sorted({lower, *_folders_between(lower, self._workplaces)}):
            _make_folder_like(path, upper / path.relative_to(lower))
        # Descriptors stand for the paths, whose commas and colons would be read as syntax.
        descriptors = [os.open(path, os.O_PATH) for path in (lower, upper, work)]
        try:
            layers = "lowerdir=/proc/self/fd/{},upperdir=/proc/self/fd/{},workdir=/proc/self/fd/{}"
            _mount("overlay", target, "overlay", options=f"{layers.format(*descriptors)},{self._options}")
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def _rebuild(self, path: Path) -> None:
        stand_in = self._layers / str(next(self._numbers))
        _make_folder_like(path, stand_in)
        _mount(stand_in, self.target(path), flags=MS_BIND)
        entries = list(path.iterdir()) if os.access(path, os.R_OK | os.X_OK) else []
        for entry in entries:
            target = self.target(entry)
            with suppress(FileNotFoundError, PermissionError):  # gone by now, or closed to this user anyway
                found = entry.lstat()
                if stat.S_ISLNK(found.st_mode):
                    target.symlink_to(entry.readlink())
                elif stat.S_ISREG(found.st_mode) and found.st_size <= SMALL_FILE:
                    shutil.copy2(entry, target)
                else:
                    target.mkdir() if stat.S_ISDIR(found.st_mode) else target.touch()
                    self.show(entry)

    def _bind_read_only(self, path: Path) -> None:
        # The kernel refuses to drop these flags. statvfs and mount give them the same values.
        locked = os.statvfs(path).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
        _mount(path, self.target(path), flags=MS_BIND | MS_REC)
        try:
            _mount(None, self.target(path), flags=MS_REMOUNT | MS_BIND | MS_RDONLY | locked)
        except OSError as error:  # not one of the errors that `_rebuild` passes over: the path is now writable
            raise OSError(f"cannot protect {path}: {error}") from error


def _unshare() -> bool:
    """Returns whether this process could do it with its own privileges."""
    with suppress(PermissionError):
        _system_call("unshare", CLONE_NEWNS)
        # Root of another user namespace, as in a rootless container, mounts like an ordinary user.
        return Path("/proc/self/uid_map").read_text().split() == ["0", "0", str(2**32 - 1)]
    user, group = os.geteuid(), os.getegid()
    _system_call("unshare", CLONE_NEWUSER | CLONE_NEWNS)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    return False


def _mount_points() -> list[Path]:
    escaped = {line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n") if line}
    names = (re.sub(rb"\\([0-7]{3})", lambda digits: bytes([int(digits[1], 8)]), name) for name in escaped)
    return sorted({*KERNEL_FOLDERS, *(Path(os.fsdecode(name)) for name in names)})


def _folders_between(top: Path, places: Iterable[Path]) -> set[Path]:
    return {path for place in places for path in (place, *place.parents) if top in path.parents}


def _make_folder_like(model: Path, path: Path) -> None:
    path.mkdir()
    path.chmod(stat.S_IMODE(model.stat().st_mode) | stat.S_IRWXU)


def _mount(source: Path | str | None, target: Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    arguments = os.fsencode(source or "none"), os.fsencode(target), kind.encode()
    _system_call("mount", *arguments, ctypes.c_ulong(flags), options.encode())


def _system_call(name: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
