"""How the two programs ended, and what that says about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tfmigrate_sync.launch.outcome import Failure
from tfmigrate_sync.verify.messages import Call, Shuffling, Side
from tfmigrate_sync.verify.verdict import Difference, Differs, Incomparable


@dataclass
class Ending:
    side: Side
    cut: set[int | None] = field(default_factory=set)  # the workers that wanted to go on beyond the window
    epilogues: dict[int, Sequence[Call]] = field(default_factory=dict)  # by worker, the calls after its last update
    shuffling: Shuffling | None = None
    over: bool = False
    is_halted: bool = False  # a task was ended before its script was
    failure: Failure | None = None

    @property
    def succeeded(self) -> bool:
        return self.over and not self.failure


def check_failures(original: Ending, conversion: Ending, may_wait: bool) -> None:
    """Cutting a loop short can itself make the code after it fail. If so, the original fails too."""
    excused = original.cut if original.failure else may_wait and not original.over  # it may not be at its cut yet
    for program in original, conversion:
        if (failure := program.failure) and not (program.cut and excused):
            place = f" at {failure.location}" if failure.location else ""
            reason = f"the {program.side} failed in {failure.task}{place}: {failure.summary}"
            raise Incomparable(reason, failure.details)


def cut_workers(original: Ending, conversion: Ending) -> tuple[set[int], set[int]]:
    ours, theirs = ({worker for worker in each.cut if worker is not None} for each in (original, conversion))
    return ours, (ours or {0}) if None in conversion.cut else theirs


def check_shuffling(original: Ending, conversion: Ending) -> None:
    ours, theirs = original.shuffling, conversion.shuffling
    if ours and theirs and ours.is_anew != theirs.is_anew:
        anew, once = (ours, theirs) if ours.is_anew else (theirs, ours)
        detail = f"{once.line} gives every epoch the same order, where {anew.line} shuffles each anew"
        cause = "`cache` after `shuffle`, or another `reshuffle_each_iteration`"
        raise Differs(Difference(0, "order of the data", detail, cause=cause))
