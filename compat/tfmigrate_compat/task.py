"""What the launcher tells a process about its place in the cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Place = tuple[str, int]  # a job and an index


@dataclass(frozen=True)
class Task:
    job: str
    index: int
    cluster: Mapping[str, Sequence[str]]  # job -> the addresses really in use, whatever the script says
    mnist: Path | None = None
    max_steps: int | None = None
    ps_job: str = "ps"  # the script's name for the job that only serves

    @property
    def name(self) -> str:
        return f"{self.job} {self.index}"

    @property
    def address(self) -> str:
        return self.cluster[self.job][self.index]
