"""What the original did to its weights after an update, and whether the conversion ends with the same."""

from dataclasses import dataclass, field, replace

import numpy as np

from tfmigrate_sync.verify.messages import Edited
from tfmigrate_sync.verify.parts import Joined
from tfmigrate_sync.verify.tolerance import Update, is_weight
from tfmigrate_sync.verify.verdict import Difference

Weights = dict[str, np.ndarray]


@dataclass
class Aftermath:
    _editors: set[int] = field(default_factory=set)  # the workers whose assignments the conversion has to make too
    _edits: dict[tuple[int, bool], Edited] = field(default_factory=dict)  # the last of each worker, in each session

    def add(self, worker: int, edit: Edited) -> None:
        self._edits[worker, edit.is_copy] = edit
        if not edit.is_copy:
            self._editors.add(worker)

    def excuse(self, worker: int) -> None:
        """What comes before a step that was cut, the conversion may do within that step."""
        self._editors.discard(worker)

    def joined_to(self, update: Update) -> Update | None:
        """The update with the assignments that followed it, if there were any."""
        return _extended(update, edited) if (edited := self._merged(is_copy=False)) else None

    def compare(self, last: Update, theirs: dict[int, np.ndarray], worker: int | None, step: int) -> Difference | None:
        """`theirs` goes by the original's numbers. `worker` is the one that holds them, or None if all use them."""
        edited = self._merged(is_copy=False)
        # A worker's own copy need not follow what another did to the shared weights.
        must_follow = bool(self._editors) if worker is None else worker in self._editors
        endings = [edited] if must_follow else [{}, edited]
        endings += [self._merged(is_copy=True)] * any(is_copy for _, is_copy in self._edits)
        errors = [_first_error(last, ending, theirs) for ending in endings]
        if not (error := errors[0]) or not all(errors):
            return None
        if not must_follow:
            detail, cause = "the conversion changes it after the last update", "an assignment that the original lacks"
        elif _first_error(last, {}, theirs):
            detail, cause = "the two change it in other ways after the last update", "another assignment"
        else:
            detail, cause = "the original changes it after the last update", "a lost assignment or restore"
        return Difference(step, error[0], detail, *error[1:], cause, worker)

    def _merged(self, is_copy: bool) -> Weights:
        """The reading that began last has seen every assignment to a shared variable."""
        edits = sorted((edit for edit in self._edits.values() if edit.is_copy == is_copy), key=lambda e: e.read_at)
        states = (Joined(edit.state).state for edit in edits)
        return {state.variables[number].name: value for state in states for number, value in state.values.items()}


def _extended(update: Update, edited: Weights) -> Update:
    ours, values = update.after, dict(update.after.values)
    for number, value in ours.values.items():
        new = edited.get(ours.variables[number].name, value)
        if is_weight(ours, number) and new.shape == value.shape:
            values[number] = new
    return Update(update.before, replace(ours, values=values), update.peaks)


def _first_error(last: Update, ending: Weights, theirs: dict[int, np.ndarray]) -> tuple[str, float, float] | None:
    """The name, the error and the tolerance, with the assignments taken as a part of the last update."""
    ours, whole = last.after, _extended(last, ending) if ending else last
    for number in sorted(theirs.keys() - ours.unseen):
        error, allowed = whole.error(number, theirs[number])
        if not error <= allowed:
            return ours.variables[number].name, error, allowed
    return None
