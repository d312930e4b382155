"""What the launcher, a job's keeper and its tasks tell each other."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tfmigrate_compat.task import Task
from tfmigrate_sync.launch.outcome import Failure

if TYPE_CHECKING:
    from tfmigrate_sync.launch.probe import Probe
    from tfmigrate_sync.launch.scratch import Scratch
    from tfmigrate_sync.source.program import Program

# Asks a task for its stacks. Scripts have no use for it, and a task that is not yet listening ignores it.
STACK_SIGNAL = signal.SIGURG


@dataclass(frozen=True)
class TaskOrder:
    task: Task
    program: "Program"
    arguments: tuple[str, ...]
    environment: dict[str, str]
    reads_input: bool  # holds the real standard input as its own
    needed: bool  # the job is over when all such tasks are; the others only serve


@dataclass(frozen=True)
class JobOrder:
    """Launcher to keeper. Descriptors follow: standard input, the guards, then output, stacks and channel per task."""

    tasks: tuple[TaskOrder, ...]
    guards: int
    legacy: bool
    folder: Path
    probe: "Probe | None"
    scratch: "Scratch | None"


@dataclass(frozen=True)
class Started:
    """Keeper to launcher, with the tasks in the order's order."""

    pids: tuple[int, ...]


@dataclass(frozen=True)
class Exited:
    """Keeper to launcher."""

    position: int
    code: int  # negative for a signal


@dataclass(frozen=True)
class Ended:
    """Task to launcher."""

    failure: Failure | None = None
    # "input" is a refusal. "peer" is the kind of error that another task's end causes.
    blame: Literal["script", "input", "peer"] = "script"
    returned: bool = True  # false for a script that only serves from here on


@dataclass(frozen=True)
class Connected:
    """Task to launcher: it is a coordinator, and has just reached every worker."""


@dataclass(frozen=True)
class HangUp:
    """Launcher to task: the server at these addresses is lost, so wait for no answer from it."""

    hosts: tuple[str, ...]
    port: int


@dataclass(frozen=True)
class Stop:
    """Launcher to task: hand in what you have."""


@dataclass(frozen=True)
class Result:
    """Task to launcher: what the probe returned."""

    value: object


@dataclass(frozen=True)
class Settled:
    """Task to launcher, once: its files are written, and it may be killed."""
