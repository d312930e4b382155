"""Compares one copy of the conversion's variables with the original's, and raises at the first difference."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tfmigrate_sync.verify import causes, distributions, drift, inputs, matching, results
from tfmigrate_sync.verify.arrays import blocks, largest, widest_gap
from tfmigrate_sync.verify.charts import Charts
from tfmigrate_sync.verify.history import Round
from tfmigrate_sync.verify.matching import Match
from tfmigrate_sync.verify.messages import Call, Offer, State, Training
from tfmigrate_sync.verify.orders import Exchanges
from tfmigrate_sync.verify.pairing import Pairing, twins
from tfmigrate_sync.verify.tolerance import Update, is_weight, same_but_for_rounding
from tfmigrate_sync.verify.verdict import Coverage, Difference, Differs, Incomparable, Tally

SPARE_GRADIENTS = 10  # a conversion may take gradients for other ends than an update, such as to log their norm
INNER_LOOP = "step 1 disagrees, but the conversion trains in a loop inside a tf.function; make one update in each call"


class Judge:
    """`worker` is the one that holds this copy, or None if all use it."""

    def __init__(
        self, worker: int | None, training: Training, coverage: Coverage, suspects: dict[int, Difference]
    ) -> None:
        self._worker, self._training, self._coverage = worker, training, coverage
        self._stretches: dict[int, results.Stretch] = {}  # by worker, the last that was compared
        self.starts: dict[int, int] = {}  # a hash of each random variable's own initial values
        self._copied = False
        self._drift = drift.Drift()
        self._charts = Charts(coverage)
        self._suspects = suspects

    def begin(self, ours: State, theirs: State, exchanged: Exchanges) -> dict[int, np.ndarray]:
        """Compares the initial values, and returns those that the conversion is to start from."""
        if not theirs.variables:
            raise Incomparable("the conversion has no variables when its first step begins; build the model before it")
        self._pairing = pairing = Pairing(ours, theirs, exchanged)
        for number, other in pairing.pairs.items():
            variable, start = ours.variables[number], theirs.values[other]
            if variable.random:
                self.starts[number] = hash(start.tobytes())
            if same_but_for_rounding(ours.values[number], start):
                continue
            size = widest_gap(ours.values[number], start)
            if not variable.random:
                cause = "the optimizer's state starts elsewhere" if variable.slot else "another initializer, or seed"
                raise self._differs(0, variable.name, "it starts with other values", size, cause=cause)
            if model := pairing.new_twin(number, ours, theirs):
                cause = "one seed for both: a Keras initializer gives the same values at every call"
                raise self._differs(0, variable.name, f"it starts as a copy of {model}", size, cause=cause)
            if detail := distributions.contrast(
                ours.values[number], start, pairing.has_same_draws(number, ours, theirs)
            ):
                if any(variable.name in group for group in pairing.interchangeable):
                    self._coverage.interchangeable = pairing.interchangeable
                raise self._differs(0, variable.name, detail, size, cause="another initializer, or another scale of it")
            for twin in twins(number, ours):
                if twin in pairing.pairs and not same_but_for_rounding(start, theirs.values[pairing.pairs[twin]]):
                    detail = f"it does not start as a copy of {ours.variables[twin].name}"
                    raise self._differs(0, variable.name, detail, size)
            self._copied = True
            self._coverage.note(
                f"{variable.name} has too few initial values to compare as a distribution. They were copied across."
                if detail is None
                else "Random initial values were compared as distributions, then copied across."
            )
        if names := sorted(ours.variables[number].name for number in pairing.guessed):
            self._coverage.note(f"The pairing is ambiguous, and went by order of creation, for: {', '.join(names)}.")
        adopted = {other: ours.values[number] for number, other in pairing.pairs.items()}
        self._their_last = theirs.values | adopted
        return adopted

    def go_on_from(self, theirs: State) -> None:
        """A script may assign to its weights between two updates."""
        self._their_last = theirs.values

    def has_moved(self, offer: Offer, ours: State) -> bool:
        """Whether any of the conversion's weights has changed since its last update."""
        weights = (number for number in ours.variables if is_weight(ours, number))
        others = {other for number in weights for other in self._pairing.candidates(number, ours, offer.state)[:1]}
        return any(self._has_changed(other, offer.state) for other in others)

    def weights_in(self, theirs: State, ours: State) -> dict[int, np.ndarray]:
        """The conversion's values, by the original's numbers."""
        pairs = self._pairing.pairs.items()
        return {n: theirs.values[other] for n, other in pairs if is_weight(ours, n) and other in theirs.values}

    def _has_changed(self, other: int, theirs: State) -> bool:
        now = theirs.values[other]
        pairs = blocks(now, self._their_last.get(other, now))
        return any(not np.array_equal(new, old.astype(now.dtype, copy=False)) for new, old in pairs)

    def consider(self, offer: Offer, original: Round, await_edits: Callable[[], None]) -> dict[int, np.ndarray] | None:
        """Returns the values to go on with, or None if the conversion may still be in the middle of the update."""
        update, step = original.update, offer.update
        assert update
        match = matching.match(update, offer.state, self._pairing, self._required(update.after))
        workers = sorted(original.calls) if self._worker is None else [self._worker]
        extra = sum(map(_gradients, offer.calls.values())) - sum(_gradients(original.calls[w]) for w in workers)
        moved = self.has_moved(offer, update.after)
        if moved and any(is_weight(update.after, number) for number in match.wrong):
            # What the original does in a run of its own, such as clipping the weights, may be a part of the step here.
            await_edits()
            if whole := original.aftermath.joined_to(update):
                again = matching.match(whole, offer.state, self._pairing, self._required(update.after))
                update, match = (whole, again) if again.agrees else (update, match)
        if moved:
            self._check_givers(workers, offer, match.agrees)
        if match.wrong and self._training.has_kinks and match.could_be_tie(update):
            if not isinstance(error := self._explain(update, match, offer, original), Differs):
                raise error
            self._suspects.setdefault(step, error.difference)
            match.take_for_tie(update)
        if not match.agrees:
            if offer.next != "anything" and (moved or extra >= (0 if offer.next == "end" else SPARE_GRADIENTS)):
                self._chart(update, match, offer, original)
                raise self._explain(update, match, offer, original)
            return None
        if not moved and (extra < 0 or offer.calls.keys() < set(workers)):
            return None
        self._chart(update, match, offer, original)
        self._check_spare_weights(update, match, offer)
        self._check_drift(update, match, step)
        for worker in workers:
            self._account(inputs.compare_inputs(original.calls, offer.calls.get(worker, ()), worker, step), "inputs")
            self.compare_results(original.calls, offer.calls.get(worker, ()), worker, step)
        adopted = self._accept(update, match)
        self._their_last = offer.state.values | adopted
        exact = {each.number for each in match.found.values() if not each.error and each.factor == 1}
        return {other: value for other, value in adopted.items() if other not in exact}

    def compare_results(
        self, ours: Mapping[int, Sequence[Call]], theirs: Sequence[Call], worker: int, step: int
    ) -> None:
        stretch = ours[worker], theirs
        if self._copied and worker not in self._stretches:  # before training, each program saw its own random weights
            ours = {each: [call for call in made if call.training] for each, made in ours.items()}
        self._account(results.compare_results(ours, theirs, worker, step), "results")
        last, self._stretches[worker] = self._stretches.get(worker), stretch
        # Where workers take turns, the moment of an evaluation is a matter of timing.
        if last and not self._coverage.order and (moved := results.compare_moments(last, stretch, worker, step)):
            raise Differs(moved)

    def _check_givers(self, workers: list[int], offer: Offer, agrees: bool) -> None:
        """The same weights from other workers' gradients are luck: steps that are not joined may overlap."""
        givers, is_joint = sorted(offer.calls), self._training.aggregated is not None
        if givers == workers or (agrees and is_joint and set(givers) > set(workers)):
            return
        detail = f"the update is made from {_whose(givers)}, and the original's from {_whose(workers)}"
        if agrees and is_joint:
            raise Incomparable(f"at step {offer.update} the weights agree, but {detail}")
        if not is_joint and len(givers) > 1:
            subject, cause = "way of training", "the conversion is synchronous, and the original asynchronous"
        elif len(givers) == 1 < len(workers) and offer.update == 1:
            subject, cause = "way of training", "the conversion is asynchronous, and the original synchronous"
        else:
            subject, cause = (
                "number of steps",
                "a worker's loop has another bound, or another number of gradients count",
            )
        raise Differs(Difference(offer.update, subject, detail, cause=cause))

    def _check_spare_weights(self, update: Update, match: Match, offer: Offer) -> None:
        """At a small rate, a weight that only the conversion trains would take many steps to show in the others."""
        ours, theirs = update.after, offer.state
        known = {each.number for each in match.found.values()}
        for number in (n for n in ours.variables.keys() - match.found.keys() if is_weight(ours, n)):
            # A gradient that is zero in the original may be rounding here, as for a bias before a normalization.
            for other in self._pairing.candidates(number, ours, theirs):
                if number in ours.unseen or np.less_equal(*update.error(number, theirs.values[other])):
                    known.add(other)
        for other, variable in theirs.variables.items():
            if other in known or not (variable.has_gradient and self._has_changed(other, theirs)):
                continue
            # A worker may take its gradients at a copy of the weights.
            value, copied = theirs.values[other], (*update.before.values.values(), *ours.values.values())
            if not any(each.size == value.size and np.array_equal(each.ravel(), value.ravel()) for each in copied):
                detail = f"the conversion trains this weight of shape {value.shape}, and the original none like it"
                cause = "a bias or a scale that the original lacks, or a weight that it keeps frozen"
                size = widest_gap(value, self._their_last[other])
                raise self._differs(offer.update, variable.name, detail, size, cause=cause)

    def _check_drift(self, update: Update, match: Match, step: int) -> None:
        for number, each in match.found.items():
            if is_weight(update.after, number) and (multiple := self._drift.add(update, number, each.value)):
                detail = (
                    f"it gains {multiple:.2g} times its value on the original's, in {drift.UPDATES} updates in a row"
                )
                name = update.after.variables[number].name
                raise self._differs(step - drift.UPDATES + 1, name, detail, cause=causes.DECAY)

    def _required(self, ours: State) -> set[int]:
        """Optimizer state and counters may be kept in another form. If they are wrong, the weights will be."""
        statistics = {n for n, variable in ours.variables.items() if not variable.slot and ours.values[n].ndim > 0}
        return {n for n in ours.variables if is_weight(ours, n) or (n in statistics and not self._worker)}

    def _accept(self, update: Update, match: Match) -> dict[int, np.ndarray]:
        ours, coverage, adopted = update.after, self._coverage, {}
        known = self._pairing.pairs.keys() | self._required(ours)
        for number, other in match.found.items():
            variable, value = ours.variables[number], ours.values[number]
            if is_weight(ours, number):
                self._pairing.pairs[number] = other.number
                coverage.weights.add(variable.name)
            else:
                (coverage.optimizer_state if variable.slot else coverage.statistics).add(variable.name)
            # State that is nearly zero matches any such variable, and must not be written into the wrong one.
            if number in known or other.allowed < 0.01 * largest(value):
                adopted[other.number] = value if other.factor == 1 else value * other.factor
        return adopted

    def _explain(self, update: Update, match: Match, offer: Offer, original: Round) -> Exception:
        step, ours = offer.update, update.after
        if lost := self._lost_weights(ours, offer.state, match):
            return lost
        if offer.has_inner_loop and step == 1:
            return Incomparable(INNER_LOOP)
        given = {worker: made for worker, made in sorted(offer.calls.items()) if worker in original.calls}
        for worker, made in given.items():
            if difference := inputs.compare_inputs(original.calls, made, worker, step).difference:
                return Differs(difference)
        if not match.wrong:
            name = ours.variables[match.missing[0]].name
            return self._differs(step, name, "the conversion has no such variable", cause="a lost moving average")
        number = min(match.wrong, key=lambda number: (not is_weight(ours, number), number))
        hints = (inputs.hint_from_inputs(original.calls[worker], made) for worker, made in given.items())
        cause = (
            next(filter(None, hints), "")
            or causes.of_counters(update, self._their_last, offer.state)
            or causes.of_start(update, self._their_last, step, sees_all=not self._worker)
            or causes.of_update(
                update, {n: each.value for n, each in match.wrong.items()}, step, len(original.calls), self._training
            )
        )
        if step == 1 and cause.startswith(causes.OPEN) and not self._has_same_result(given, original):
            self._coverage.interchangeable = self._pairing.interchangeable
        detail = f"the original changed it by up to {update.sizes[number]:.3g}"
        if len(match.wrong) > 1:
            detail += f"; {len(match.wrong)} variables differ"
        worst = match.wrong[number]
        return self._differs(step, ours.variables[number].name, detail, worst.error, worst.allowed, cause=cause)

    def _has_same_result(self, given: Mapping[int, Sequence[Call]], original: Round) -> bool:
        """If a step's loss agrees, so does the forward pass."""
        ours = {worker: [call for call in made if call.training] for worker, made in original.calls.items()}
        return any(results.compare_results(ours, made, worker, 1).confirmed for worker, made in given.items())

    def _lost_weights(self, ours: State, theirs: State, match: Match) -> Exception | None:
        """Explains a weight for which the conversion trains nothing that started as it did."""
        weights = {n: self._pairing.candidates(n, ours, theirs) for n in ours.variables if is_weight(ours, n)}
        known = {other for others in weights.values() for other in others}
        spare = [theirs.values[n] for n in theirs.variables if is_weight(theirs, n) and n not in known]
        failed = sorted(weights.keys() & {*match.missing, *match.wrong})
        for number in (n for n in failed if not any(is_weight(theirs, other) for other in weights[n])):
            name, shape = ours.variables[number].name, ours.values[number].shape
            if any(value.shape == shape for value in spare):
                return self._differs(0, name, "it starts with other values", cause="another initializer, or seed")
            if number not in match.missing:
                continue
            if sum(value.size for value in spare) == sum(ours.values[n].size for n in failed if n in match.missing):
                return Incomparable(f"the conversion lays out its weights in another way: none is shaped like {name}")
            return self._differs(
                0, name, f"the conversion has no weight of shape {shape} for it", cause="another model"
            )
        return None

    def _account(self, tally: Tally, kind: str) -> None:
        if tally.difference:
            raise Differs(tally.difference)
        setattr(self._coverage, kind, getattr(self._coverage, kind) + len(tally.confirmed))
        self._coverage.confirmed.update(tally.confirmed)
        self._coverage.unseen.update(tally.unseen)

    def _chart(self, update: Update, match: Match, offer: Offer, original: Round) -> None:
        self._charts.add_update(offer.update, update, match)
        if not self._worker:
            first = min(original.calls)
            self._charts.add_result(offer.update, original.calls, offer.calls.get(first, ()), first)

    def _differs(self, step: int, subject: str, detail: str, *sizes: float, cause: str = "") -> Differs:
        return Differs(replace(Difference(step, subject, detail, *sizes), cause=cause, worker=self._worker))  # type: ignore[arg-type]


def _whose(workers: list[int]) -> str:
    return (
        f"the gradient of worker {workers[0]}"
        if len(workers) == 1
        else f"the gradients of workers {str(workers)[1:-1]}"
    )


def _gradients(made: Sequence[Call]) -> int:
    return sum(call.training for call in made)
