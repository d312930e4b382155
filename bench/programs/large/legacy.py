"""Six square layers of a width that is given, trained with momentum for as long as verify lets it."""

import itertools

import numpy as np
import tensorflow as tf

tf.app.flags.DEFINE_string("job_name", "", "ps or worker")
tf.app.flags.DEFINE_integer("task_index", 0, "index in the job")
tf.app.flags.DEFINE_integer("width", 8, "of each layer")
FLAGS = tf.app.flags.FLAGS

cluster = tf.train.ClusterSpec({"ps": ["localhost:2222"], "worker": ["localhost:2223", "localhost:2224"]})
server = tf.train.Server(cluster, job_name=FLAGS.job_name, task_index=FLAGS.task_index)
if FLAGS.job_name == "ps":
    server.join()

with tf.device(tf.train.replica_device_setter(worker_device=f"/job:worker/task:{FLAGS.task_index}", cluster=cluster)):
    hidden = x = tf.placeholder(tf.float32, [None, FLAGS.width])
    for _ in range(6):
        kernel = tf.Variable(tf.random_normal([FLAGS.width, FLAGS.width], stddev=FLAGS.width**-0.5))
        hidden = tf.tanh(tf.matmul(hidden, kernel))
    loss = tf.reduce_mean(tf.square(hidden - x))
    optimizer = tf.train.SyncReplicasOptimizer(tf.train.MomentumOptimizer(0.1, 0.9), 2, 2)
    train_op = optimizer.minimize(loss, tf.train.get_or_create_global_step())

random = np.random.RandomState(FLAGS.task_index)
with tf.train.MonitoredTrainingSession(server.target, FLAGS.task_index == 0) as session:
    for _ in itertools.count():
        session.run([train_op, loss], {x: random.randn(4, FLAGS.width)})
