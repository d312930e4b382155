"""Finds the original's variables among those of one worker of the conversion."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from tfmigrate_sync.verify.messages import State
from tfmigrate_sync.verify.orders import Exchanges
from tfmigrate_sync.verify.tolerance import is_weight, same_but_for_rounding

NUMBERED = re.compile(r"_\d+/")  # as in dense_1/kernel: such a name says no more than the order


class Pairing:
    """Pairs by name, then by initial value, then by order, always within one shape.

    What that leaves open, such as which of two zero biases is which, the updates decide: see `candidates`.
    """

    def __init__(self, ours: State, theirs: State, exchanged: Exchanges = ()) -> None:
        self.pairs: dict[int, int] = {}
        self.guessed: set[int] = set()  # paired by order, among several of one shape
        self._alike: dict[int, list[int]] = {}  # for a weight, the variables that start with its values
        random = [number for number, variable in ours.variables.items() if variable.random]
        weights = [number for number in random if is_weight(ours, number)]
        # Once a kernel is exchanged, the names of its bias and its optimizer state mislead.
        self._pair_names(ours, theirs, weights if exchanged else ours.variables)
        named = set(self.pairs)
        for number in (number for number in weights if number not in named):
            self._pair_random(number, ours, theirs)
        numbers = {ours.variables[number].name: number for number in weights if number in self.pairs}
        self.pairs |= {numbers[name]: self.pairs[numbers[other]] for name, other in exchanged}
        by_shape = defaultdict(list)
        for name, number in numbers.items():
            if number not in named or NUMBERED.search(name) or name.replace("/", "_1/", 1) in numbers:
                by_shape[_shape(ours, number)].append(name)
        self.interchangeable = [group for group in by_shape.values() if len(group) > 1]
        for number in (number for number in random if not is_weight(ours, number) and number not in named):
            self._pair_random(number, ours, theirs)
        for number in ours.variables.keys() - self.pairs.keys():
            if is_weight(ours, number) and not ours.variables[number].random:
                free = self._free(number, ours, theirs)
                self._alike[number] = [n for n in free if same_but_for_rounding(ours.values[number], theirs.values[n])]

    def candidates(self, number: int, ours: State, theirs: State) -> list[int]:
        """The variables that may be this one, the likeliest first."""
        if number in self.pairs:
            return [self.pairs[number]] if self.pairs[number] in theirs.values else []
        free = list(self._free(number, ours, theirs))
        return [other for other in free if other in self._alike.get(number, ())] if is_weight(ours, number) else free

    def has_same_draws(self, number: int, ours: State, theirs: State) -> bool:
        """Both programs drew as many arrays of this shape, and made the variables that hold them in one order."""
        other, shape, draws = self.pairs[number], ours.values[number].shape, ours.variables[number].draws
        if not draws or (theirs.variables[other].draws, theirs.values[other].shape) != (draws, shape):
            return False
        rivals = [n for n, each in ours.variables.items() if each.draws and ours.values[n].shape == shape]
        return all(n in self.pairs and (n < number) == (self.pairs[n] < other) for n in rivals)

    def new_twin(self, number: int, ours: State, theirs: State) -> str:
        """The name of a variable that gets the same random values as this one in the conversion alone."""
        other = self.pairs[number]
        if ours.variables[number].shares_seed or not theirs.variables[other].shares_seed:
            return ""
        copies, known = set(twins(other, theirs)), set(twins(number, ours))
        return next((ours.variables[n].name for n, each in self.pairs.items() if each in copies and n not in known), "")

    def _pair_names(self, ours: State, theirs: State, numbers: Iterable[int]) -> None:
        uses = Counter(variable.name for variable in theirs.variables.values())
        by_name = {variable.name: number for number, variable in theirs.variables.items() if uses[variable.name] == 1}
        # TensorFlow 2 calls any variable so that has no name.
        by_name = {name: number for name, number in by_name.items() if name.partition(" ")[0] != "Variable"}
        for number in numbers:
            other = by_name.get(ours.variables[number].name)
            if other is not None and _shape(ours, number) == _shape(theirs, other):
                self.pairs[number] = other

    def _pair_random(self, number: int, ours: State, theirs: State) -> None:
        free = list(self._free(number, ours, theirs))
        # A moving average starts as a copy of its weight.
        copied = [self.pairs[twin] for twin in twins(number, ours) if twin in self.pairs]
        start = theirs.values[copied[0]] if copied else ours.values[number]
        if same := [other for other in free if same_but_for_rounding(start, theirs.values[other])]:
            self.pairs[number] = same[0]
            return
        varied = [other for other in free if _may_be_random(theirs.values[other])]
        if found := varied or [
            other for other in free if theirs.variables[other].trainable and is_weight(ours, number)
        ]:
            self.pairs[number] = found[0]
            if len(found) > 1:
                self.guessed.add(number)

    def _free(self, number: int, ours: State, theirs: State) -> Iterator[int]:
        taken, trainable = set(self.pairs.values()), ours.variables[number].trainable
        for other in sorted(
            theirs.variables, key=lambda other: (theirs.variables[other].trainable != trainable, other)
        ):
            if other not in taken and _shape(ours, number) == _shape(theirs, other):
                yield other


def twins(number: int, state: State) -> Iterator[int]:
    """The other variables that hold just the same values."""
    for other, value in state.values.items():
        if other != number and value.shape == state.values[number].shape and (value == state.values[number]).all():
            yield other


def _may_be_random(value: np.ndarray) -> bool:
    """Importing Keras leaves scalar variables behind that are zero."""
    return bool(value % 1 if value.size == 1 else (value != value.flat[0]).any())


def _shape(state: State, number: int) -> tuple[int, ...]:
    return state.values[number].squeeze().shape
