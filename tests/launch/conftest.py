import os
import textwrap

import psutil
import pytest

LEGACY = """\
import os, sys, time
import tensorflow as tf
tf.flags.DEFINE_string("job_name", "", "")
tf.flags.DEFINE_integer("task_index", 0, "")
tf.flags.DEFINE_string("ps_hosts", "", "")
tf.flags.DEFINE_string("worker_hosts", "", "")
FLAGS = tf.flags.FLAGS
cluster = tf.train.ClusterSpec({"ps": FLAGS.ps_hosts.split(","), "worker": FLAGS.worker_hosts.split(",")})
server = tf.train.Server(cluster, job_name=FLAGS.job_name, task_index=FLAGS.task_index)
job, index = FLAGS.job_name, FLAGS.task_index
"""
MIRRORED = """\
import json, os, sys, time
import tensorflow as tf
index = json.loads(os.environ["TF_CONFIG"])["task"]["index"]
def connect():
    return tf.distribute.MultiWorkerMirroredStrategy()
"""


@pytest.fixture
def legacy(write_script):
    """Writes a script that has `cluster`, `server`, `job` and `index`."""
    return lambda body: write_script(LEGACY + textwrap.dedent(body))


@pytest.fixture
def mirrored(write_script):
    """Writes a script that has `index`, and starts no server until it calls `connect()`."""
    return lambda body, name="train.py": write_script(MIRRORED + textwrap.dedent(body), name)


@pytest.fixture
def no_leftovers(tmp_path):
    """Checks that no process is left in the test's folder."""
    yield
    left = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(tmp_path) and p.pid != os.getpid()]
    assert not left
