"""Makes TensorFlow's random ops give the same numbers in both programs.

A draw becomes a function of the worker, its own size and a count. During training the count is the number of
updates, so that it does not matter how a program orders or traces its ops. Before training it is the number of
earlier draws of that shape, so that two layers of one shape do not start alike.

Normal draws are quantiles of uniform ones. So two initializers that differ still put their values in one order, which
shows the difference even in a small layer.
"""

import math
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial, wraps
from typing import Any

import numpy as np
from tensorflow.python.data.ops import map_op, structured_function
from tensorflow.python.data.util import random_seed as dataset_seed
from tensorflow.python.eager import context
from tensorflow.python.framework import constant_op, dtypes, ops, tensor_util
from tensorflow.python.ops import array_ops, array_ops_stack, gen_math_ops, gen_random_ops, math_ops, sort_ops
from tensorflow.python.ops import gen_stateless_random_ops as stateless
from tensorflow.python.ops import gen_stateless_random_ops_v2 as keyed

from tfmigrate_sync.verify.probes import samplers
from tfmigrate_sync.verify.probes.draws import Draws, fixed_seed

# What the replacements below put into a graph, and the random ops that have no replacement.
SHARED_OPS = frozenset({"StatelessRandomUniform", "StatelessRandomUniformInt", "StatelessMultinomial"})
UNSHARED_OPS = frozenset(
    {"RandomGamma", "RandomPoisson", "RandomPoissonV2", "ParameterizedTruncatedNormal"}
    | {f"{name}UnigramCandidateSampler" for name in ("Fixed", "Learned", "ThreadUnsafe")}
)
TRUNCATION = 2  # standard deviations

Key = Callable[[Callable[[], int], bool], tuple[Any, Any]]


class _Tracing(threading.local):
    def __init__(self) -> None:
        self.draws: list[Counter[object]] = []  # so far, in each tf.data function that this thread is tracing


class Noise:
    """`key(earlier, is_stateful)` gives the worker and the count, perhaps as tensors.

    `earlier()` numbers a draw before training.
    Ops that fill a queue get no count, and repeat one draw. So with `has_queues`, do those of tf.data.
    """

    def __init__(self, worker: Callable[[], int], key: Key, has_queues: bool = False) -> None:
        self._worker, self._key, self._has_queues = worker, key, has_queues
        self._draws: Counter[object] = Counter()
        self.draws = Draws()
        self._first_counts: dict[Hashable, Any] = {}  # of the stateless draws that were made eagerly
        self._tracing = _Tracing()

    def install(self) -> None:
        for stateful, with_key, replacement in (
            ("random_uniform", "stateless_random_uniform_v2", stateless.stateless_random_uniform),
            ("random_standard_normal", "stateless_random_normal_v2", partial(_normal, math.inf)),
            ("truncated_normal", "stateless_truncated_normal_v2", partial(_normal, TRUNCATION)),
        ):
            self._replace_floats(stateful, with_key, replacement)
        self._replace_others()
        self._fix_datasets()
        samplers.share()

    @property
    def _keeps_state(self) -> bool:
        return bool(self._tracing.draws) and not self._has_queues

    def _replace_floats(self, stateful_name: str, keyed_name: str, replacement: Callable[..., Any]) -> None:
        stateful = getattr(gen_random_ops, stateful_name)

        def draw(shape: Any, dtype: Any = dtypes.float32, name: str | None = None, **given: Any) -> Any:
            if self._keeps_state:
                return stateful(shape, dtype, name=name, **self._dataset_seeds())
            return replacement(shape, self._seed(stateful_name, shape, given), dtype, name)

        setattr(gen_random_ops, stateful_name, draw)
        setattr(keyed, keyed_name, draw)  # Keras and tf.random.Generator draw through these

    def _replace_others(self) -> None:
        integers, multinomial, shuffle = (
            gen_random_ops.random_uniform_int,
            gen_random_ops.multinomial,
            gen_random_ops.random_shuffle,
        )

        def draw_integers(shape: Any, minval: Any, maxval: Any, name: str | None = None, **given: Any) -> Any:
            if self._keeps_state:
                return integers(shape, minval, maxval, name=name, **self._dataset_seeds())
            return stateless.stateless_random_uniform_int(
                shape, self._seed("integers", shape, given), minval, maxval, name
            )

        def draw_classes(logits: Any, num_samples: Any, output_dtype: Any = None, **_: Any) -> Any:
            if self._keeps_state:
                return multinomial(logits, num_samples, output_dtype=output_dtype, **self._dataset_seeds())
            seed = self._seed("classes", array_ops.shape(logits), {})
            return stateless.stateless_multinomial(logits, num_samples, seed, output_dtype)

        def draw_order(value: Any, name: str | None = None, **_: Any) -> Any:
            value = ops.convert_to_tensor(value)
            if self._keeps_state or value.shape.rank == 0:
                return shuffle(value, name=name, **(self._dataset_seeds() if self._keeps_state else {}))
            order = sort_ops.argsort(gen_random_ops.random_uniform(array_ops.shape(value)[:1]))
            return array_ops.ensure_shape(array_ops.gather(value, order), value.shape, name)

        gen_random_ops.random_uniform_int = keyed.stateless_random_uniform_int_v2 = draw_integers
        gen_random_ops.multinomial, gen_random_ops.random_shuffle = draw_classes, draw_order

    def _seed(self, kind: str, shape: Any, given: dict[str, Any]) -> Any:
        shape, seed = ops.convert_to_tensor(shape, preferred_dtype=dtypes.int32), fixed_seed(given)

        def earlier() -> int:
            known = tensor_util.constant_value(shape)
            key = self._worker(), kind, None if known is None else tuple(known.flat)
            draws = [self._draws, *self._tracing.draws][-1]
            draws[key] += 1
            self.draws.add(*key, seed)
            return 1 - draws[key]  # negative, so that only the first can meet a count of updates

        size = math_ops.reduce_prod(math_ops.cast(shape, dtypes.int64))
        worker, count = (
            (self._worker(), np.int64(earlier())) if self._tracing.draws else self._key(earlier, "key" not in given)
        )
        # A stateless op gives the same numbers whenever it is given the same seed.
        if seed and "key" in given and context.executing_eagerly():
            count = self._first_counts.setdefault((worker, kind, *shape.numpy(), seed), count)
        elif seed and "key" in given:
            count = math_ops.minimum(count, 0)
        return array_ops_stack.stack([size + worker * (1 << 40), count])

    def _dataset_seeds(self) -> dict[str, int]:
        """A pipeline runs ahead of the updates, so its ops stay stateful, and are seeded in their order."""
        self._tracing.draws[-1]["seeded"] += 1
        return {"seed": self._worker() + 1, "seed2": self._tracing.draws[-1]["seeded"]}

    def _fix_datasets(self) -> None:
        wrapper = structured_function.StructuredFunctionWrapper
        trace = wrapper.__init__

        def trace_pipeline_function(*arguments: Any, **keywords: Any) -> None:
            self._tracing.draws.append(Counter())
            try:
                trace(*arguments, **keywords)
            finally:
                self._tracing.draws.pop()

        def seeds(seed: Any) -> tuple[Any, Any]:
            chosen = (self._worker() + 1, 1) if seed is None else (seed, 2)
            return math_ops.cast(chosen[0], dtypes.int64), constant_op.constant(chosen[1], dtypes.int64)

        wrapper.__init__ = trace_pipeline_function
        dataset_seed.get_seed = seeds
        map_op._map_v1, map_op._map_v2 = _in_order(map_op._map_v1), _in_order(map_op._map_v2)


def _normal(bound: float, shape: Any, seed: Any, dtype: Any, name: str | None) -> Any:
    exact = dtypes.float64 if dtype == dtypes.float64 else dtypes.float32
    uniform = stateless.stateless_random_uniform(shape, seed, exact) + np.finfo(exact.as_numpy_dtype).epsneg  # never 0
    share = math.erf(bound / math.sqrt(2))
    return math_ops.cast(gen_math_ops.ndtri(0.5 + share * (uniform - 0.5)), dtype, name)


def _in_order(map_dataset: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(map_dataset)
    def map_in_order(dataset: Any, function: Any = None, *_: Any, **keywords: Any) -> Any:
        return map_dataset(dataset, function or keywords["map_func"])

    return map_in_order
