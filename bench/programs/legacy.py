"""A synchronous parameter-server script. It runs as it is on TensorFlow 1.15, on tf.compat.v1 and under tfmigrate."""

import networks
import tensorflow.compat.v1 as tf
import workloads

tf.disable_v2_behavior()

tf.flags.DEFINE_string("ps_hosts", "localhost:2222", "comma-separated")
tf.flags.DEFINE_string("worker_hosts", "localhost:2223,localhost:2224,localhost:2225", "comma-separated")
tf.flags.DEFINE_string("job_name", "worker", "ps or worker")
tf.flags.DEFINE_integer("task_index", 0, "index in the job")
tf.flags.DEFINE_string("model", "small", "small, deep, convolutional or embedding")
tf.flags.DEFINE_boolean("sync", True, "whether each update takes a gradient from every worker")
tf.flags.DEFINE_integer("steps", 1000000, "updates to make")
FLAGS = tf.flags.FLAGS


def main(_):
    workers = FLAGS.worker_hosts.split(",")
    cluster = tf.train.ClusterSpec({"ps": FLAGS.ps_hosts.split(","), "worker": workers})
    server = tf.train.Server(cluster, job_name=FLAGS.job_name, task_index=FLAGS.task_index)
    if FLAGS.job_name == "ps":
        server.join()
    is_chief = FLAGS.task_index == 0

    with tf.device(
        tf.train.replica_device_setter(worker_device=f"/job:worker/task:{FLAGS.task_index}", cluster=cluster)
    ):
        global_step = tf.train.get_or_create_global_step()
        inputs, labels = networks.define_inputs(FLAGS.model)
        loss = networks.loss_of(FLAGS.model, inputs, labels)
        optimizer = tf.train.GradientDescentOptimizer(workloads.LEARNING_RATE)
        if FLAGS.sync:
            optimizer = tf.train.SyncReplicasOptimizer(optimizer, len(workers), len(workers))
        train_op = optimizer.minimize(loss, global_step)
        if FLAGS.sync:
            runner = optimizer.get_chief_queue_runner()
            first_tokens = optimizer.get_init_tokens_op(0)  # no gradient is computed only to be dropped

    supervisor = tf.train.Supervisor(is_chief=is_chief, recovery_wait_secs=0.5)
    session = supervisor.prepare_or_wait_for_session(server.target)
    if FLAGS.sync and is_chief:
        session.run(first_tokens)
        supervisor.start_queue_runners(session, [runner])

    batches, meter = workloads.batches(FLAGS.model, FLAGS.task_index), workloads.Meter()
    for _ in range(FLAGS.steps):
        x, y = next(batches)
        _, last_loss, updates = session.run([train_op, loss, global_step], {inputs: x, labels: y})
        if is_chief:
            meter.note(updates if FLAGS.sync else updates // len(workers))
    print("loss", last_loss)


if __name__ == "__main__":
    tf.app.run(main)
