"""tensorflow.examples.tutorials.mnist.mnist: a network with two hidden layers, under its old variable names."""

import tensorflow.compat.v1 as tf

__all__ = ["IMAGE_PIXELS", "IMAGE_SIZE", "NUM_CLASSES", "evaluation", "inference", "loss", "training"]

NUM_CLASSES = 10
IMAGE_SIZE = 28
IMAGE_PIXELS = IMAGE_SIZE**2


def _dense(scope: str, inputs: tf.Tensor, fan_in: int, units: int) -> tf.Tensor:
    with tf.name_scope(scope):
        weights = tf.Variable(tf.truncated_normal([fan_in, units], stddev=fan_in**-0.5), name="weights")
        return tf.matmul(inputs, weights) + tf.Variable(tf.zeros([units]), name="biases")


def inference(images: tf.Tensor, hidden1_units: int, hidden2_units: int) -> tf.Tensor:
    first = tf.nn.relu(_dense("hidden1", images, IMAGE_PIXELS, hidden1_units))
    second = tf.nn.relu(_dense("hidden2", first, hidden1_units, hidden2_units))
    return _dense("softmax_linear", second, hidden2_units, NUM_CLASSES)


def loss(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return tf.losses.sparse_softmax_cross_entropy(tf.cast(labels, tf.int64), logits)


def training(loss: tf.Tensor, learning_rate: float) -> tf.Operation:
    tf.summary.scalar("loss", loss)
    step = tf.Variable(0, name="global_step", trainable=False)
    return tf.train.GradientDescentOptimizer(learning_rate).minimize(loss, step)


def evaluation(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """The number of right answers."""
    return tf.count_nonzero(tf.nn.in_top_k(logits, labels, 1), dtype=tf.int32)
