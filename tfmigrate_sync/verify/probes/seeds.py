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


class Seeds:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._for_libraries = random.Random(BASE)
        self._wrappers: set[Callable[..., Any]] = set()

    def install(self) -> None:
        seed_instance, is_users = random.Random.seed, self._observer.source.is_users

        def seed_users_instance(instance: random.Random, a: Any = None, version: int = 2) -> None:
            # Libraries keep real entropy: tempfile makes its names from it.
            callers = (frame for frame in (sys._getframe(1), sys._getframe(1).f_back) if frame)
            seed_instance(instance, self._entropy() if a is None and any(map(is_users, callers)) else a, version)

        # Every unseeded RandomState, default_rng and SeedSequence draws its entropy here.
        np.random.bit_generator.randbits = self._entropy  # type: ignore[attr-defined]
        random.Random.seed = seed_users_instance  # type: ignore[assignment,method-assign]
        self.start_worker()

    def start_worker(self) -> None:
        """Goes through the modules, whose functions a coordinator may have replaced with some for each thread."""
        for module, name, wrap in (
            (np.random, "seed", self._replacing_chance),
            (random, "seed", self._replacing_chance),
            (random, "randint", self._keeping_keras_apart),
        ):
            if getattr(module, name) not in self._wrappers:
                self._wrappers.add(wrapper := wrap(getattr(module, name)))
                setattr(module, name, wrapper)
        np.random.seed()
        random.seed()

    def in_place_of(self, seed: object) -> object:
        is_chance = seed is None or (isinstance(seed, Real) and abs(float(seed) - time.time()) < DAY)
        return self._entropy() if is_chance else seed

    def _entropy(self, bits: int = 32) -> int:
        # No counter: the two programs need not make the same number of generators.
        worker = self._observer.worker
        return BASE + worker.number + (worker.updates << 12)

    def _replacing_chance(self, seed: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(seed)
        def fixed(*arguments: Any, **keywords: Any) -> None:
            chosen = next(iter((*arguments, *keywords.values())), None)
            replaced = self.in_place_of(chosen)
            return seed(*arguments, **keywords) if replaced is chosen else seed(replaced)

        return fixed

    def _keeping_keras_apart(self, randint: Callable[..., Any]) -> Callable[..., Any]:
        def users_randint(a: int, b: int) -> int:
            # Keras draws a seed for each initializer this way, which would move the script's own sequence on.
            from_keras = sys._getframe(1).f_globals.get("__name__", "").startswith(("keras.", "tf_keras."))
            return self._for_libraries.randint(a, b) if from_keras else randint(a, b)

        return users_randint
