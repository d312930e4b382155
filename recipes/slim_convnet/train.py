"""Assignment: tell horizontal from vertical bars with a slim convolutional net and batch normalization."""
import numpy as np
import tensorflow as tf
import tensorflow.contrib.slim as slim

tf.flags.DEFINE_string("ps_hosts", "localhost:2222", "comma-separated addresses")
tf.flags.DEFINE_string("worker_hosts", "localhost:2223,localhost:2224", "comma-separated addresses")
tf.flags.DEFINE_string("job_name", "worker", "ps or worker")
tf.flags.DEFINE_integer("task_index", 0, "index of the task within its job")
tf.flags.DEFINE_integer("steps", 100, "updates")
tf.flags.DEFINE_float("weight_decay", 0.001, "strength of the L2 penalty")
FLAGS = tf.flags.FLAGS


def bars(count, rng):
    images, labels = rng.randn(count, 12, 12, 1), rng.randint(2, size=count)
    for image, label in zip(images, labels):
        (image if label else image.swapaxes(0, 1))[rng.randint(12)] += 2
    return images, labels


def convnet(images, is_training):
    with slim.arg_scope([slim.conv2d], normalizer_fn=slim.batch_norm,
                        normalizer_params={"is_training": is_training, "decay": 0.9},
                        weights_regularizer=slim.l2_regularizer(FLAGS.weight_decay)):
        net = slim.conv2d(images, 8, [3, 3], scope="conv1")
        net = slim.conv2d(slim.avg_pool2d(net, [2, 2]), 8, [3, 3], scope="conv2")
    return slim.fully_connected(tf.reduce_mean(net, [1, 2]), 2, activation_fn=None, scope="logits")


def main(_):
    workers = FLAGS.worker_hosts.split(",")
    cluster = tf.train.ClusterSpec({"ps": FLAGS.ps_hosts.split(","), "worker": workers})
    server = tf.train.Server(cluster, job_name=FLAGS.job_name, task_index=FLAGS.task_index)
    if FLAGS.job_name == "ps":
        server.join()
    is_chief = FLAGS.task_index == 0

    with tf.device(tf.train.replica_device_setter(worker_device="/job:worker/task:%d" % FLAGS.task_index, cluster=cluster)):
        global_step = tf.train.get_or_create_global_step()
        images = tf.placeholder(tf.float32, [None, 12, 12, 1])
        labels = tf.placeholder(tf.int64, [None])
        is_training = tf.placeholder(tf.bool, [])
        logits = convnet(images, is_training)
        tf.losses.sparse_softmax_cross_entropy(labels, logits)
        loss = tf.losses.get_total_loss()
        accuracy = tf.reduce_mean(tf.to_float(tf.equal(tf.argmax(logits, 1), labels)))

        rate = tf.train.exponential_decay(0.1, global_step, 50, 0.5)
        optimizer = tf.train.SyncReplicasOptimizer(tf.train.MomentumOptimizer(rate, 0.9), len(workers), len(workers))
        # Evaluation uses the moving statistics, so each step has to move them.
        train_op = tf.group(optimizer.minimize(loss, global_step), *tf.get_collection(tf.GraphKeys.UPDATE_OPS))

    rng = np.random.RandomState(FLAGS.task_index)
    with tf.train.MonitoredTrainingSession(server.target, is_chief, hooks=[optimizer.make_session_run_hook(is_chief)]) as sess:
        for step in range(FLAGS.steps):
            batch_images, batch_labels = bars(32, rng)
            _, batch_loss = sess.run([train_op, loss], {images: batch_images, labels: batch_labels, is_training: True})
            if step % 25 == 0:
                print("step %d, loss %.3f" % (step, batch_loss))
        if is_chief:
            test_images, test_labels = bars(500, np.random.RandomState(99))
            score = sess.run(accuracy, {images: test_images, labels: test_labels, is_training: False})
            print("test accuracy %.3f" % score)


if __name__ == "__main__":
    tf.app.run()
