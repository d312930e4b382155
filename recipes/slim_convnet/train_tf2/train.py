"""Assignment: tell horizontal from vertical bars with a slim convolutional net and batch normalization."""
from types import SimpleNamespace

import numpy as np
import tensorflow as tf
from absl import app, flags

from tf2_support import cluster, loops, losses, optimizers, schedules, slim, steps, weights

strategy = tf.distribute.MultiWorkerMirroredStrategy()
cluster.use(strategy)

flags.DEFINE_integer("steps", 100, "updates")
flags.DEFINE_float("weight_decay", 0.001, "strength of the L2 penalty")
FLAGS = flags.FLAGS


def bars(count, rng):
    images, labels = rng.randn(count, 12, 12, 1), rng.randint(2, size=count)
    for image, label in zip(images, labels):
        (image if label else image.swapaxes(0, 1))[rng.randint(12)] += 2
    return images, labels


def convnet(images, is_training, training=False):
    with slim.arg_scope([slim.conv2d], normalizer_fn=slim.batch_norm,
                        normalizer_params={"is_training": is_training, "decay": 0.9},
                        weights_regularizer=losses.l2_regularizer(FLAGS.weight_decay)):
        net = slim.conv2d(images, 8, [3, 3], scope="conv1", update=training)
        net = slim.conv2d(slim.avg_pool2d(net, [2, 2]), 8, [3, 3], scope="conv2", update=training)
    return slim.fully_connected(tf.reduce_mean(net, [1, 2]), 2, activation_fn=None, scope="logits", update=training)


def main(_):
    is_chief = cluster.task_index == 0

    global_step = weights.global_step()

    @steps.Model
    def model(images=None, labels=None, is_training=None, training=False):
        images = steps.as_input(images, tf.float32, shape=[None, 12, 12, 1])
        labels = steps.as_input(labels, tf.int64, shape=[None])
        is_training = steps.as_input(is_training, tf.bool, shape=[])
        logits = convnet(images, is_training, training=training)
        losses.sparse_softmax_cross_entropy(labels, logits)
        loss = losses.total()
        accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), tf.float32))

        rate = schedules.exponential_decay(0.1, global_step, 50, 0.5)
        optimizer = optimizers.Synchronous(optimizers.Momentum(rate, 0.9), reduce="MEAN")
        # Evaluation uses the moving statistics, so each step has to move them.
        if training:
            optimizer.minimize(loss, global_step)
        return SimpleNamespace(loss=loss, accuracy=accuracy)

    @steps.step
    def train_op(images, labels, is_training):
        outputs = model(images=images, labels=labels, is_training=is_training, training=True)
        return outputs.loss

    @steps.step
    def compute_accuracy(images, labels, is_training):
        outputs = model(images=images, labels=labels, is_training=is_training)
        return outputs.accuracy

    model.build(training=True)

    rng = np.random.RandomState(cluster.task_index)
    with loops.Loop():
        for step in range(FLAGS.steps):
            batch_images, batch_labels = bars(32, rng)
            batch_loss = train_op(images=batch_images, labels=batch_labels, is_training=True)
            if step % 25 == 0:
                print("step %d, loss %.3f" % (step, batch_loss))
        if is_chief:
            test_images, test_labels = bars(500, np.random.RandomState(99))
            score = compute_accuracy(images=test_images, labels=test_labels, is_training=False)
            print("test accuracy %.3f" % score)


if __name__ == "__main__":
    app.run(main)
