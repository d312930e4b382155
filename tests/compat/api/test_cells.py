import pytest

SCRIPT = """
    import sys
    import tensorflow as tf
    cluster = tf.train.ClusterSpec({"worker": ["a:1"]})
    server = tf.train.Server(cluster, job_name=sys.argv[1], task_index=int(sys.argv[2]))
    inputs = tf.pack([tf.zeros([1, 20])])  # a name of 0.x
    tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicLSTMCell(100), inputs, dtype=tf.float32)
    with tf.Session() as sess:
        sess.run(tf.initialize_all_variables())
        print("largest", *[abs(value).max() for value in sess.run(tf.trainable_variables())])
"""


def test_a_cell_of_0_x_starts_with_unit_scaling(run_script):
    [line] = (line for line in run_script(SCRIPT).succeeded().said("worker 0") if line.startswith("largest"))
    assert list(map(float, line.split()[1:])) == pytest.approx([(3 / 120) ** 0.5, 0], rel=1e-2)
