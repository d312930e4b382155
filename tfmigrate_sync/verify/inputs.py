"""Compares what one worker was fed for an update.

An array of the original is confirmed by any of the conversion that matches it. It is contradicted only by one of the
same shape that matches nothing in the original.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from tfmigrate_sync.verify.arrays import widest_gap
from tfmigrate_sync.verify.messages import Call, Value
from tfmigrate_sync.verify.tolerance import same_but_for_rounding
from tfmigrate_sync.verify.verdict import Difference, Tally


def compare_inputs(ours: Mapping[int, Sequence[Call]], theirs: Sequence[Call], worker: int, step: int) -> Tally:
    """`ours` holds the calls of every worker of the original."""
    fed, given = _inputs(ours[worker]), _inputs(theirs)
    tally = Tally()
    spare = [value for value in given if not any(_same_input(each, value) for each in fed)]
    for value in (value for value in fed if value.shape):
        rival = next((other for other in spare if other.shape == value.shape), None)
        if any(_same_input(value, other) or _is_rescaled(value, other) for other in given):
            tally.confirmed.append(f"input {value.name}")
        elif rival and not tally.difference:
            others = [w for w, calls in ours.items() if any(_same_input(each, rival) for each in _inputs(calls))]
            cause = (
                f"it gets the data of the original's worker {others[0]}" if others else "other data, or another order"
            )
            size = widest_gap(value.numbers, rival.numbers)
            tally.difference = Difference(
                step, f"input {value.name}", "it is fed other values", size, None, cause, worker
            )
        else:
            tally.unseen.append(f"input {value.name}")
    return tally


def hint_from_inputs(ours: Sequence[Call], theirs: Sequence[Call]) -> str:
    """What may explain a wrong update, though by itself it proves nothing."""
    fed, given = _inputs(ours), _inputs(theirs)
    for value in fed:
        if any(_same_input(value, other) for other in given):
            continue
        for other in (other for other in given if not any(_same_input(each, other) for each in fed)):
            if not value.shape and not other.shape:
                return f"{other.name} is given {other.numbers[0]:.6g}, where the original feeds {value.numbers[0]:.6g}"
            if (
                value.shape[1:] == other.shape[1:]
                and value.shape[:1] != other.shape[:1]
                and value.shape
                and other.shape
            ):
                return f"a batch has {other.shape[0]} examples, where the original's has {value.shape[0]}"
    return ""


def _inputs(calls: Sequence[Call]) -> list[Value]:
    return [value for call in calls if call.training for value in call.inputs]


def _same_input(ours: Value, theirs: Value) -> bool:
    if ours.numbers.size != theirs.numbers.size:
        return False
    if ours.numbers.dtype.kind == "f":
        return same_but_for_rounding(ours.numbers, theirs.numbers)
    return np.array_equal(ours.numbers, theirs.numbers.astype(ours.numbers.dtype))  # as feeding it would


def _is_rescaled(ours: Value, theirs: Value) -> bool:
    """Normalizing may have moved into the step, or out of it. The weights show whether it was done right."""
    if ours.numbers.size != theirs.numbers.size or ours.numbers.size < 4:
        return False
    with np.errstate(all="ignore"):
        return bool(np.corrcoef(ours.numbers, theirs.numbers)[0, 1] > 1 - 1e-9)
