"""The one error that tfmigrate raises about a user's input."""

from dataclasses import dataclass
from functools import total_ordering
from pathlib import Path


@total_ordering
@dataclass(frozen=True)
class Location:
    """A place in a user's file. Lines and columns count from 1; 0 means unknown."""

    path: Path
    line: int = 0
    column: int = 0
    cell: int = 0  # of a notebook; the line is then the cell's

    def __lt__(self, other: "Location") -> bool:
        return (self.path, self.cell, self.line, self.column) < (other.path, other.cell, other.line, other.column)

    def __str__(self) -> str:
        here = Path.cwd()
        shown = self.path.relative_to(here) if self.path.is_relative_to(here) else self.path
        return ":".join(
            str(part) for part in (shown, self.cell and f"cell {self.cell}", self.line, self.column) if part
        )


class Refusal(Exception):
    """Input that tfmigrate will not act on. The command prints it and exits 2."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message, location)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message
