"""Tells a job that waits from one that is slow, and says where it waits."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from tfmigrate_sync.launch.stacks import Frame

BUSY = 0.05  # of a core. Idle servers and polling loops stay below it.


@dataclass(frozen=True)
class Stall:
    seconds: float
    places: Mapping[str, Sequence[Frame]]  # task -> the user's innermost line in each of its threads
    finished: Sequence[str]  # the others may be waiting for these in vain

    def __str__(self) -> str:
        lines = []
        for task, frames in self.places.items():
            places = [f"at {frame.location}: {frame.code}" for frame in dict.fromkeys(frames)]
            lines += [f"{task} waits {place}" for place in places or ["outside the script's own code"]]
        return "\n".join([*lines, *(f"{task} has finished" for task in self.finished)])


class Activity:
    """Remembers when the job last printed or computed."""

    def __init__(self, now: float) -> None:
        self.last_seen = self._sampled = now
        self._used: dict[int, float] = {}

    def sample(self, now: float, used: dict[int, float]) -> None:
        """`used` is each process's CPU time so far."""
        enough = BUSY * (now - self._sampled)
        if any(seconds - self._used.get(pid, 0) > enough for pid, seconds in used.items()):
            self.last_seen = now
        self._sampled, self._used = now, used


@dataclass
class Patience:
    """How long jobs may all be idle. Jobs that wait for each other share one."""

    seconds: float
    last_seen: float = 0.0

    def is_spent(self, activity: Activity, now: float) -> bool:
        self.last_seen = max(self.last_seen, activity.last_seen)
        return now - self.last_seen >= self.seconds


def cpu_times(pids: Iterable[int]) -> dict[int, float]:
    """Of each process, together with the programs that it started."""
    used = {}
    for pid in pids:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            used[pid] = sum(sum(member.cpu_times()[:4]) for member in (process, *process.children(recursive=True)))
    return used
