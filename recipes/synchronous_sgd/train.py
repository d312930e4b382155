"""Assignment: classify two spirals with synchronous SGD, one parameter server and three workers."""
from __future__ import print_function

import numpy as np
import tensorflow as tf

tf.app.flags.DEFINE_string("job_name", "", "ps or worker")
tf.app.flags.DEFINE_integer("task_index", 0, "index of the task within its job")
tf.app.flags.DEFINE_integer("epochs", 30, "passes over each worker's shard")
tf.app.flags.DEFINE_integer("batch_size", 20, "examples per worker and step")
tf.app.flags.DEFINE_float("learning_rate", 0.3, "step size")
FLAGS = tf.app.flags.FLAGS

SERVERS = ["node0:2222"]
WORKERS = ["node1:2222", "node2:2222", "node3:2222"]


def spirals(count, seed):
    rng = np.random.RandomState(seed)
    labels = rng.randint(2, size=count)
    radius = rng.uniform(0.2, 2.0, count)
    angle = 2 * radius + np.pi * labels + rng.normal(0, 0.2, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1), labels


def dense(inputs, units, name):
    with tf.variable_scope(name):
        w = tf.get_variable("w", [inputs.get_shape()[1], units], initializer=tf.truncated_normal_initializer(stddev=0.7))
        b = tf.get_variable("b", [units], initializer=tf.zeros_initializer())
    return tf.matmul(inputs, w) + b


def main(_):
    cluster = tf.train.ClusterSpec({"ps": SERVERS, "worker": WORKERS})
    server = tf.train.Server(cluster, job_name=FLAGS.job_name, task_index=FLAGS.task_index)
    if FLAGS.job_name == "ps":
        server.join()
    is_chief = FLAGS.task_index == 0

    # Every worker trains on its own third of the data.
    points, labels = spirals(600, seed=0)
    points, labels = points[FLAGS.task_index::len(WORKERS)], labels[FLAGS.task_index::len(WORKERS)]
    test_points, test_labels = spirals(300, seed=1)

    with tf.device(tf.train.replica_device_setter(worker_device="/job:worker/task:%d" % FLAGS.task_index, cluster=cluster)):
        tf.set_random_seed(1)
        global_step = tf.Variable(0, name="global_step", trainable=False)
        x = tf.placeholder(tf.float32, [None, 2])
        y = tf.placeholder(tf.int64, [None])
        logits = dense(tf.tanh(dense(x, 32, "hidden")), 2, "output")
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))
        accuracy = tf.reduce_mean(tf.to_float(tf.equal(tf.argmax(logits, 1), y)))

        # One update averages one gradient from each worker.
        optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(FLAGS.learning_rate),
                                                   replicas_to_aggregate=len(WORKERS), total_num_replicas=len(WORKERS))
        train_op = optimizer.minimize(loss, global_step=global_step)
        init_tokens = optimizer.get_init_tokens_op()
        queue_runner = optimizer.get_chief_queue_runner()
        init_op = tf.global_variables_initializer()

    sv = tf.train.Supervisor(is_chief=is_chief, init_op=init_op, global_step=global_step)
    with sv.prepare_or_wait_for_session(server.target) as sess:
        if is_chief:
            sv.start_queue_runners(sess, [queue_runner])
            sess.run(init_tokens)
        for epoch in range(FLAGS.epochs):
            for start in range(0, len(points), FLAGS.batch_size):
                batch = slice(start, start + FLAGS.batch_size)
                _, batch_loss = sess.run([train_op, loss], feed_dict={x: points[batch], y: labels[batch]})
            if (epoch + 1) % 10 == 0:
                print("epoch %d, loss %.3f" % (epoch + 1, batch_loss))
        if is_chief:
            print("test accuracy %.3f" % sess.run(accuracy, feed_dict={x: test_points, y: test_labels}))


if __name__ == "__main__":
    tf.app.run()
