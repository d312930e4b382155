import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
SUMMING = json.loads((CASES / "summing_tf012" / "case.json").read_text())

WIPES_ITS_FOLDERS = """
    import os, shutil, sys
    import numpy as np
    import tensorflow as tf

    job, index = sys.argv[1], int(sys.argv[2])
    cluster = tf.train.ClusterSpec({"ps": ["localhost:2222"], "worker": ["localhost:2223", "localhost:2224"]})
    server = tf.train.Server(cluster, job_name=job, task_index=index)
    if job == "ps":
        server.join()
    ELSEWHERE = %r
    if index == 0:
        shutil.rmtree("logs")
        os.makedirs("logs")
        os.remove(os.path.join(ELSEWHERE, "notes.txt"))
        tf.gfile.DeleteRecursively(os.path.join(ELSEWHERE, "old"))
        with tf.gfile.GFile("results.txt", "w") as file:
            file.write("new")
    with tf.device(tf.train.replica_device_setter(cluster=cluster)):
        x = tf.placeholder(tf.float32, [None])
        mean = tf.Variable(0.0)
        opt = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(0.1), 2)
        train = opt.minimize(tf.reduce_mean(tf.square(mean - x)), tf.train.get_or_create_global_step())
    with tf.train.MonitoredTrainingSession(server.target, index == 0, os.path.join(ELSEWHERE, "model")) as sess:
        for i in range(3):
            sess.run(train, {x: np.arange(3.0) + i + index})
"""


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def numbers(output):
    return [float(word) for word in re.search(r"RESULT (.*)", output)[1].split()]


@pytest.mark.slow
def test_a_summing_script_converts_runs_and_catches_a_planted_mean(command, tmp_path):
    shutil.copy(CASES / "summing_tf012" / "train.py", ".")
    code, out, _ = command("convert", "train.py")
    assert code == 0, out
    assert re.search(r"^train\.py:\d+:\d+: CHANGED .*summed", out, re.MULTILINE)
    assert "\nequal: all 11 updates on 3 workers" in out

    other_arguments = SUMMING["runs"][1]
    code, out, _ = command("run", "--workers", 3, "train_tf2/train.py", "--", *other_arguments["args"])
    assert (code, numbers(out)) == (0, pytest.approx(other_arguments["result"], abs=1e-5))

    converted = Path("train_tf2/train.py")
    converted.write_text(converted.read_text().replace('"SUM"', '"MEAN"'))
    code, out, _ = command("verify", "train.py", converted)
    assert (code, out.partition(":")[0]) == (1, "different")

    edited = contents(tmp_path)
    code, _, err = command("convert", "train.py")
    assert (code, contents(tmp_path)) == (2, edited)
    assert "train_tf2/train.py: this file has been edited" in err


@pytest.mark.slow
def test_the_output_needs_only_python_with_or_without_tf_config(command):
    shutil.copy(CASES / "uneven_steps" / "train.py", ".")
    assert command("convert", "train.py", "-o", "née ici")[0] == 0
    assert Path("née ici/requirements.txt").read_text().split() == ["absl-py", "numpy<2.5", "tensorflow==2.22.*"]
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]}
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1)]
    environments = [*(os.environ | {"TF_CONFIG": config} for config in configs), os.environ]
    start = [sys.executable, "née ici/train.py"]
    tasks = [subprocess.Popen(start, env=each, stdout=subprocess.PIPE, text=True) for each in environments]
    try:
        said = [(task.communicate(timeout=180)[0].strip(), task.returncode) for task in tasks]
    finally:
        for task in tasks:
            task.kill()
    assert said == [("worker 0 done", 0), ("worker 1 done", 0), ("worker 0 done", 0)]


def test_converting_leaves_the_users_files_as_they_were(command, write_script, tmp_path, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    write_script(WIPES_ITS_FOLDERS % str(elsewhere))

    def put_files():
        for path in (tmp_path / "logs/mine.txt", elsewhere / "notes.txt", elsewhere / "old/kept.txt"):
            path.parent.mkdir(exist_ok=True)
            path.write_text("mine")
        Path("results.txt").write_text("mine")

    put_files()
    assert command("run")[0] == 0  # leaves a checkpoint, which converting must neither use nor change
    assert not (elsewhere / "old").exists()
    put_files()
    before = contents(tmp_path), contents(elsewhere)
    code, out, _ = command("convert", "train.py", "-o", tmp_path_factory.mktemp("output"))
    assert (code, contents(tmp_path), contents(elsewhere)) == (0, *before), out
    assert "\nequal: all 3 updates" in out


def test_diff_shows_the_edits_and_writes_nothing(command, tmp_path):
    shutil.copy(CASES / "uneven_steps" / "train.py", ".")
    before = contents(tmp_path)
    code, out, _ = command("convert", "--diff", "train.py")
    assert (code, contents(tmp_path)) == (0, before)
    assert "\n+strategy = tf.distribute.MultiWorkerMirroredStrategy()\n" in out
    assert "\n-    server.join()\n" in out


def test_a_forced_strategy_that_changes_the_training_is_never_equal(command):
    shutil.copy(CASES / "async_momentum" / "train.py", ".")
    code, out, _ = command("convert", "--strategy", "mirrored", "--workers", 2, "train.py")
    assert code == 3
    assert "train.py:22:13: CHANGED each worker applied its own gradients at once" in out
    assert out.splitlines()[-1].startswith("not comparable: each worker applied")
    assert command("run", "--workers", 2, "train_tf2/train.py")[0] == 0


def test_what_has_no_native_form_is_listed_and_marked(command):
    source = (CASES / "uneven_steps" / "train.py").read_text()
    Path("train.py").write_text(source + "\nif FLAGS.task_index > 9:\n    tf.train.export_meta_graph('graph')\n")
    code, out, _ = command("convert", "train.py")
    assert code == 3
    assert f"train.py:{source.count(chr(10)) + 3}:5: LEFT tf.train.export_meta_graph" in out
    assert "# TODO: not converted: tf.train.export_meta_graph" in Path("train_tf2/train.py").read_text()


@pytest.mark.parametrize(
    ("files", "words", "cause"),
    [
        ({}, ["absent.py"], "absent.py"),
        ({"bad.py": "def f(:\n"}, ["bad.py"], "bad.py:1"),
        ({"plain.py": "import tensorflow as tf\n"}, ["plain.py"], "cluster"),
        ({}, ["train.py", "--workers", "0"], "worker"),
        ({}, ["train.py", "--mnist", "nowhere"], "nowhere"),
        ({"train_tf2/notes.txt": "mine"}, ["train.py"], "your own files (notes.txt)"),
        ({"out": "mine"}, ["train.py", "-o", "out"], "is a file"),
        ({}, ["train.py", "-o", ".", "--force"], "replace this file of the original"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(command, write_script, tmp_path, files, words, cause):
    shutil.copy(CASES / "uneven_steps" / "train.py", ".")
    for name, text in files.items():
        write_script(text, name)
    before = contents(tmp_path)
    code, out, err = command("convert", *words)
    assert (code, out, contents(tmp_path)) == (2, "", before)
    assert cause in err
    assert len(err.splitlines()) == 1
