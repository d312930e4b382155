"""A job that is over as soon as it has begun. The benchmark adds layers to make a longer script of it."""

import numpy as np
import tensorflow as tf

tf.app.flags.DEFINE_string("job_name", "", "ps or worker")
tf.app.flags.DEFINE_integer("task_index", 0, "index in the job")
FLAGS = tf.app.flags.FLAGS

LAYERS = []

workers = ["localhost:2223", "localhost:2224", "localhost:2225"]
cluster = tf.train.ClusterSpec({"ps": ["localhost:2222"], "worker": workers})
server = tf.train.Server(cluster, job_name=FLAGS.job_name, task_index=FLAGS.task_index)
if FLAGS.job_name == "ps":
    server.join()
is_chief = FLAGS.task_index == 0

with tf.device(tf.train.replica_device_setter(worker_device=f"/job:worker/task:{FLAGS.task_index}", cluster=cluster)):
    global_step = tf.train.get_or_create_global_step()
    x = tf.placeholder(tf.float32, [None, 8])
    y = tf.placeholder(tf.int64, [None])
    hidden = x
    for layer in LAYERS:
        hidden = layer(hidden)
    logits = tf.matmul(hidden, tf.get_variable("output", [8, 3]))
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))
    optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(0.05), len(workers), len(workers))
    train_op = optimizer.minimize(loss, global_step)
    hook = optimizer.make_session_run_hook(is_chief)

random = np.random.RandomState(FLAGS.task_index)
with tf.train.MonitoredTrainingSession(server.target, is_chief, hooks=[hook]) as session:
    for _ in range(20):
        points = random.randn(16, 8)
        _, last_loss = session.run([train_op, loss], {x: points, y: points[:, :3].argmax(1)})
print("loss", last_loss)
