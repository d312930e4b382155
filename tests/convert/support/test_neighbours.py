"""Converted code on one machine, whose all-reduce goes through memory, and as if on several."""

import sys

import pytest

from tfmigrate_sync.launch.probe import Probe

SCRIPT = """
    import os
    import numpy as np
    import tensorflow as tf

    tf.app.flags.DEFINE_string("job_name", "", "")
    tf.app.flags.DEFINE_integer("task_index", 0, "")
    tf.app.flags.DEFINE_integer("killed", -1, "")
    FLAGS = tf.app.flags.FLAGS
    cluster = tf.train.ClusterSpec({"ps": ["a:1"], "worker": ["b:1", "c:1", "d:1"]})
    server = tf.train.Server(cluster, job_name=FLAGS.job_name, task_index=FLAGS.task_index)
    if FLAGS.job_name == "ps":
        server.join()
    with tf.device(tf.train.replica_device_setter(cluster=cluster)):
        step = tf.train.get_or_create_global_step()
        ids = tf.placeholder(tf.int32, [None])
        table = tf.Variable(np.arange(12, dtype="float32").reshape(6, 2) / 10)
        head = tf.Variable([1.0, -1.0, 0.5])
        loss = tf.reduce_sum(tf.gather(table, ids) ** 2) * tf.reduce_sum(head**2)
        optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(0.01), 3, 3)
        train = optimizer.minimize(loss, step)
        hook = optimizer.make_session_run_hook(FLAGS.task_index == 0)
    random = np.random.RandomState(FLAGS.task_index)
    with tf.train.MonitoredTrainingSession(server.target, FLAGS.task_index == 0, hooks=[hook]) as sess:
        for i in range(4 + FLAGS.task_index):
            if i == 2 and FLAGS.task_index == FLAGS.killed:
                os.kill(os.getpid(), 9)
            _, value = sess.run([train, loss], {ids: random.randint(6, size=1 + i)})
            print("loss", value)
"""


class Placing(Probe):
    """Prints which all-reduce a worker ends up with. Those in `elsewhere` cannot be reached by way of memory."""

    def __init__(self, *elsewhere):
        self.elsewhere = elsewhere

    def start(self, task, end_task):
        from tfmigrate_compat.imports import when_imported

        def move(pipes):
            listen = pipes.listen
            pipes.listen = lambda name: listen(name + " elsewhere" * (task.index in self.elsewhere))

        when_imported("tf2_support.pipes", move)

    def result(self):
        return sys.modules["tf2_support.updates"]._exchange.neighbours is not None


def losses(ran):
    lines = (line for worker in range(3) for line in ran.said(f"worker {worker}"))
    return [float(line.split()[1]) for line in lines if line.startswith("loss")]


def test_either_all_reduce_trains_like_the_original_and_stops_at_the_limit_or_a_death(convert_script, run_script):
    result = convert_script(SCRIPT)
    expected = losses(run_script(result.job.script).succeeded())
    assert len(expected) == 4 + 5 + 6
    for elsewhere in (), (2,):
        ran = run_script(result.script, workers=3, probe=Placing(*elsewhere)).succeeded()
        assert list(ran.results.values()) == [not elsewhere] * 3
        assert losses(ran) == pytest.approx(expected, rel=1e-5)

    assert len(losses(run_script(result.script, workers=3, max_steps=2).succeeded())) == 2 * 3

    failure = run_script(result.script, "--killed=1", workers=3).failure
    assert failure.task == "worker 1" and "SIGKILL" in failure.summary


def test_the_limit_counts_the_updates_of_a_coordinator_and_not_its_workers_steps(convert_script, run_script):
    result = convert_script(SCRIPT, strategy="ps")
    ran = run_script(result.script, ps=1, workers=3, max_steps=2).succeeded()
    assert sum(line.startswith("loss") for line in ran.said("chief 0")) == 2 * 3
