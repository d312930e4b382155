"""Finds the user's own lines in tracebacks and in faulthandler's dumps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tfmigrate_compat
import tfmigrate_sync
from tfmigrate_sync.errors import Location
from tfmigrate_sync.source.program import Program

_OURS = "|".join(re.escape(f"{package.__path__[0]}/") for package in (tfmigrate_sync, tfmigrate_compat))
_OUR_FRAME = re.compile(rf'^( *)File "(?:{_OURS}|<frozen (?:importlib|runpy)).*\n(?:\1 +(?!File ").*\n)*', re.MULTILINE)
_DUMPED_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)


@dataclass(frozen=True)
class Frame:
    location: Location
    function: str
    code: str


def own_frame(program: Program, filename: str, line: int, function: str) -> Frame | None:
    """None unless the file is one of the user's."""
    for module in program.modules:
        if module.path == Path(filename):
            code = "".join(module.text.split("\n")[line - 1 : line]).strip()
            return Frame(Location(module.path, line), function, code)
    return None


def without_our_frames(traceback: str) -> str:
    """Works on the text, because TensorFlow's messages quote the stack that made an op."""
    return _OUR_FRAME.sub("", traceback)


def dumped_threads(dump: bytes, program: Program) -> Iterator[list[Frame]]:
    """The user's frames, innermost first, of each thread that has any. The thread that took the signal is first."""
    threads = dump.decode("unicode_escape", errors="replace").split("\n\n")
    for thread in sorted(threads, key=lambda text: "Current thread" not in text):
        frames = (own_frame(program, path, int(line), name) for path, line, name in _DUMPED_FRAME.findall(thread))
        if own := [frame for frame in frames if frame]:
            yield own
