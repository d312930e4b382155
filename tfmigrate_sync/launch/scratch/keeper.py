"""The process that owns a scratch space, and removes it when its standard input closes, however the launcher ended."""

import json
import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tfmigrate_sync.launch.scratch import overlay


def main() -> None:
    request = json.loads(sys.stdin.readline())
    folder = Path(tempfile.mkdtemp(prefix="tfmigrate-")).resolve()
    try:
        (folder / "tasks").mkdir()
        # A child holds the namespace, so that the folder is removed from outside, where nothing is mounted in it.
        if child := os.fork():
            os.waitpid(child, 0)
        else:
            try:
                _hold(folder, request)
            finally:
                os._exit(0)
    finally:
        _remove(folder)


def _hold(folder: Path, request: dict) -> None:
    obstacle = "namespaces were not asked for" if sys.platform == "linux" else "this system has no mount namespaces"
    if request["namespace"] and sys.platform == "linux":
        try:
            passed_through = [folder / "tasks", *map(Path, request["passed_through"])]
            overlay.build(folder, [*map(Path, request["workplaces"])], passed_through)
            obstacle = ""
        except OSError as error:
            obstacle = f"a private mount namespace is not allowed here ({error.strerror or error})"
    os.write(1, json.dumps({"folder": str(folder), "pid": os.getpid(), "obstacle": obstacle}).encode() + b"\n")
    sys.stdin.read()


def _remove(folder: Path) -> None:
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)  # overlays and scripts leave folders that cannot be entered
    shutil.rmtree(folder, ignore_errors=True)
