"""How far float rounding can take a variable of the conversion from the original's, in one update.

Both programs begin each update from the same weights, so errors do not add up from step to step.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tfmigrate_sync.verify.arrays import as_float, blocks, finite, gaps, largest, widest_gap
from tfmigrate_sync.verify.messages import State

OF_UPDATE = 1e-4  # a gradient is a long sum, whose terms are larger than the result
OF_LARGEST = 2e-6  # and where they cancel, all that is left is rounding on the scale of the model's gradients
ULPS = 4
SECOND_MOMENTS = frozenset({"v", "rms", "accumulator", "accum"})  # of Adam, RMSProp, Adagrad and Adadelta


def same_but_for_rounding(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """For arrays of one size that were computed, not trained: initial values and inputs."""
    allowed = ULPS * np.finfo(np.float32).eps * largest(finite(ours))
    return all(
        gaps(one, other).max() <= allowed or np.isclose(one, other, rtol=0, atol=allowed, equal_nan=True).all()
        for one, other in blocks(ours, theirs)
    )


class Update:
    """One update of the original. `peaks` holds the largest change so far in each kind of variable."""

    def __init__(self, before: State, after: State, peaks: dict[str, float]) -> None:
        self.before, self.after = before, after
        self.sizes = {number: widest_gap(*self._ends(number)) for number in after.values}
        self.peaks = defaultdict(float, peaks)
        self._steps: defaultdict[str, float] = defaultdict(float)  # the largest change of this update, by kind
        self._moments: dict[str, np.ndarray] = {}
        for number, variable in after.variables.items():
            if kind := self._kind(number):
                self._steps[kind] = max(self._steps[kind], self.sizes[number])
                self.peaks[kind] = max(self.peaks[kind], self.sizes[number])
            if variable.slot in SECOND_MOMENTS:
                self._moments[variable.owner] = after.values[number]
        self._largest_moment = max(map(largest, self._moments.values()), default=0.0)

    def change(self, number: int) -> np.ndarray:
        after = as_float(self.after.values[number])
        return after - self.before.values.get(number, after)

    def error(self, number: int, theirs: np.ndarray) -> tuple[float, float]:
        """The error and the tolerance of the element that is furthest out, measured in tolerances."""
        worst, furthest = (0.0, 0.0), 0.0
        for (ours, other), own in zip(blocks(self.after.values[number], theirs), self._blocks(number), strict=True):
            if not (errors := gaps(ours, other)).any():
                continue
            allowed = self._tolerance(number, theirs.dtype, *own)
            with np.errstate(all="ignore"):
                shares = errors / allowed
            if math.isnan(shares.max()):
                shares[errors == 0] = 0
            place = shares.argmax()  # a NaN comes first
            if not shares[place] <= furthest:
                worst, furthest = (float(errors[place]), float(allowed[place])), shares[place]
            if math.isnan(furthest):
                break
        return worst

    def is_visible(self) -> bool:
        """Whether a wrong update would stand out from the rounding of the weights."""
        return any(
            (gaps(*own[:2]) > 10 * self._tolerance(number, None, *own)).any()
            for number, size in self.sizes.items()
            if size and is_weight(self.after, number)
            for own in self._blocks(number)
        )

    def _ends(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The values before and after. An infinite one, such as a best loss so far, must not widen the tolerance."""
        after = self.after.values[number]
        before = self.before.values.get(number, after)
        return (before, after) if is_weight(self.after, number) else (finite(before), finite(after))

    def _blocks(self, number: int) -> Iterator[list[np.ndarray]]:
        """Of the two ends, and of the second moment if an optimizer divides this variable's change by one."""
        variable, (before, after) = self.after.variables[number], self._ends(number)
        moment = self._moments.get(variable.owner or variable.name)
        if moment is None or moment.shape != after.shape or variable.slot in {*SECOND_MOMENTS, "m"}:
            return blocks(before, after)
        return blocks(before, after, moment)

    def _tolerance(
        self,
        number: int,
        their_type: np.dtype | None,
        before: np.ndarray,
        after: np.ndarray,
        moment: np.ndarray | None = None,
    ) -> np.ndarray:
        """For one block."""
        our_type, kind = self.after.values[number].dtype, self._kind(number)
        if our_type.kind != "f":
            return np.zeros_like(after)
        precision = float(max(np.finfo(our_type).eps, np.finfo(np.float32).eps if their_type == np.float32 else 0))
        magnitude = np.maximum(np.abs(before), np.abs(after))
        allowed = OF_UPDATE * self.sizes[number] + OF_LARGEST * self.peaks[kind] + ULPS * precision * magnitude
        if moment is None:
            return allowed
        # An adaptive optimizer divides by the gradient's own size. That magnifies the rounding of a tiny one, up to
        # a whole step the other way where the gradient is nothing but rounding.
        with np.errstate(all="ignore"):
            magnified = np.fmin(OF_LARGEST * np.sqrt(self._largest_moment / moment), 2)
        return allowed + magnified * max(self._steps[kind], self.sizes[number])

    def _kind(self, number: int) -> str:
        return "weights" if is_weight(self.after, number) else self.after.variables[number].slot


def is_weight(state: State, number: int) -> bool:
    return state.variables[number].trainable and state.values[number].dtype.kind == "f"
