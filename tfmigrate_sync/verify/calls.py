"""Compares what one worker was fed, and what it got back, between two updates.

The programs need not make the same calls. A value of the original is confirmed by any value of the conversion that
matches it. It is contradicted only by one of the same shape that matches nothing in the original.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tfmigrate_sync.verify.arrays import finite, largest, widest_gap
from tfmigrate_sync.verify.messages import Call, Value
from tfmigrate_sync.verify.tolerance import same_but_for_rounding
from tfmigrate_sync.verify.verdict import Difference

OF_RESULT = 1e-4
NEAR_ZERO = 1e-6
NEAR_TIES = 1000  # rounding may change the predicted class of one example in this many


@dataclass
class Tally:
    confirmed: int = 0
    unseen: int = 0
    difference: Difference | None = None


def compare_inputs(ours: Mapping[int, Sequence[Call]], theirs: Sequence[Call], worker: int, step: int) -> Tally:
    """`ours` holds the calls of every worker of the original."""
    fed, given = _inputs(ours[worker]), _inputs(theirs)
    tally = Tally()
    spare = [value for value in given if not any(_same_input(each, value) for each in fed)]
    for value in (value for value in fed if value.shape):
        rival = next((other for other in spare if other.shape == value.shape), None)
        if any(_same_input(value, other) or _is_rescaled(value, other) for other in given):
            tally.confirmed += 1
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
            tally.unseen += 1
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


def compare_results(ours: Mapping[int, Sequence[Call]], theirs: Sequence[Call], worker: int, step: int) -> Tally:
    tally = Tally()
    for training in True, False:
        calls = [call for call in ours[worker] if call.training == training]
        returned = [(call, value) for call in theirs if call.training == training for value in call.results]
        everything = _Pool(
            [value for _, value in returned] + [v for c in theirs if c.training != training for v in c.results]
        )
        missing = []
        for position, call in enumerate(calls):
            for place, value in enumerate(call.results):
                fitting = forms(ours, worker, position, place) if training else [value.numbers]
                if any([everything.claim(value.shape, form, call.rows) for form in fitting]):  # noqa: C419
                    tally.confirmed += value.binding
                elif value.binding:
                    missing.append((call, value))
        for call, value in missing:
            rivals = (pair for index, pair in enumerate(returned) if pair[1].binding and not everything.claimed[index])
            rival = next((pair for pair in rivals if _are_alike(value, pair[1])), None)
            if rival is None:
                tally.unseen += 1
            elif not tally.difference:
                tally.difference = _wrong_result(call, value, *rival, worker, step)
    return tally


class _Pool:
    """The conversion's results, stacked by shape, since an evaluation loop returns hundreds."""

    def __init__(self, values: list[Value]) -> None:
        self.claimed = np.zeros(len(values), bool)
        places: dict[tuple[int, ...], list[int]] = {}
        for index, value in enumerate(values):
            places.setdefault(value.shape, []).append(index)
        self._stacks = {
            shape: (np.array(indices), np.array([values[index].numbers for index in indices], float))
            for shape, indices in places.items()
        }

    def claim(self, shape: tuple[int, ...], numbers: np.ndarray, rows: int) -> bool:
        if shape not in self._stacks:
            return False
        indices, stack = self._stacks[shape]
        ties = rows // NEAR_TIES
        if numbers.dtype.kind != "f":
            matches = (stack != numbers).sum(1) <= numbers.size // NEAR_TIES
        else:
            allowed = OF_RESULT * largest(finite(numbers)) + NEAR_ZERO
            if ties and not shape and 0 <= numbers[0] <= 1 and abs(numbers[0] * rows - round(numbers[0] * rows)) < 1e-3:
                allowed += 1 / rows  # an accuracy
            matches = np.isclose(stack, numbers, rtol=0, atol=allowed, equal_nan=True).all(1)
        self.claimed[indices[matches]] = True
        return bool(matches.any())


def forms(ours: Mapping[int, Sequence[Call]], worker: int, position: int, place: int) -> list[np.ndarray]:
    """A training step may report its worker's own loss, its share of the whole, or the workers' mean or sum."""
    steps = {each: [call for call in calls if call.training] for each, calls in ours.items()}
    own = steps[worker][position].results[place]
    peers = [
        value.numbers
        for calls in steps.values()
        for call in calls[position : position + 1]
        for value in call.results[place : place + 1]
        if value.shape == own.shape
    ]
    if own.shape or own.numbers.dtype.kind != "f":
        return [own.numbers]
    return [own.numbers, own.numbers / len(ours), np.mean(peers, 0), np.sum(peers, 0)]


def _wrong_result(call: Call, ours: Value, their_call: Call, theirs: Value, worker: int, step: int) -> Difference:
    errors = np.abs(ours.numbers.astype(float) - theirs.numbers)
    worst = int(np.argmax(errors))
    detail = f"{their_call.line} gives {theirs.numbers[worst]:.7g}, where {call.line} gives {ours.numbers[worst]:.7g}"
    cause = (
        "the weights agree, so this result is computed in another way"
        if call.training
        else "the weights agree, so evaluation uses other data, another formula, or the training mode of dropout"
    )
    return Difference(step, f"result {ours.name}", detail, float(errors[worst]), None, cause, worker)


def _inputs(calls: Sequence[Call]) -> list[Value]:
    return [value for call in calls if call.training for value in call.inputs]


def _are_alike(ours: Value, theirs: Value) -> bool:
    return ours.shape == theirs.shape and (ours.numbers.dtype.kind == "f") == (theirs.numbers.dtype.kind == "f")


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
