"""One thing that is wrong."""

from dataclasses import dataclass, field
from typing import Any

from tfmigrate_sync.errors import Location


@dataclass(frozen=True, order=True)
class Finding:
    location: Location
    code: str
    effect: str  # what will happen
    fix: str
    evidence: Any = field(default=None, compare=False)  # what a repair acts on; each rule has its own type
    strikes: tuple[Location, ...] = field(default=(), compare=False)  # other lines on which the effect shows

    @property
    def message(self) -> str:
        return f"{self.code} {self.effect}. Fix: {self.fix}"

    def __str__(self) -> str:
        return f"{self.location}: {self.message}"
