"""Notes whether a program's datasets are shuffled anew in each epoch. While it is verified, none is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tensorflow.python.data.ops import cache_op, repeat_op, shuffle_op
from tensorflow.python.data.ops.dataset_ops import DatasetV1Adapter

from tfmigrate_sync.verify.messages import Shuffling


@dataclass
class _Shuffle:
    line: str
    is_fixed: bool
    is_repeated: bool = False


class Shuffles:
    """`here` gives the user's line that is running."""

    def __init__(self, here: Callable[[], str]) -> None:
        self._here = here
        self._made: list[_Shuffle] = []

    def install(self) -> None:
        shuffle, cache, repeat = shuffle_op._shuffle, cache_op._cache, repeat_op._repeat

        def shuffle_once(dataset: Any, size: Any, seed: Any = None, anew: Any = None, name: Any = None) -> Any:
            # The two generations of the op reseed in different ways for a second epoch.
            shuffled = shuffle(dataset, size, seed, False, name=name)
            shuffled.noted_shuffle = _Shuffle(self._here(), is_fixed=anew is False)
            self._made.append(shuffled.noted_shuffle)
            return shuffled

        def note_cache(dataset: Any, *arguments: Any, **keywords: Any) -> Any:
            for each in _shuffles_in(dataset):
                each.is_fixed |= not each.is_repeated
            return cache(dataset, *arguments, **keywords)

        def note_repeat(dataset: Any, count: Any, *arguments: Any, **keywords: Any) -> Any:
            for each in _shuffles_in(dataset):
                each.is_repeated |= not (isinstance(count, int) and count == 1)
            return repeat(dataset, count, *arguments, **keywords)

        shuffle_op._shuffle, cache_op._cache, repeat_op._repeat = shuffle_once, note_cache, note_repeat

    def summary(self) -> Shuffling | None:
        """None if the datasets differ in this, or if it depends on how they are iterated."""
        if self._made and all(each.is_fixed for each in self._made):
            return Shuffling(False, self._made[0].line)
        repeated = [each for each in self._made if each.is_repeated]
        return Shuffling(True, repeated[0].line) if repeated and not any(each.is_fixed for each in self._made) else None


def _shuffles_in(dataset: Any) -> Iterator[_Shuffle]:
    waiting, seen = [dataset], set()
    while waiting:
        if id(each := waiting.pop()) not in seen:
            seen.add(id(each))
            if noted := getattr(each, "noted_shuffle", None):
                yield noted
            waiting += [each._dataset] if isinstance(each, DatasetV1Adapter) else each._inputs()
