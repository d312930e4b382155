"""Hands the elements of a tf.data pipeline to the steps that need them."""

from typing import Any

import tensorflow as tf

from . import cluster, stand_ins, steps, tracing


class Reader:
    """Is read just before a step. Running out of data inside one would break the all-reduce for the other workers."""

    def __init__(self, dataset: tf.data.Dataset) -> None:
        self.dataset = dataset
        self.arrived: dict[int, Any] = {}  # for the step that is being traced, by which call of `get_next` takes it
        self.restart()

    def restart(self, dataset: tf.data.Dataset | None = None) -> None:
        self.iterator = cluster.iterate(self.dataset if dataset is None else dataset)

    def read(self) -> Any:
        return self.iterator.get_next()

    def get_next(self, needed: bool = True) -> Any:
        """The next element. A step that has no use for it gets stand-ins, and consumes nothing."""
        turn = tracing.occurrence(self)
        if turn in self.arrived:
            return tf.nest.map_structure(lambda each: each, self.arrived.pop(turn))  # the model may change its dict
        element = tf.nest.map_structure(steps.stand_in, self.dataset.element_spec)
        tracing.collect("draws", stand_ins.Draw(self, turn, tf.nest.flatten(element), needed))
        return element
