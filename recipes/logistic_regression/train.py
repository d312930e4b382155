"""Assignment: logistic regression on MNIST, trained synchronously, with curves for TensorBoard."""
import argparse

import tensorflow as tf
from tensorflow.examples.tutorials.mnist import input_data

parser = argparse.ArgumentParser()
parser.add_argument("--ps_hosts", default="localhost:2222")
parser.add_argument("--worker_hosts", default="localhost:2223,localhost:2224")
parser.add_argument("--job_name", choices=["ps", "worker"])
parser.add_argument("--task_index", type=int, default=0)
parser.add_argument("--steps", type=int, default=500)
parser.add_argument("--batch_size", type=int, default=100)
parser.add_argument("--log_dir", default="logs")
args = parser.parse_args()

workers = args.worker_hosts.split(",")
cluster = tf.train.ClusterSpec({"ps": args.ps_hosts.split(","), "worker": workers})
server = tf.train.Server(cluster, job_name=args.job_name, task_index=args.task_index)

if args.job_name == "ps":
    server.join()
elif args.job_name == "worker":
    is_chief = args.task_index == 0
    # Another seed for each worker, so that they draw different batches.
    data = input_data.read_data_sets("MNIST_data", one_hot=True, seed=args.task_index + 1)

    with tf.device(tf.train.replica_device_setter(worker_device="/job:worker/task:%d" % args.task_index, cluster=cluster)):
        W = tf.Variable(tf.zeros([784, 10]), name="W")
        b = tf.Variable(tf.zeros([10]), name="b")
        global_step = tf.train.get_or_create_global_step()

        images = tf.placeholder(tf.float32, [None, 784])
        labels = tf.placeholder(tf.float32, [None, 10])
        prediction = tf.nn.softmax(tf.matmul(images, W) + b)
        loss = tf.reduce_mean(-tf.reduce_sum(labels * tf.log(prediction), reduction_indices=1))
        accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(prediction, 1), tf.argmax(labels, 1)), tf.float32))
        tf.summary.scalar("loss", loss)
        tf.summary.scalar("accuracy", accuracy)

        optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(0.1), len(workers), len(workers))
        train_op = optimizer.minimize(loss, global_step=global_step)

    hooks = [optimizer.make_session_run_hook(is_chief), tf.train.StopAtStepHook(last_step=args.steps)]
    with tf.train.MonitoredTrainingSession(server.target, is_chief, args.log_dir, hooks=hooks) as sess:
        while not sess.should_stop():
            batch_images, batch_labels = data.train.next_batch(args.batch_size)
            _, step = sess.run([train_op, global_step], {images: batch_images, labels: batch_labels})
            if is_chief and step % 100 == 0 and not sess.should_stop():
                score = sess.run(accuracy, {images: data.test.images, labels: data.test.labels})
                print("step %d, test accuracy %.3f" % (step, score))
