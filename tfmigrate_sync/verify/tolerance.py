"""How far float rounding can take a variable of the conversion from the original's, in one update.

Both programs begin each update from the same weights, so errors do not add up from step to step.
"""

from collections import defaultdict

import numpy as np

from tfmigrate_sync.verify.messages import State

OF_UPDATE = 1e-4  # a gradient is a long sum, whose terms are larger than the result
OF_LARGEST = 2e-6  # and where they cancel, all that is left is rounding on the scale of the model's gradients
ULPS = 4
SECOND_MOMENTS = frozenset({"v", "rms", "accumulator", "accum"})  # of Adam, RMSProp, Adagrad and Adadelta


def largest(array: np.ndarray) -> float:
    return float(np.abs(array).max(initial=0))


def same_but_for_rounding(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """For arrays of one size that were computed, not trained: initial values and inputs."""
    ours, theirs = as_float(ours).ravel(), as_float(theirs).ravel()
    allowed = ULPS * np.finfo(np.float32).eps * largest(ours[np.isfinite(ours)])
    return bool(np.isclose(ours, theirs, rtol=0, atol=allowed, equal_nan=True).all())


def as_float(array: np.ndarray) -> np.ndarray:
    return array.astype(np.result_type(array.dtype, np.float32), copy=False)


class Update:
    """One update of the original. `peaks` holds the largest change so far in each kind of variable."""

    def __init__(self, before: State, after: State, peaks: dict[str, float]) -> None:
        self.before, self.after = before, after
        self.sizes = {number: largest(self.change(number)) for number in after.values}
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
        ours = self.after.values[number]
        errors = np.atleast_1d(np.abs(as_float(ours) - theirs.reshape(ours.shape)))
        if not errors.any():
            return 0.0, 0.0
        allowed = np.broadcast_to(self.tolerance(number, theirs.dtype), errors.shape)
        with np.errstate(all="ignore"):
            worst = np.argmax(np.where(errors == 0, 0, errors / allowed))  # a NaN comes first
        return float(errors.flat[worst]), float(allowed.flat[worst])

    def tolerance(self, number: int, their_type: np.dtype | None = None) -> np.ndarray:
        ours, variable = self.after.values[number], self.after.variables[number]
        if ours.dtype.kind != "f":
            return np.zeros(())
        kind = self._kind(number)
        precision = max(np.finfo(ours.dtype).eps, np.finfo(np.float32).eps if their_type == np.float32 else 0)
        magnitude = np.maximum(np.abs(ours), np.abs(self.before.values.get(number, ours)))
        allowed = OF_UPDATE * self.sizes[number] + OF_LARGEST * self.peaks[kind] + ULPS * precision * magnitude
        moment = self._moments.get(variable.owner or variable.name)
        if moment is None or moment.shape != ours.shape or variable.slot in {*SECOND_MOMENTS, "m"}:
            return allowed
        # An adaptive optimizer divides by the gradient's own size. That magnifies the rounding of a tiny one, up to
        # a whole step the other way where the gradient is nothing but rounding.
        with np.errstate(all="ignore"):
            magnified = np.fmin(OF_LARGEST * np.sqrt(self._largest_moment / moment), 2)
        return allowed + magnified * max(self._steps[kind], self.sizes[number])

    def is_visible(self) -> bool:
        """Whether a wrong update would stand out from the rounding of the weights."""
        weights = (number for number in self.sizes if self._kind(number) == "weights")
        return any((np.abs(self.change(number)) > 10 * self.tolerance(number)).any() for number in weights)

    def _kind(self, number: int) -> str:
        return "weights" if is_weight(self.after, number) else self.after.variables[number].slot


def is_weight(state: State, number: int) -> bool:
    return state.variables[number].trainable and state.values[number].dtype.kind == "f"
