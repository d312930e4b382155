"""Compares what one worker got back between two updates.

The programs need not make the same calls. A result of the original is confirmed by any of the conversion that matches
it, by the mean over several batches, or by a number that the conversion prints. It is contradicted by one of the same
shape that matches nothing in the original, or by another number in the line that prints it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tfmigrate_sync.verify.arrays import finite, largest, widest_gap
from tfmigrate_sync.verify.messages import Call, Value
from tfmigrate_sync.verify.printed import PLAIN, Figure, Printout, counts
from tfmigrate_sync.verify.verdict import Difference, Tally

OF_RESULT = 1e-4
NEAR_ZERO = 1e-6
NEAR_TIES = 1000  # rounding may change the predicted class of one example in this many
TELLING_DIGITS = 4  # a printed number with fewer may be like a result by chance, as a duration may

Stretch = tuple[Sequence[Call], Sequence[Call]]  # the original's calls and the conversion's, between the same updates


@dataclass(eq=False)
class _Result:
    call: Call
    value: Value
    place: int  # among the call's results
    is_matched: bool = False

    @property
    def is_number(self) -> bool:
        return not self.value.shape and self.value.numbers.dtype.kind == "f"

    @property
    def number(self) -> float:
        return float(self.value.numbers[0])


def compare_results(ours: Mapping[int, Sequence[Call]], theirs: Sequence[Call], worker: int, step: int) -> Tally:
    fetched, returned = _results_of(ours[worker]), _results_of(theirs)
    _match(fetched, returned, ours, worker)
    _match_batches(fetched, returned)
    our_output, their_output = Printout(ours[worker]), Printout(theirs)
    tally = Tally()
    for result in (each for each in fetched if each.value.binding):
        rival = None if result.is_matched else _rival(result, returned, our_output)
        label = f"{result.value.name} at {result.call.line}"
        if result.is_matched or _is_printed(result, their_output, rival):
            tally.confirmed.append(label)
        elif rival is None or _is_processed(result, rival, their_output):
            tally.unseen.append(label)
        else:
            tally.difference = _wrong_result(result, rival, worker, step)
            return tally
    if found := next(_misprints(fetched, returned, our_output, their_output.lines_like), None):
        cause = "the weights agree, so it prints another result, or evaluates in another way"
        tally.difference = Difference(step, *found, None, cause, worker)
    return tally


def compare_moments(first: Stretch, second: Stretch, worker: int, step: int) -> Difference | None:
    """Finds an evaluation that is printed for the same step, but made one update earlier or later."""
    for (ours, missing), (absent, theirs) in (first, second), (second, first):
        lines_like = partial(_moved_lines, Printout(missing), Printout(absent), Printout(theirs))
        if found := next(_misprints(_results_of(ours), _results_of(theirs), Printout(ours), lines_like), None):
            return Difference(step, *found, None, "it evaluates one update earlier or later", worker)
    return None


def _moved_lines(missing: Printout, absent: Printout, theirs: Printout, figure: Figure) -> list[list[Figure]]:
    if missing.lines_like(figure) or absent.lines_like(figure):
        return []
    return [line for line in theirs.lines_like(figure) if counts(line[0].line) == counts(figure.line)]


def forms(ours: Mapping[int, Sequence[Call]], worker: int, position: int, place: int) -> list[np.ndarray]:
    """A training step may report its own loss with either sign, its share, or the workers' mean or sum."""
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
    return [own.numbers, -own.numbers, own.numbers / len(ours), np.mean(peers, 0), np.sum(peers, 0)]


def _results_of(calls: Sequence[Call]) -> list[_Result]:
    """Those of training steps first."""
    ordered = sorted(calls, key=lambda call: not call.training)
    return [_Result(call, value, place) for call in ordered for place, value in enumerate(call.results)]


def _match(fetched: list[_Result], returned: list[_Result], ours: Mapping[int, Sequence[Call]], worker: int) -> None:
    by_shape: defaultdict[tuple[int, ...], list[_Result]] = defaultdict(list)
    for result in returned:
        by_shape[result.value.shape].append(result)
    # Stacked, since an evaluation loop returns hundreds.
    stacks = {shape: np.array([each.value.numbers for each in alike], float) for shape, alike in by_shape.items()}
    positions = {id(call): at for at, call in enumerate(call for call in ours[worker] if call.training)}
    for result in (each for each in fetched if each.value.shape in stacks):
        call, value = result.call, result.value
        for form in forms(ours, worker, positions[id(call)], result.place) if call.training else [value.numbers]:
            for index in np.flatnonzero(_agree(stacks[value.shape], form, call.rows)):
                result.is_matched = by_shape[value.shape][index].is_matched = True


def _agree(stack: np.ndarray, numbers: np.ndarray, rows: int) -> np.ndarray:
    if numbers.dtype.kind != "f":
        return (stack != numbers).sum(1) <= numbers.size // NEAR_TIES
    return np.isclose(stack, numbers, rtol=0, atol=_allowed(numbers, rows), equal_nan=True).all(1)


def _allowed(numbers: np.ndarray, rows: int) -> float:
    allowed, first = OF_RESULT * largest(finite(numbers)) + NEAR_ZERO, float(numbers[0])
    is_accuracy = numbers.size == 1 and 0 <= first <= 1 and abs(first * rows - round(first * rows)) < 1e-3
    return allowed + 1 / rows if is_accuracy and rows >= NEAR_TIES else allowed


def _series(results: list[_Result]) -> list[list[_Result]]:
    """The numbers that each place in the code has evaluated, one for each batch."""
    found = defaultdict(list)
    for each in results:
        if each.is_number and each.value.binding and not each.call.training:
            found[each.call.line, each.place].append(each)
    return list(found.values())


def _means(series: list[_Result]) -> list[float]:
    numbers, rows = [each.number for each in series], [each.call.rows or 1 for each in series]
    return [float(np.mean(numbers)), float(np.average(numbers, weights=rows))]


def _rows(series: list[_Result]) -> int:
    return sum(each.call.rows for each in series)


def _match_batches(fetched: list[_Result], returned: list[_Result]) -> None:
    """The two may cut the same data into other batches. As many batches must agree one by one."""
    others = [(series, np.array(_means(series))[:, None]) for series in _series(returned)]
    for series in (each for each in _series(fetched) if not all(result.is_matched for result in each)):
        means = np.array(_means(series))[:, None]
        for other, their_means in others:
            if len(other) != len(series) and any(_agree(their_means, mean, _rows(series)).any() for mean in means):
                for result in *series, *other:
                    result.is_matched = True


def _rival(result: _Result, returned: list[_Result], our_output: Printout) -> _Result | None:
    """The nearest of the conversion's results that are like it, and that nothing in the original explains."""
    is_float = result.value.numbers.dtype.kind == "f"
    rivals = [
        each
        for each in returned
        if each.value.binding
        and not each.is_matched
        and (each.call.training, each.value.shape) == (result.call.training, result.value.shape)
        and (each.value.numbers.dtype.kind == "f") == is_float
    ]
    rivals.sort(key=lambda each: widest_gap(result.value.numbers, each.value.numbers))
    return next((each for each in rivals if not _is_printed(each, our_output, result)), None)


def _is_printed(result: _Result, output: Printout, rival: _Result | None) -> bool:
    """By the other program, with enough digits to tell it from its rival."""
    if not result.is_number or result.call.training:
        return False
    found = output.find(result.number, _allowed(result.value.numbers, result.call.rows))
    telling = ((each, form) for each, form in found if each.digits > 1 or np.isclose(each.number, form(result.number)))
    return any(not (rival and figure.shows(rival.number, form)) for figure, form in telling)


def _is_processed(result: _Result, rival: _Result, their_output: Printout) -> bool:
    """Whether the rival is the same array after a clip or a softmax, and what is printed next agrees."""
    shape, ours, theirs = result.value.shape, result.value.numbers, rival.value.numbers
    if result.call.training or not shape or ours.size != np.prod(shape):
        return False
    in_our_order = np.take_along_axis(theirs.reshape(shape), ours.reshape(shape).argsort(), -1)
    return bool((np.diff(in_our_order.astype(float)) >= 0).all()) and any(
        line[figure.place].shows(figure.number, float, OF_RESULT * abs(figure.number))
        for figure in Printout([result.call])
        for line in their_output.lines_like(figure)
        if figure.digits >= TELLING_DIGITS - 1
    )


def _misprints(
    fetched: list[_Result], returned: list[_Result], ours: Printout, lines_like: Callable[[Figure], list[list[Figure]]]
) -> Iterator[tuple[str, str, float]]:
    """Results that the original prints, where the conversion prints the same words with another number.

    Each comes with its name, the two lines and the gap.
    """
    their_numbers = [each.number for each in returned if each.is_number]
    their_numbers += [sum(each.number for each in series) for series in _series(returned)]
    for series in _series(fetched):
        is_matched = all(each.is_matched for each in series)
        for mean in _means(series):
            allowed = _allowed(np.array([mean]), _rows(series))
            for figure, form in ours.find(mean):
                lines, place = lines_like(figure), figure.place
                telling = (each for line in lines for each in line if each.place == place or each.unit <= figure.unit)
                if not lines or any(each.shows(mean, way, allowed) for each in telling for way in (form, *PLAIN)):
                    continue
                other = lines[-1][place]
                is_result = any(other.shows(number, form) for number in their_numbers)
                is_exact = len(series) == 1 and np.isclose(figure.number, form(mean), atol=0)
                # Each further sign that the figure is the result counts as one more digit.
                if figure.digits + 2 * is_result + (not is_matched) * (1 + is_exact) >= TELLING_DIGITS:
                    detail = f"the conversion prints {other.line!r}, where the original prints {figure.line!r}"
                    yield f"result {series[0].value.name}", detail, abs(other.number - figure.number)


def _wrong_result(result: _Result, rival: _Result, worker: int, step: int) -> Difference:
    call, ours, their_call, theirs = result.call, result.value, rival.call, rival.value
    errors = np.abs(ours.numbers.astype(float) - theirs.numbers)
    worst = int(np.argmax(errors))
    detail = f"{their_call.line} gives {theirs.numbers[worst]:.7g}, where {call.line} gives {ours.numbers[worst]:.7g}"
    cause = (
        "the weights agree, so this result is computed in another way"
        if call.training
        else "the weights agree, so evaluation uses other data, another formula, or the training mode of dropout"
    )
    return Difference(step, f"result {ours.name}", detail, float(errors[worst]), None, cause, worker)
