"""Running a program. The last tests use real TensorFlow."""

import subprocess
import sys

import pytest

RUN = """\
import ast, sys
from pathlib import Path
from tfmigrate_sync.source.loader import run_script
from tfmigrate_sync.source.program import load_program

def transform(tree, module):
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and node.value == "UNSEEN":
            node.value = f"{module.name} has {sum(isinstance(each, ast.Div) for each in ast.walk(tree))}"
    return tree

run_script(load_program(Path(sys.argv[1])), transform)
"""


@pytest.fixture
def run(write_script):
    def run(text):
        command = [sys.executable, "-c", RUN, write_script(text)]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    return run


def test_python_2_files_take_text_and_bytes_alike(run, tmp_path):
    done = run(f"""
        import struct
        path = {str(tmp_path / "data")!r}
        with open(path, "wb") as out:
            out.write("a,b\\n")
        with open(path, "a", 0) as out:
            out.write("c,")
            out.write(struct.pack("2B", 100, 10))
        print [line.strip().split(",") for line in file(path, "rb")]
    """)
    assert done.stdout == "[['a', 'b'], ['c', 'd']]\n", done.stderr


def test_python_2_and_old_numpy_keep_their_meaning(run):
    done = run("""
        import math, numpy as np
        print 1 / 2, -7 / 2, 1 / 2.0, np.arange(4) / 2, np.int64(7) / 2, np.ones(1) / 2, np.array([7]) / [2]
        calls = []
        def once(value):
            calls.append(value)
            return value
        class Box(object):
            size = 7
            def __div__(self, other): return "divided"
        array = view = np.arange(4)
        array /= 2
        once(array)[once(2):] /= -2
        once(Box).size /= 2
        print view, Box.size, len(calls), Box() / 2
        print round(2.5), round(-0.5), round(2.675, 2), 7 % len(calls)
        import cPickle
        with open(__file__ + ".pkl", "w") as file:
            cPickle.dump("text", file)
        print cPickle.load(open(__file__ + ".pkl")).decode("utf-8")
        one = np.array([[1.5]])
        print "%.1f %d %s" % (one, one, one), "%g" % one, float(one), math.floor(one), len(one.tostring())
        """)
    assert done.stdout.splitlines() == [
        "0 -4 0.5 [0 0 1 1] 3 [0.5] [3]",
        "[ 0  0 -1 -1] 3 3 divided",
        "3.0 -1.0 2.67 1",
        "text",
        "1.5 1 [[1.5]] 1.5 1.5 1 8",
    ], done.stderr


def test_modules_are_translated_transformed_and_traced_at_their_own_lines(run, write_script, tmp_path):
    write_script("import inner", "pkg/__init__.py")
    write_script('print "UNSEEN", 1 / 2\ndef fail():\n    print \\\n        1\n    print 1 / 0\n', "pkg/inner.py")
    write_script('print "UNSEEN"', "computed.py")
    write_script("own = True", "token.py")
    write_script("", "stale/reader.py").with_name("__init__.pyc").write_bytes(b"\x03\xf3\r\n")
    done = run("""
        import pickle, sys, pkg, token, stale.reader
        from collections import Iterable
        from time import clock
        __import__("comp" + "uted")
        class Own: pass
        print(__name__, token.own, type(pickle.loads(pickle.dumps(Own()))) is Own, __file__ == sys.argv[1])
        pkg.inner.fail()
        """)
    assert done.stdout.splitlines() == ["pkg.inner has 2 0", "computed has 0", "__main__ True True True", "1"]
    assert f'File "{tmp_path}/pkg/inner.py", line 5, in fail\n    print 1 / 0\n' in done.stderr
    assert not list(tmp_path.rglob("__pycache__"))


def test_integer_tensors_floor_even_where_autograph_would_recompile(run_script):
    ran = run_script("""
        import tensorflow as tf
        server = tf.train.Server({"worker": ["localhost:2222"]})
        def halve(x):
            return x / 2
        numbers = tf.data.Dataset.range(7, 8).map(halve).map(lambda x: x / 2)
        x = tf.placeholder(tf.float32, [9])
        fetches = [numbers.make_one_shot_iterator().get_next(), tf.constant(7) / 2, tf.constant(7.0) / 2]
        print [each.item() for each in tf.Session(server.target).run(fetches)], x.shape[0] / 2
        """).succeeded()
    assert ran.said("worker 0") == ["[1, 3, 3.5] 4"]


def test_a_client_trains_on_servers_that_it_did_not_start(run_script):
    ran = run_script("""
        import sys, tensorflow as tf
        index, hosts = int(sys.argv[1]), ["one:1", "two:1"]
        cluster = tf.train.ClusterSpec({"ps": ["three:1"], "worker": hosts})
        with tf.device(tf.train.replica_device_setter(cluster=cluster)):
            weight = tf.Variable(3.0)
        with tf.train.MonitoredTrainingSession("grpc://" + hosts[index], index == 0) as session:
            print(index, session.run(weight), weight.device)
        """).succeeded()
    assert sorted(ran.lines) == [(f"worker {index}", f"{index} 3.0 /job:ps/task:0") for index in (0, 1)]
