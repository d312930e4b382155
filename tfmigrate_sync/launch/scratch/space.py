"""The scratch space of one job."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from tfmigrate_compat.data import mnist
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.scratch import checkpoints, overlay, portable, prompts, renames, sleeps


class Scratch:
    """Made in the launcher, pickled into each task of one job, and entered there.

    The tasks see each other's changes, and nobody else does. They find no checkpoint of an earlier run, and
    `time.sleep` in the user's code ends as soon as the whole job is idle.

    `passed_through` names folders that stay real, for results. `workplaces` names folders where the script is
    likely to write, besides the current, home and temporary ones. `namespace=False` takes the portable way.
    """

    def __init__(
        self, passed_through: Iterable[Path] = (), workplaces: Iterable[Path] = (), namespace: bool = True
    ) -> None:
        self._passed_through = [path.resolve() for path in passed_through]
        usual = Path.cwd(), Path.home(), Path(tempfile.gettempdir()), Path("/var/tmp")
        self._workplaces = [path.resolve() for path in (*usual, *workplaces) if os.path.isdir(path)]
        self._namespace = namespace

    def __enter__(self) -> Self:
        # It stays, even if empty: another space may be about to mount it.
        cache = mnist.cache_folder()
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
            self._passed_through.append(cache.resolve())
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__package__} import keeper; keeper.main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C must not stop it from cleaning up
        )
        assert self._keeper.stdin and self._keeper.stdout
        request = {"namespace": self._namespace, "workplaces": self._workplaces, "passed_through": self._passed_through}
        self._keeper.stdin.write(json.dumps(request, default=str).encode() + b"\n")
        self._keeper.stdin.flush()
        if not (line := self._keeper.stdout.readline()):
            self.__exit__()
            raise Refusal(f"cannot make a scratch space in {tempfile.gettempdir()}")
        answer = json.loads(line)
        self._folder, self._pid = Path(answer["folder"]), answer["pid"]
        self.obstacle: str = answer["obstacle"]  # why there is no namespace; empty if there is one
        return self

    def __exit__(self, *_: object) -> None:
        self._keeper.communicate()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_keeper"}

    def enter(self) -> None:
        """Called in a freshly forked task, before it starts a thread."""
        real_root = os.open("/", os.O_RDONLY)
        if self.obstacle:
            portable.enter(self._folder, self._passed_through, self.obstacle)
        else:
            overlay.join(self._pid, self._folder)
            renames.move_across_layers()
        checkpoints.hide_earlier(real_root)
        prompts.press_enter()
        sleeps.shorten(self._folder / "tasks")
