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
