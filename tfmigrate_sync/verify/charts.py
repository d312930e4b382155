"""Collects what the report draws."""

from collections.abc import Mapping, Sequence

import numpy as np

from tfmigrate_sync.verify import results
from tfmigrate_sync.verify.arrays import distance
from tfmigrate_sync.verify.matching import Match
from tfmigrate_sync.verify.messages import Call, Value
from tfmigrate_sync.verify.tolerance import Update, is_weight
from tfmigrate_sync.verify.verdict import Coverage


class Charts:
    def __init__(self, coverage: Coverage) -> None:
        self._coverage = coverage
        self._counterpart: tuple[int, int] | None = None  # the form of the original's result, and the place of theirs

    def add_update(self, step: int, update: Update, match: Match) -> None:
        ours, compared = update.after, match.wrong | match.found
        for number, each in compared.items():
            error, allowed = each.error, each.allowed
            by_step = self._coverage.errors.setdefault(ours.variables[number].name, {})
            share = error / allowed if allowed and np.isfinite(error) else (1e9 if error else 0.0)
            by_step[step] = max(by_step.get(step, 0.0), share)
        values = {number: each.value for number, each in compared.items()}
        weights = [number for number in values if is_weight(ours, number)]
        for side, after in ("original", ours.values), ("conversion", values):
            sizes = [distance(after[n], update.before.values[n]) for n in weights]
            self._coverage.curves.setdefault(side, {})[step] = float(np.nan_to_num(np.linalg.norm(sizes)))

    def add_result(self, step: int, ours: Mapping[int, Sequence[Call]], theirs: Sequence[Call], worker: int) -> None:
        """Follows the first number that a training step returns, which is its loss as a rule."""
        if not (fetched := _numbers(ours.get(worker, ()))):
            return
        place, result = next(iter(fetched.items()))
        if self._coverage.result_name not in ("", result.name):
            return
        forms = [float(form[0]) for form in results.forms(ours, worker, 0, place)]
        given = {at: float(value.numbers[0]) for at, value in _numbers(theirs).items()}
        pairs = ((form, at) for form in range(len(forms)) for at in given)
        self._counterpart = self._counterpart or next(
            ((form, at) for form, at in pairs if np.isclose(given[at], forms[form], rtol=results.OF_RESULT)), None
        )
        form, at = self._counterpart or (0, -1)
        self._coverage.result_name = result.name
        for side, number in ("original", forms[form]), ("conversion", given.get(at, np.nan)):
            if np.isfinite(number):
                self._coverage.result_curves.setdefault(side, {})[step] = number


def _numbers(made: Sequence[Call]) -> dict[int, Value]:
    """Of the first training call, by their places."""
    returned = next((call.results for call in made if call.training), ())
    return {
        at: each
        for at, each in enumerate(returned)
        if each.binding and not each.shape and each.numbers.dtype.kind == "f"
    }
