"""Refuses what the redirection cannot contain. Python reports each such act to an audit hook before it happens."""

import os
import sys
from typing import Any

from tfmigrate_compat.errors import BadInput
from tfmigrate_sync.launch.scratch.portable.python_io import WRITING
from tfmigrate_sync.launch.scratch.portable.view import View

# By event, where its arguments hold the paths that it changes, and the descriptors that those may be relative to.
CHANGES = {
    "open": ((0,), ()),
    "os.chmod": ((0,), (2,)),
    "os.chown": ((0,), (3,)),
    "os.link": ((0, 1), (2, 3)),
    "os.mkdir": ((0,), (2,)),
    "os.remove": ((0,), (1,)),
    "os.rename": ((0, 1), (2, 3)),
    "os.rmdir": ((0,), (1,)),
    "os.symlink": ((1,), (2,)),
    "os.truncate": ((0,), ()),
    "os.utime": ((0,), (3,)),
    "sqlite3.connect": ((0,), ()),
}
COMMANDS = frozenset({"os.system", "os.exec", "os.posix_spawn", "os.spawn", "subprocess.Popen"})
ENQUIRIES = frozenset({"uname", "ldconfig", "nvidia-smi", "sysctl"})  # libraries run these to learn about the machine


def install(view: View, obstacle: str) -> None:
    def refuse(act: str) -> None:
        raise BadInput(f"the script {act}, which could change your files: {obstacle}. Remove that line and try again")

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in COMMANDS:
            program = os.fsdecode(arguments[0])
            if event == "os.system" or os.path.basename(program) not in ENQUIRIES:
                refuse(f"runs the command `{program}`")
        elif event in CHANGES and (event != "open" or arguments[2] & WRITING):
            places, descriptors = CHANGES[event]
            relative = any(arguments[place] not in (None, -1) for place in descriptors)
            for path in (os.fsdecode(arguments[place]) for place in places if not isinstance(arguments[place], int)):
                if path != ":memory:" and (relative or not view.is_safe(os.path.abspath(path))):
                    refuse(f"changes {path} in a way that cannot be redirected")

    sys.addaudithook(audit)
