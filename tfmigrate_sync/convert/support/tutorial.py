"""The MNIST tutorial's network with two hidden layers."""

import tensorflow as tf

from . import losses, weights

NUM_CLASSES = 10
IMAGE_SIZE = 28
IMAGE_PIXELS = IMAGE_SIZE**2


def _layer(scope: str, inputs: tf.Tensor, units: int) -> tf.Tensor:
    shape = [inputs.shape[-1], units]
    with tf.name_scope(scope):
        kernel = weights.variable(lambda: tf.random.truncated_normal(shape, stddev=shape[0] ** -0.5), name="weights")
        return tf.matmul(inputs, kernel) + weights.variable(lambda: tf.zeros([units]), name="biases")


def inference(images: tf.Tensor, hidden1_units: int, hidden2_units: int) -> tf.Tensor:
    for scope, units in ("hidden1", hidden1_units), ("hidden2", hidden2_units):
        images = tf.nn.relu(_layer(scope, images, units))
    return _layer("softmax_linear", images, NUM_CLASSES)


def loss(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return losses.sparse_softmax_cross_entropy(tf.cast(labels, tf.int64), logits)


def evaluation(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return tf.math.count_nonzero(tf.math.in_top_k(labels, logits, 1), dtype=tf.int32)
