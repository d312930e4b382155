"""Finds each of the original's variables among the conversion's after an update, and measures its error."""

from dataclasses import dataclass, field

import numpy as np

from tfmigrate_sync.verify import ties
from tfmigrate_sync.verify.arrays import BLOCK, nearest
from tfmigrate_sync.verify.messages import State
from tfmigrate_sync.verify.pairing import Pairing
from tfmigrate_sync.verify.tolerance import Update, is_weight

FEWEST_TO_SCALE = 4  # elements; fewer are a multiple of too many things
PROPORTIONAL = 0.95  # a cosine


@dataclass(frozen=True)
class Counterpart:
    number: int  # in the conversion
    value: np.ndarray  # in the original's units
    error: float
    allowed: float
    factor: float = 1.0  # Keras keeps a momentum multiplied by the rate


@dataclass
class Match:
    """By the original's numbers."""

    found: dict[int, Counterpart] = field(default_factory=dict)
    wrong: dict[int, Counterpart] = field(default_factory=dict)
    missing: list[int] = field(default_factory=list)
    optional: dict[int, Counterpart] = field(default_factory=dict)  # not found, and perhaps kept in another form

    @property
    def agrees(self) -> bool:
        return not (self.wrong or self.missing)

    def could_be_tie(self, update: Update) -> bool:
        """A tie changes gradients, so it cannot show in a statistic of the forward pass."""
        return not self.missing and all(
            (is_weight(update.after, number) or update.after.variables[number].owner)
            and ties.could_be_tie(update, number, each.value)
            for number, each in self.wrong.items()
        )

    def take_for_tie(self, update: Update) -> None:
        near = {n: each for n, each in self.optional.items() if ties.could_be_tie(update, n, each.value)}
        self.found |= self.wrong | near
        self.wrong = {}


def match(update: Update, theirs: State, pairing: Pairing, required: set[int]) -> Match:
    result, ours = Match(), update.after
    # Large changes choose first, since a variable that hardly moves is like many others.
    numbers = sorted(ours.variables, key=lambda number: (not is_weight(ours, number), -update.sizes[number]))
    numbers = [n for n in numbers if n not in ours.unseen and (n in pairing.pairs or update.sizes[n])]

    def free(number: int) -> list[int]:
        taken = {each.number for each in result.found.values()}
        return [other for other in pairing.candidates(number, ours, theirs) if other not in taken]

    failed: dict[int, Counterpart] = {}
    for number in numbers:
        if not (others := free(number)):
            result.missing += [number] * (number in required)
            continue
        other = _closest(ours, number, theirs, others)
        best = Counterpart(other, theirs.values[other], *update.error(number, theirs.values[other]))
        (result.found if best.error <= best.allowed else failed)[number] = best
    # Multiples come last: after one update, a momentum and a moving average of a bias are multiples of each other.
    for number, best in failed.items():
        paired = number in pairing.pairs
        if not paired and ours.variables[number].slot:
            best = _multiple(update, number, theirs, free(number)) or best
        if best.error <= best.allowed:
            result.found[number] = best
        else:
            (result.wrong if paired or number in required else result.optional)[number] = best
    return result


def _closest(ours: State, number: int, theirs: State, others: list[int]) -> int:
    if is_weight(ours, number):
        others = [other for other in others if theirs.variables[other].trainable] or others[:1]
    return nearest(ours.values[number], {other: theirs.values[other] for other in others})


def _multiple(update: Update, number: int, theirs: State, others: list[int]) -> Counterpart | None:
    """The factor is read from the stretch around the largest element, and then has to hold for all."""
    whole = update.after.values[number].ravel()
    start = max(0, int(max(whole.argmax(), whole.argmin(), key=lambda place: abs(whole[place]))) - BLOCK)
    part = slice(start, start + 2 * BLOCK)
    ours = whole[part].astype(float)
    states = {n: theirs.values[n].ravel()[part].astype(float) for n in others if not theirs.variables[n].trainable}
    if ours.size < FEWEST_TO_SCALE or not states:
        return None
    with np.errstate(all="ignore"):
        products = {other: ours @ value for other, value in states.items()}
        cosines = {
            n: np.nan_to_num(abs(products[n]) / np.linalg.norm(ours) / np.linalg.norm(states[n])) for n in states
        }
    other = max(states, key=cosines.__getitem__)
    if cosines[other] < PROPORTIONAL:
        return None
    factor = float(products[other] / (ours @ ours))
    value = theirs.values[other] / factor
    return Counterpart(other, value, *update.error(number, value), factor)
