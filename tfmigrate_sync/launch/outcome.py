"""How a job ended."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tfmigrate_sync.errors import Location


@dataclass(frozen=True)
class Failure:
    task: str  # such as "worker 1"
    summary: str  # one line, such as "ValueError: bad record" or "killed by SIGKILL"
    details: str = ""  # the traceback, or where each task waits
    location: Location | None = None  # the innermost line of the user's own code


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None
    results: Mapping[tuple[str, int], Any]  # what each task's probe returned; a task that was killed has no entry
