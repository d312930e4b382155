"""The gradient of a loop, under control dependencies on writes to the parameter server."""

import pytest

SCRIPT = """
    import sys
    import tensorflow as tf

    job, index = sys.argv[1], int(sys.argv[2])
    cluster = tf.train.ClusterSpec({"ps": ["localhost:2222"], "worker": ["localhost:2223"]})
    server = tf.train.Server(cluster, job_name=job, task_index=index)
    if job == "ps":
        server.join()
    with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device="/job:worker/task:0")):
        weight, runs = tf.Variable(1.0), tf.Variable(0.0, trainable=False)
        x = tf.placeholder(tf.float32, [])
        _, cube = tf.while_loop(lambda i, _: i < 3, lambda i, product: (i + 1, product * weight), [0, x])
        optimizer = %s
        with tf.control_dependencies([tf.assign_add(runs, cube / cube)]):
            train = optimizer.minimize(cube, tf.train.get_or_create_global_step())
    with tf.train.MonitoredTrainingSession(server.target) as sess:
        sess.run(train, {x: 1})
        print(*sess.run([weight, runs]))
"""
DESCENT = "tf.train.GradientDescentOptimizer(0.25)"


@pytest.mark.parametrize("optimizer", [DESCENT, f"tf.train.SyncReplicasOptimizer({DESCENT}, 1)"])
def test_the_step_ends_and_makes_the_write(run_script, optimizer):
    assert run_script(SCRIPT % optimizer, patience=15).succeeded().said("worker 0") == ["0.25 1.0"]
