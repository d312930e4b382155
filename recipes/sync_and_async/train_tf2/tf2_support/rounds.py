"""Synchronous updates. The workers' threads bring their gradients together, and the last to come applies them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from . import aggregate, parcels, threads, watchers


class Gradients:
    """One optimizer's gradients. The dense ones travel as one vector, and the sparse ones stay sparse."""

    def __init__(self, pairs: Sequence[Any], sums: bool, count: int) -> None:
        self.variables, self.sums, self.count = [variable for _, variable in pairs], sums, count
        self.is_sparse = [isinstance(gradient, tf.IndexedSlices) for gradient, _ in pairs]
        self.dense = _Packing([variable for gradient, variable in pairs if not isinstance(gradient, tf.IndexedSlices)])
        self.message = (
            self.dense.pack([gradient for gradient, _ in pairs if not isinstance(gradient, tf.IndexedSlices)]),
            [(each.values, each.indices) for each, _ in pairs if isinstance(each, tf.IndexedSlices)],
        )

    def combine(self, messages: Sequence[Any]) -> Any:
        dense, sparse = zip(*messages, strict=True)
        by_variable = (zip(*each, strict=True) for each in zip(*sparse, strict=True))
        rows = [aggregate.sparse(values, indices, self.sums) for values, indices in by_variable]
        return aggregate.dense(dense, self.sums), rows

    def unpack(self, message: Any) -> list[Any]:
        dense, rows = iter(self.dense.unpack(message[0])), iter(message[1])
        return [
            tf.IndexedSlices(*next(rows), tf.constant(variable.shape.as_list())) if is_sparse else next(dense)
            for variable, is_sparse in zip(self.variables, self.is_sparse, strict=True)
        ]

    def part_in_round(self, worker: int, pending: Sequence[Any]) -> "Part":
        return Part(worker, pending, self.count)


class _Packing:
    """Puts tensors like these into one vector, because each tensor is a call over the network."""

    def __init__(self, like: Any) -> None:
        self.like, self.leaves = like, tf.nest.flatten(like)
        self.dtype = tf.float32 if all(each.dtype == tf.float32 for each in self.leaves) else tf.float64

    def pack(self, tensors: Any) -> tf.Tensor:
        vectors = [tf.reshape(tf.cast(each, self.dtype), [-1]) for each in tf.nest.flatten(tensors)]
        return tf.concat([tf.zeros([0], self.dtype), *vectors], 0)

    def unpack(self, vector: tf.Tensor) -> Any:
        parts = tf.split(vector, [each.shape.num_elements() for each in self.leaves]) if self.leaves else []
        tensors = [tf.reshape(tf.cast(part, e.dtype), e.shape) for part, e in zip(parts, self.leaves, strict=True)]
        return tf.nest.pack_sequence_as(self.like, tensors)


class _Gift(NamedTuple):
    giver: Any  # a Part
    gradients: list[Any]
    values: np.ndarray


@dataclass
class _Round:
    number: int = 0
    gifts: list[_Gift] = field(default_factory=list)


counts: dict[str, int] = {}  # the counters that have been read since the last update
_rounds: dict[tuple[str, ...], _Round] = {}
_waiting: dict[int, _Round] = {}  # by worker


class Part:
    """What one worker's step does in a round."""

    def __init__(self, worker: int, pending: Sequence[Any], count: int) -> None:
        self.worker, self.pending, self.count = worker, pending, count
        self.gradients = [update.gradients for update in pending if update.gradients]
        self.values = _Packing([update.values for update in pending])
        self.round = _rounds.setdefault(tuple(update.name for update in pending if update.gradients), _Round())
        # With more gradients than workers, each gives several.
        self.quota = max(count // len(threads.workers) + (worker < count % len(threads.workers)), 1)
        first = next(place for place, update in enumerate(pending) if update.is_joint)
        own = [place for place, update in enumerate(pending) if not update.is_joint]
        self.before = self._function([place for place in own if place < first])
        self.joint = self._function([place for place in range(len(pending)) if place not in own])
        self.after = self._function([place for place in own if place > first])

    def _function(self, places: list[int]) -> Callable[..., object]:
        """Applies the updates at these places of the list."""

        def apply(values: tf.Tensor, gradients: Sequence[Any] = ()) -> None:
            given, combined = self.values.unpack(values), iter(gradients)
            for place in places:
                if joint := self.pending[place].gradients:
                    given[place] = joint.unpack(next(combined)), given[place]
            parcels.apply([self.pending[place] for place in places], [given[place] for place in places])

        return tf.function(apply, autograph=False, reduce_retracing=True) if places else lambda values: None

    def message(self, pending: Sequence[Any]) -> Any:
        """What the step returns for the round, in place of making its updates."""
        gradients = [update.gradients.message for update in pending if update.gradients]
        return gradients, self.values.pack([update.values for update in pending])

    def take_part(self, run_step: Callable[[], Any]) -> Any:
        """Runs the step. Returns its values when the update has been applied, or its gradient dropped."""
        watchers.note_step(self.worker)
        if not threads.visits("round", self.worker):  # what a worker assigns before its first step counts for all
            threads.reach("round", self.worker)
            timeout = threads.HEAD_START if self.count < len(threads.workers) else None
            threads.wait_for(threads.workers, "round", "end", excused=watchers.watching, timeout=timeout)
        number = self.round.number
        results, message = run_step()
        gift = _Gift(self, *message)
        with threads.changed:
            if self.round.number != number:  # the gradient is from older weights
                self.before(gift.values)
                self.after(gift.values)
                return results
            self.round.gifts.append(gift)
            if sum(each.giver.worker == self.worker for each in self.round.gifts) >= self.quota:
                _waiting[self.worker] = self.round
                threads.changed.wait_for(lambda: self.round.number != number or self._is_complete())
                if self.round.number == number:
                    self._close()
        return results

    def _is_complete(self) -> bool:
        loops_ended = threads.visits("end", self.worker)
        left = {each for each in threads.workers if threads.visits("end", each) > loops_ended}
        left |= threads.finished | watchers.watching
        if len(self.round.gifts) >= self.count:
            return True
        if any(each not in _waiting and each not in left for each in threads.workers):
            return False
        if self.count >= len(threads.workers) and any(each is not self.round for each in _waiting.values()):
            raise RuntimeError("The workers ran different updates in the same step.")
        return True

    def _close(self) -> None:
        gifts = sorted(self.round.gifts, key=lambda gift: gift.giver.worker)
        messages = zip(*(gift.gradients for gift in gifts), strict=True)
        combined = [each.combine(theirs) for each, theirs in zip(self.gradients, messages, strict=True)]
        for gift in gifts:
            gift.giver.before(gift.values)
        gifts[0].giver.joint(gifts[0].values, combined)
        for gift in gifts:
            gift.giver.after(gift.values)
            _waiting.pop(gift.giver.worker, None)
        self.round.number += 1
        self.round.gifts.clear()
        counts.clear()
        threads.changed.notify_all()
