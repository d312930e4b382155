"""Reads the likely cause of a wrong update from its numbers."""

import math

import numpy as np

from tfmigrate_sync.verify.arrays import as_float
from tfmigrate_sync.verify.messages import State, Training
from tfmigrate_sync.verify.tolerance import SECOND_MOMENTS, Update, is_weight, same_but_for_rounding

FITS = 0.02  # the share of an error that an explanation may leave over
FEWEST_TO_FIT = 6  # elements; two factors explain too much of fewer
OPEN = "no single factor", "the conversion does not train", "the original does not train"  # how such causes begin
DECAY = "the error is proportional to the weights: weight decay or a regularizer is lost, added or scaled"
SPARSE = (
    "only tables with sparse gradients differ: SyncReplicasOptimizer averages a row over the workers that touched it, "
    "and an optimizer may treat the other rows in its own way"
)


def of_update(update: Update, theirs: dict[int, np.ndarray], step: int, workers: int, training: Training) -> str:
    """`theirs` holds the conversion's values of the variables that differ, by the original's numbers."""
    weights = [number for number in theirs if is_weight(update.after, number)]
    if not weights:
        if all(np.array_equal(value.ravel(), update.before.values[n].ravel()) for n, value in theirs.items()):
            return "the conversion leaves it as it was: it updates it never, or before the weights"
        return "the weights agree, so look at how this variable is updated: its decay, and its order among the workers"
    before = np.concatenate([as_float(update.before.values[number]).ravel() for number in weights])
    ours = np.concatenate([update.change(number).ravel() for number in weights]).astype(float)
    changes = (np.concatenate([theirs[number].ravel() for number in weights]) - before).astype(float)
    if not np.isfinite(changes).all():
        return "the conversion's update is not finite"
    if not changes.any():
        return "the conversion does not train it"
    if not ours.any():
        return "the original does not train it"
    are_tables = {update.after.variables[number].name for number in weights} <= training.tables
    if are_tables and training.aggregated and len(weights) < sum(is_weight(update.after, n) for n in update.sizes):
        return SPARSE
    # Small updates of large weights are themselves mostly rounding.
    error = np.linalg.norm(changes - ours)
    slack = float(min(FITS * error + np.linalg.norm(np.spacing(before)), error / 2))
    if (ratio := _multiple(changes, ours, slack)) is not None:
        rows = f"; or, {SPARSE}" * bool(are_tables and training.aggregated and ratio < 1)
        return f"the update is {_ratio(ratio)} times the original's: {_of_ratio(ratio, step, workers, training)}{rows}"
    if _multiple(changes - ours, before.astype(float), slack) is not None:
        return DECAY
    if cause := _of_momentum(update, weights, changes, ours, slack):
        return cause
    suspects = ["the loss", "where gradients are clipped or aggregated"]
    if training.has_pipeline:
        suspects.insert(0, "the order of the data, and the size of each batch")
    if training.has_noise:
        suspects.insert(0, "the rate of dropout or other noise" + ", and that its seed moves on" * (step > 1))
    if slots := {variable.slot for variable in update.after.variables.values()} - {""}:
        start = "the optimizer's epsilon and the start of its state" if slots & SECOND_MOMENTS else "the optimizer"
        suspects.insert(0, start if step == 1 else "the optimizer's momentum, decay or schedule")
    return f"no single factor explains it; check {'; '.join(suspects)}"


def of_counters(update: Update, their_last: dict[int, np.ndarray], theirs: State) -> str:
    def is_counter(value: np.ndarray) -> bool:
        return value.dtype.kind == "i" and not value.ndim

    ours = max([1, *(size for number, size in update.sizes.items() if is_counter(update.after.values[number]))])
    for number, value in theirs.values.items():
        if is_counter(value) and (rise := value - their_last.get(number, value)) > ours:
            name = theirs.variables[number].name
            return f"{name} went up by {rise}; if one call makes several updates, verify cannot follow them"
    return ""


def of_start(update: Update, their_last: dict[int, np.ndarray], step: int, sees_all: bool) -> str:
    """Only the chief is sure to see the optimizer's state."""
    ours = update.before
    for number, start in ours.values.items():
        if step == 1 and ours.variables[number].slot and start.ndim and start.any():
            theirs = [value for value in their_last.values() if value.size == start.size and value.ndim]
            weights = [n for n, value in ours.values.items() if value.size == start.size and is_weight(ours, n)]
            is_seen = sees_all or len(theirs) > len(weights)
            if is_seen and not any(same_but_for_rounding(start, value) for value in theirs):
                name = ours.variables[number].name
                return f"{name} starts at {start.flat[0]:.3g}, and no variable of the conversion does"
    return ""


def _of_momentum(update: Update, weights: list[int], changes: np.ndarray, ours: np.ndarray, slack: float) -> str:
    """An update is a multiple of the velocity before it, plus a part from the new gradient. Either may be scaled."""
    before = update.before
    velocities = {each.owner: before.values[n] for n, each in before.variables.items() if each.slot == "momentum"}
    names = [before.variables[number].name for number in weights]
    if ours.size < FEWEST_TO_FIT or not velocities.keys() >= set(names):
        return ""
    velocity = np.concatenate([velocities[name].ravel() for name in names]).astype(float)
    if _multiple(changes - ours, velocity, slack) is not None:
        return "the error is proportional to the velocity: another momentum, or a rate that is kept inside it"
    basis = np.stack([ours, velocity], 1)
    factors = np.linalg.lstsq(basis, changes)[0]
    if np.linalg.norm(changes - basis @ factors) <= slack:
        return f"the new gradient counts {_ratio(factors[0])} times as much: the learning rate follows another schedule"
    return ""


def _multiple(target: np.ndarray, basis: np.ndarray, slack: float) -> float | None:
    if not basis.any():
        return None
    ratio = float(target @ basis / (basis @ basis))
    return ratio if np.linalg.norm(target - ratio * basis) <= slack else None


def _ratio(ratio: float) -> str:
    return str(float(f"{ratio:.4g}"))


def _of_ratio(ratio: float, step: int, workers: int, training: Training) -> str:
    if step > 1:
        return "the learning rate follows another schedule"
    if ratio < 0:
        return "the sign of the loss or of the update"
    for count in {workers, training.aggregated or 1} - {1}:
        if math.isclose(ratio, count, rel_tol=1e-2):
            return "a sum where the original averaged"
        if math.isclose(ratio, 1 / count, rel_tol=1e-2):
            return "a mean where the original summed, or a second division by the number of workers"
    return "another learning rate, or another scale of the loss"
