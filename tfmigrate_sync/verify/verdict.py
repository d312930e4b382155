"""The outcome of a verification."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Word = Literal["equal", "different", "not comparable"]


@dataclass(frozen=True)
class Difference:
    step: int  # 0 is the initial state
    subject: str  # a variable, an input, a result, or "number of steps"
    detail: str
    size: float | None = None  # the largest error
    tolerance: float | None = None
    cause: str = ""
    worker: int | None = None


@dataclass
class Tally:
    """Of one worker's inputs or results for one update, each by its label."""

    confirmed: list[str] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)
    difference: Difference | None = None


@dataclass
class Coverage:
    """What was compared. Variables are listed by the original's names."""

    updates: int = 0
    workers: int = 0
    order: Literal["", "asynchronous", "backup workers"] = ""  # why the workers were put in one fixed order
    complete: bool = False  # both programs stopped training by themselves
    weights: set[str] = field(default_factory=set)
    optimizer_state: set[str] = field(default_factory=set)
    statistics: set[str] = field(default_factory=set)
    inputs: int = 0
    results: int = 0
    confirmed: set[str] = field(default_factory=set)  # the labels of the inputs and results that had a counterpart
    unseen: set[str] = field(default_factory=set)  # and of those that, at least once, had none
    interchangeable: list[list[str]] = field(default_factory=list)  # weights whose pairing may explain a difference
    notes: list[str] = field(default_factory=list)
    never_ran: dict[Path, list[tuple[int, int]]] = field(default_factory=dict)  # first and last lines
    helper_files: set[Path] = field(default_factory=set)  # of the conversion, with no namesake in the original
    errors: dict[str, dict[int, float]] = field(default_factory=dict)  # by variable and step, in tolerances
    curves: dict[str, dict[int, float]] = field(default_factory=dict)  # by side and step: the size of the update
    result_name: str = ""  # of the first number that the original's training step returns
    result_curves: dict[str, dict[int, float]] = field(default_factory=dict)  # its values, by side and step

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


@dataclass(frozen=True)
class Verdict:
    word: Word
    original: Path
    converted: Path
    coverage: Coverage = field(default_factory=Coverage)
    difference: Difference | None = None
    reason: str = ""  # why the two are not comparable
    details: str = ""  # the traceback, if one of them failed


class Differs(Exception):
    """Ends a comparison at its first difference."""

    def __init__(self, difference: Difference) -> None:
        super().__init__(difference)
        self.difference = difference


class Incomparable(Exception):
    """Ends a comparison that cannot establish anything."""

    def __init__(self, reason: str, details: str = "") -> None:
        super().__init__(reason, details)
        self.reason, self.details = reason, details
