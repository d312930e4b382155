"""What a user asks to have run."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Job:
    script: Path
    arguments: tuple[str, ...] = ()
    ps: int | None = None
    workers: int | None = None
    mnist: Path | None = None
    max_steps: int | None = None
    chief: str | None = None  # the job of a chief besides the workers, for a script that can be told of one
    gpus: int = 1  # for each worker
