"""What a program's own seeds would make of its random ops, though `noise` gives them other numbers."""

from collections.abc import Callable, Hashable, Mapping
from numbers import Integral
from typing import Any

from tensorflow.python.eager import context
from tensorflow.python.framework import ops, tensor_util

from tfmigrate_compat.sync.graphs import Subgraph, in_order

Shape = tuple[int, ...] | None


class Draws:
    """Those made before training."""

    def __init__(self) -> None:
        self._workers: dict[Shape, list[int]] = {}
        self._seeded: set[Hashable] = set()
        self._repeated: set[Shape] = set()

    def add(self, worker: int, kind: str, shape: Shape, seed: Hashable) -> None:
        self._workers.setdefault(shape, []).append(worker)
        if seed and (worker, kind, shape, seed) in self._seeded:
            self._repeated.add(shape)
        self._seeded.add((worker, kind, shape, seed))

    def count(self, shape: Shape) -> int:
        """0 unless all are the first worker's, and each has a seed of its own."""
        workers = self._workers.get(shape, [])
        return 0 if any(workers) or self.repeats(shape) else len(workers)

    def repeats(self, shape: Shape) -> bool:
        return shape in self._repeated


class Reseeding:
    """`tf.random.set_seed` takes stateful ops back to where they were when that seed was first set."""

    def __init__(self, worker: Callable[[], int]) -> None:
        self._worker = worker
        self._pending: dict[int, object] = {}  # by worker, the seed that it has set since its last step
        self._first: dict[tuple[int, object], int] = {}  # by worker and seed, its updates until then
        self._setbacks: dict[int, int] = {}

    def install(self) -> None:
        set_seed = context.set_global_seed

        def set_and_note(seed: object) -> None:
            set_seed(seed)
            if isinstance(seed, Integral):
                self._pending[self._worker()] = seed

        context.set_global_seed = set_and_note

    def begin_step(self, worker: int, updates: int) -> None:
        if worker in self._pending:
            self._setbacks[worker] = updates - self._first.setdefault((worker, self._pending.pop(worker)), updates)

    def setback(self, worker: int) -> int:
        """In updates."""
        return self._setbacks.get(worker, 0)


def fixed_seed(keywords: Mapping[str, Any]) -> Hashable:
    """From the arguments of a random op. None if it has no seed, or one that the running graph computes."""
    if "key" not in keywords:
        seeds = keywords.get("seed"), keywords.get("seed2")
        return seeds if any(seeds) else None
    parts = [ops.convert_to_tensor(keywords[name]) for name in ("key", "counter")]
    if all(isinstance(part, ops.EagerTensor) for part in parts):
        return tuple(part.numpy().tobytes() for part in parts)
    sources = in_order(Subgraph([part for part in parts if not isinstance(part, ops.EagerTensor)], ()).ops)
    if any(each.type.startswith("Placeholder") or each._is_stateful for each in sources):
        return None
    return tuple(tensor_util.constant_value(each.outputs[0]).tobytes() for each in sources if each.type == "Const")
