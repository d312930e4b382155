"""The limit: every worker's gradient and their one update, in one process. Arguments: the model and the workers."""

import itertools
import sys

import networks
import tensorflow.compat.v1 as tf
import workloads

tf.disable_v2_behavior()
model, workers = sys.argv[1], int(sys.argv[2])

towers = [networks.define_inputs(model) for _ in range(workers)]
with tf.variable_scope("", reuse=tf.AUTO_REUSE):
    loss = tf.add_n([networks.loss_of(model, *tower) for tower in towers]) / workers
train_op = tf.train.GradientDescentOptimizer(workloads.LEARNING_RATE).minimize(loss)

sources, meter = [workloads.batches(model, worker) for worker in range(workers)], workloads.Meter()
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    train = session.make_callable([train_op, loss], list(itertools.chain(*towers)))
    for step in itertools.count():
        train(*itertools.chain(*map(next, sources)))
        meter.note(step)
