# mypy: allow-untyped-defs
"""Gives the script the random numbers that the conversion gets. Initial values stay the old release's own."""

from __future__ import absolute_import

import random
import sys

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import gen_random_ops

from .bridge import unpacked

KINDS = "random_uniform", "random_standard_normal", "truncated_normal"


def share(bridge, steps, device):
    _seed_libraries(bridge)
    if sys.version_info < (3,):
        _doubt_integers(steps)
    for kind in KINDS:
        for name in kind, "_" + kind:  # as they were called before 1.7
            if hasattr(gen_random_ops, name):
                setattr(gen_random_ops, name, _shared(getattr(gen_random_ops, name), kind, bridge, steps, device))


def _seed_libraries(bridge):
    class RandomState(np.random.RandomState):
        def __init__(self, seed=None):
            super(RandomState, self).__init__(seed)
            if seed is None:
                key, position = bridge.ask("generator")
                self.set_state(("MT19937", unpacked(key), position))

    def replacing_chance(function):
        def fixed(seed=None, *more):
            is_plain = seed is None or isinstance(seed, (int, float))
            return function(bridge.ask("seed", seed) if is_plain else seed, *more)

        return fixed

    np.random.RandomState = RandomState
    np.random.seed, random.seed = replacing_chance(np.random.seed), replacing_chance(random.seed)
    if hasattr(np.random, "default_rng"):
        np.random.default_rng = replacing_chance(np.random.default_rng)
    np.random.seed()
    random.seed()


def _doubt_integers(steps):
    """From the same seed, Python 2 makes other choices than Python 3."""

    def doubting(function):
        def call(*arguments, **keywords):
            steps.doubts.add("it calls random.%s, whose results Python 2 cannot share" % function.__name__)
            return function(*arguments, **keywords)

        return call

    for name in "choice", "randint", "randrange", "sample", "shuffle":
        setattr(random, name, doubting(getattr(random, name)))


def _shared(draw, kind, bridge, steps, device):
    def replace(own):
        return unpacked(bridge.ask("draw", kind, own.shape, own.dtype.name)) if steps.has_begun else own

    def draw_shared(*arguments, **keywords):
        own = draw(*arguments, **keywords)
        if "_class" in own.graph._attr_scope_map:  # an initializer, which is bound to its variable's server
            return own
        if getattr(own.graph, "building_function", False):
            steps.doubts.add("its input pipeline draws random numbers, which an old release cannot share")
            return own
        with own.graph.colocate_with(None, ignore_existing=True), own.graph.device(device):  # the function is here
            [shared] = tf.py_func(replace, [own], [own.dtype])
        shared.set_shape(own.get_shape())
        return shared

    return draw_shared
