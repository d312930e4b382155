"""Gives NumPy and `random` the same state in both programs, and another in each worker."""

import random
import sys
import time
from collections.abc import Callable
from functools import wraps
from numbers import Real
from typing import Any

import numpy as np

from tfmigrate_sync.verify.probes.observer import Observer

BASE = 20151109
DAY = 24 * 3600


def fix(observer: Observer) -> None:
    def entropy(bits: int = 32) -> int:
        # No counter: the two programs need not make the same number of generators.
        return BASE + observer.worker + (observer.updates << 12)

    def replacing_chance(seed: Callable[..., None]) -> Callable[..., None]:
        @wraps(seed)
        def fixed(*arguments: Any, **keywords: Any) -> None:
            chosen = next(iter((*arguments, *keywords.values())), None)
            if chosen is None or (isinstance(chosen, Real) and abs(float(chosen) - time.time()) < DAY):
                return seed(entropy())
            return seed(*arguments, **keywords)

        return fixed

    # Every unseeded RandomState, default_rng and SeedSequence draws its entropy here.
    np.random.bit_generator.randbits = entropy  # type: ignore[attr-defined]
    np.random.seed, random.seed = replacing_chance(np.random.seed), replacing_chance(random.seed)
    np.random.seed()
    random.seed()

    seed_instance, randint, for_libraries = random.Random.seed, random.randint, random.Random(BASE)

    def seed_users_instance(self: random.Random, a: Any = None, version: int = 2) -> None:
        # Libraries keep real entropy: tempfile makes its names from it.
        callers = (frame for frame in (sys._getframe(1), sys._getframe(1).f_back) if frame)
        seed_instance(self, entropy() if a is None and any(map(observer.source.is_users, callers)) else a, version)

    def users_randint(a: int, b: int) -> int:
        # Keras draws a seed for each initializer this way, which would move the script's own sequence on.
        from_keras = sys._getframe(1).f_globals.get("__name__", "").startswith(("keras.", "tf_keras."))
        return for_libraries.randint(a, b) if from_keras else randint(a, b)

    random.Random.seed = seed_users_instance  # type: ignore[method-assign]
    random.randint = users_randint
