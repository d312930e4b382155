"""The scratch space where there are no mount namespaces: file functions are redirected, inside each task."""

from collections.abc import Sequence
from pathlib import Path

from tfmigrate_sync.launch.scratch.portable import guard, python_io, tensorflow_io
from tfmigrate_sync.launch.scratch.portable.view import View


def enter(folder: Path, passed_through: Sequence[Path], obstacle: str) -> None:
    """`obstacle` says why there is no namespace, for the message that refuses what cannot be redirected."""
    view = View(folder, passed_through)
    python_io.redirect(view)
    tensorflow_io.redirect(view)
    guard.install(view, obstacle)
