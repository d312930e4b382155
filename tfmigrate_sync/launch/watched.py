"""What the launcher holds and knows of one running task."""

import os
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from tfmigrate_sync.launch.channel import Channel
from tfmigrate_sync.launch.lines import LineBuffer
from tfmigrate_sync.launch.messages import Ended, Result, TaskOrder
from tfmigrate_sync.launch.stacks import Frame, dumped_threads


@dataclass
class Watched:
    order: TaskOrder
    output: int
    stacks: int
    channel: Channel
    pid: int = 0
    lines: LineBuffer = field(default_factory=LineBuffer)
    seen_unfinished: bool = False  # at the last tick
    shown: str = ""
    muted: bool = False
    dump: bytes = b""
    ended: Ended | None = None
    result: Result | None = None
    connections: int = 0  # how often a coordinator has reached all its workers
    settled: bool = False
    gone: bool = False

    @property
    def name(self) -> str:
        return self.order.task.name

    def signal(self, number: int) -> None:
        if not self.gone:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def is_dying(self) -> bool:
        """Whether the process has let go of its memory, though its end has not been reported."""
        try:
            return not self.gone and not psutil.Process(self.pid).memory_info().vms
        except psutil.NoSuchProcess:
            return True

    def own_frames(self) -> list[Frame]:
        return [frames[0] for frames in dumped_threads(self.dump, self.order.program)]
