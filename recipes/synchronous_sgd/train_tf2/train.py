"""Assignment: classify two spirals with synchronous SGD, one parameter server and three workers."""
from __future__ import print_function
from types import SimpleNamespace

import numpy as np
import tensorflow as tf
from absl import app, flags

from tf2_support import cluster, initializers, loops, optimizers, steps, weights

strategy = tf.distribute.MultiWorkerMirroredStrategy()
cluster.use(strategy)

flags.DEFINE_integer("epochs", 30, "passes over each worker's shard")
flags.DEFINE_integer("batch_size", 20, "examples per worker and step")
flags.DEFINE_float("learning_rate", 0.3, "step size")
FLAGS = flags.FLAGS


def spirals(count, seed):
    rng = np.random.RandomState(seed)
    labels = rng.randint(2, size=count)
    radius = rng.uniform(0.2, 2.0, count)
    angle = 2 * radius + np.pi * labels + rng.normal(0, 0.2, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1), labels


def dense(inputs, units, name):
    with weights.scope(name):
        w = weights.get("w", [inputs.get_shape()[1], units], initializer=initializers.truncated_normal(stddev=0.7))
        b = weights.get("b", [units], initializer=tf.zeros_initializer())
    return tf.matmul(inputs, w) + b


def main(_):
    is_chief = cluster.task_index == 0

    # Every worker trains on its own third of the data.
    points, labels = spirals(600, seed=0)
    points, labels = points[cluster.task_index::cluster.num_workers], labels[cluster.task_index::cluster.num_workers]
    test_points, test_labels = spirals(300, seed=1)

    tf.random.set_seed(1)
    global_step = weights.variable(0, name="global_step", trainable=False)

    # One update averages one gradient from each worker.
    optimizer = optimizers.Synchronous(optimizers.GradientDescent(FLAGS.learning_rate), reduce="MEAN")

    @steps.Model
    def model(x=None, y=None, training=False):
        x = steps.as_input(x, tf.float32, shape=[None, 2])
        y = steps.as_input(y, tf.int64, shape=[None])
        logits = dense(tf.tanh(dense(x, 32, "hidden")), 2, "output")
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))
        accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), y), tf.float32))
        if training:
            optimizer.minimize(loss, global_step=global_step)
        return SimpleNamespace(loss=loss, accuracy=accuracy)

    @steps.step
    def train_op(x, y):
        outputs = model(x=x, y=y, training=True)
        return outputs.loss

    @steps.step
    def compute_accuracy(x, y):
        outputs = model(x=x, y=y)
        return outputs.accuracy

    model.build(training=True)

    sv = loops.Loop(global_step=global_step)
    with sv:
        for epoch in range(FLAGS.epochs):
            for start in range(0, len(points), FLAGS.batch_size):
                batch = slice(start, start + FLAGS.batch_size)
                batch_loss = train_op(x=points[batch], y=labels[batch])
            if (epoch + 1) % 10 == 0:
                print("epoch %d, loss %.3f" % (epoch + 1, batch_loss))
        if is_chief:
            print("test accuracy %.3f" % compute_accuracy(x=test_points, y=test_labels))


if __name__ == "__main__":
    app.run(main)
