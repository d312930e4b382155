"""legacy.py under MultiWorkerMirroredStrategy."""

import argparse
import itertools

import numpy as np
import tensorflow as tf

parser = argparse.ArgumentParser()
parser.add_argument("--width", type=int, default=8, help="of each layer")
width = parser.parse_args().width

strategy = tf.distribute.MultiWorkerMirroredStrategy()
with strategy.scope():
    kernels = [tf.Variable(tf.random.normal([width, width], stddev=width**-0.5)) for _ in range(6)]
    velocities = [tf.Variable(tf.zeros_like(kernel)) for kernel in kernels]


def gradients(x):
    with tf.GradientTape() as tape:
        hidden = x
        for kernel in kernels:
            hidden = tf.tanh(tf.matmul(hidden, kernel))
        loss = tf.reduce_mean(tf.square(hidden - x))
    return loss, tf.distribute.get_replica_context().all_reduce("MEAN", tape.gradient(loss, kernels))


@tf.function
def train(x):
    loss, means = strategy.run(gradients, (x,))
    for kernel, velocity, mean in zip(kernels, velocities, means, strict=True):
        kernel.assign_sub(0.1 * velocity.assign(0.9 * velocity + mean))
    return loss


random = np.random.RandomState(strategy.cluster_resolver.task_id)
for _ in itertools.count():
    train(random.randn(4, width).astype("float32"))
