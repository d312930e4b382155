"""Reading a tf.data pipeline from inside a step."""

from typing import Any

import tensorflow as tf

from . import steps


class Reader:
    """An iterator that can start again, or change its dataset, without the steps being traced again."""

    def __init__(self, dataset: tf.data.Dataset) -> None:
        self.dataset = dataset
        self.specs = tf.nest.flatten(dataset.element_spec)
        self.layout = {"output_types": [s.dtype for s in self.specs], "output_shapes": [s.shape for s in self.specs]}
        with tf.device("CPU"):
            self.handle = tf.raw_ops.AnonymousIteratorV3(**self.layout)
        self.restart()

    def restart(self) -> None:
        with tf.device("CPU"):
            tf.raw_ops.MakeIterator(dataset=tf.data.experimental.to_variant(self.dataset), iterator=self.handle)

    def get_next(self, needed: bool = True) -> Any:
        """The next element. A step that has no use for it gets stand-ins, and consumes nothing."""
        with tf.device("CPU"):
            if needed:
                tensors = tf.raw_ops.IteratorGetNext(iterator=self.handle, **self.layout)
            else:
                tensors = [steps.stand_in(spec) for spec in self.specs]
        return tf.nest.pack_sequence_as(self.dataset.element_spec, tensors)
