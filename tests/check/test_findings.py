"""Each rule, on code that it must report and on code that it must leave alone. `# here` marks what is expected."""

import textwrap

import pytest

from tfmigrate_sync.check.checker import check

LEGACY = """
import sys
import tensorflow as tf
cluster = tf.train.ClusterSpec({"ps": ["a:1"], "worker": ["b:1", "c:1"]})
server = tf.train.Server(cluster, sys.argv[1], int(sys.argv[2]))
"""
KERAS = """
import json, os, sys
import tensorflow as tf
strategy = tf.distribute.MultiWorkerMirroredStrategy()
is_chief = json.loads(os.environ["TF_CONFIG"])["task"]["index"] == 0
"""
MODEL = f"""{KERAS}
with strategy.scope():
    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile("sgd", "mse")
"""
NORMALIZED = MODEL.replace("Dense(1)", "BatchNormalization()")
SYNC = "opt = tf.train.SyncReplicasOptimizer(tf.train.AdamOptimizer(), {})"
STRATEGY = "\ntf.distribute.MultiWorkerMirroredStrategy()"
IMPORTS = "import json, os, sys\nimport tensorflow as tf\n"
SLICES = "tf.data.Dataset.from_tensor_slices([1, 2])"


def config(index, hosts='"a:1", "b:1"'):
    return f'json.dumps({{"cluster": {{"worker": [{hosts}]}}, "task": {{"type": "worker", "index": {index}}}}})'


CASES = {
    "TM001": [("", "x = 1\ndef f(:  # here"), ("", "print 'Python 2'")],
    "TM002": [
        ("", "x = 1\ny = \u201cworker\u201d  # here"),
        ("", "print 'old'\ny = \u2018worker\u2019  # here"),
        ("", "text = '{\u201ccluster\u201d: {}}'  # here"),
        ("", "text = 'the \u201ccluster\u201d is up'\ndef f(:"),
    ],
    "TM003": [
        ("", "model = 1\nprint(modle)  # here"),
        ("", "def f():\n    local = 1\ndef g():\n    return local  # here"),
        ("", "def f():\n    global late\n    late = 1\ndef g():\n    return late, __file__, len"),
        ("", "from numpy import *\nprint(pi)"),
        ("", "try:\n    unicode\nexcept NameError:\n    pass"),
        ("", "import os.path\ndef f():\n    return\n    print(os)"),
        ("", "exec('made = 1')\nprint(made)"),
        ("", "from __future__ import annotations\ndef f(x: Later) -> Later: ..."),
        ("", "for i in xrange(3): print i"),
        ("", "match print:\n    case [*rest]:\n        (lambda *, key: key)(key=rest)"),
        ("", "match print:\n    case None:\n        pass"),
    ],
    "TM101": [
        (IMPORTS, "tf.reshape\ntf.Session()  # here\ntf.placeholder"),
        ("import tensorflow.compat.v1 as tf\n", "tf.Session()"),
        (IMPORTS, "tf.compat.v1.Session()"),
        (IMPORTS, "if tf.__version__ < '2':\n    tf.Session()"),
        ("import other as tf\n", "tf.Session()"),
    ],
    "TM102": [
        (IMPORTS, "tf.mul(1, 2)  # here\ntf.mul(3, 4)\ntf.multiply(1, 2)"),
        (IMPORTS, "slim = tf.contrib.slim  # here\nslim.conv2d()"),
        ("", "from tensorflow.examples.tutorials.mnist import input_data  # here"),
        (IMPORTS, "tf.compat.v1.estimator.Estimator()  # here"),
        ("", "import tf_slim as slim\nslim.conv2d()\nfrom tensorflow.keras import models"),
    ],
    "TM103": [
        (LEGACY, SYNC.format("2, replica_id=0") + "  # here"),
        (LEGACY, SYNC.format("2, None, None, 0, 2") + "  # here"),
        (LEGACY, SYNC.format("2, 2, None, None")),
    ],
    "TM104": [
        (LEGACY, SYNC.format("2") + "  # here"),
        (LEGACY, SYNC.format("2") + "\nhook = opt.make_session_run_hook(True)  # here"),
        (LEGACY, SYNC.format("2") + "\nhook = opt.make_session_run_hook(True)\nprint([hook])"),
        (LEGACY, SYNC.format("4, 2") + "  # here\nprint(opt.get_chief_queue_runner())"),
        (LEGACY, SYNC.format("2, 2") + "\nprint(opt.get_chief_queue_runner())"),
        (LEGACY, SYNC.format("4, 2") + "\nprint(opt.get_chief_queue_runner(), opt.get_init_tokens_op())"),
        (LEGACY, SYNC.format("2") + "\ntf.contrib.slim.learning.train(sync_optimizer=opt)"),
    ],
    "TM105": [
        (LEGACY, SYNC.format("2, total_num_replicas=3") + "  # here"),
        (LEGACY, SYNC.format("1, total_num_replicas=2")),
        (LEGACY, SYNC.format("int(sys.argv[3])")),
        (LEGACY, "other = tf.train.ClusterSpec({'worker': ['a:1', 'b:1', 'c:1']})\n" + SYNC.format("3")),
        (LEGACY.replace('["b:1", "c:1"]', "sys.argv[3].split()"), SYNC.format("3")),
    ],
    "TM106": [
        (LEGACY, "if sys.argv[1] == 'ps':\n    server.join()  # here"),
        (LEGACY, "tf.train.Coordinator().join()\n','.join([])"),
    ],
    "TM107": [
        (LEGACY.replace('"b:1"', '"a:2"').rstrip(), "  # here"),
        (LEGACY, ""),
        (LEGACY.replace('"b:1"', '"a:2"'), "import os\nos.environ['CUDA_VISIBLE_DEVICES'] = sys.argv[2]"),
        (LEGACY.replace('"b:1"', '"a:2"'), "# CUDA_VISIBLE_DEVICES=0 python train.py worker 0"),
    ],
    "TM108": [
        (
            LEGACY.replace("sys.argv[1], int(sys.argv[2])", "'worker', 0").rstrip(),
            "  # here\ntf.Session(server.target)",
        ),
        (LEGACY, "tf.Session(server.target)"),
        (LEGACY.replace("argv[2]", "argv[3]"), "tf.Session(server.target)"),
    ],
    "TM201": [
        (IMPORTS, f"os.environ['TF_CONFIG'] = {config(0)}  # here{STRATEGY}"),
        (IMPORTS, f"os.environ['TF_CONFIG'] = {config('int(sys.argv[1])')}{STRATEGY}"),
        (IMPORTS, f"os.environ['TF_CONFIG'] = {config(0, repr('a:1'))}{STRATEGY}"),
        (IMPORTS, f"if 'TF_CONFIG' not in os.environ:\n    os.environ['TF_CONFIG'] = {config(0)}{STRATEGY}"),
        (IMPORTS, f"import socket\nos.environ['TF_CONFIG'] = {config('int(socket.gethostname()[-1])')}{STRATEGY}"),
    ],
    "TM203": [
        (MODEL, "if is_chief:\n    model.save('model')  # here"),
        (MODEL, "if strategy.cluster_resolver.task_id != 0:\n    sys.exit()\nmodel.evaluate([1])  # here"),
        (MODEL, "def keep(it):\n    tf.saved_model.save(it, 'x')  # here\nif is_chief:\n    keep(model)"),
        (MODEL, "if not is_chief:\n    strategy.reduce('SUM', 1, None)  # here"),
        (
            MODEL,
            "keep = [tf.keras.callbacks.ModelCheckpoint('x')] if is_chief else []  # here\nmodel.fit(callbacks=keep)",
        ),
        (MODEL, "if is_chief:\n    model.save('model')\nelse:\n    model.save('other')"),
        (MODEL, "model.save('model' if is_chief else 'other')"),
        (MODEL, "if is_chief:\n    model.save('model.h5')\n    model.save_weights('w')\n    model.summary()"),
        (NORMALIZED, "if is_chief:\n    model.save_weights('w')  # here"),
        (NORMALIZED, "kept = tf.train.Checkpoint(model=model)\nif is_chief:\n    kept.save('w')  # here"),
        (MODEL, "if is_chief:\n    tf.keras.models.load_model('model').evaluate([1])"),
        (MODEL, "import numpy as np\nif is_chief:\n    np.save('x', 1)"),
    ],
    "TM204": [
        (IMPORTS, f"def load():\n    return {SLICES}\nload(){STRATEGY}  # here"),
        (IMPORTS, f"def load():\n    return {SLICES}{STRATEGY}\nload()"),
        (IMPORTS, f"tf.random.set_seed(1)\ntf.config.list_physical_devices(){STRATEGY}"),
    ],
    "TM205": [
        (KERAS, "model = tf.keras.Sequential()  # here\nmodel.compile()\nmodel.fit()"),
        (
            KERAS,
            "class Net(tf.keras.Model): ...\nnet = Net()  # here\nwith strategy.scope():\n    net.compile()\nnet.fit()",
        ),
        (KERAS, "model = tf.keras.Sequential()\nwith strategy.scope():\n    model.compile()\n    model.fit()"),
        (KERAS, "strategy.scope().__enter__()\ntf.keras.Sequential().fit()"),
        (MODEL, "tf.keras.Sequential().fit()"),
    ],
    "TM206": [
        (MODEL, "model.fit()  # here"),
        (
            IMPORTS,
            "tf.distribute.ParameterServerStrategy(None)\ntf.keras.utils.experimental.DatasetCreator(id)  # here",
        ),
        ("import os\nos.environ['TF_USE_LEGACY_KERAS'] = '1'" + MODEL, "model.fit()"),
        ("import tf_keras" + MODEL.replace("tf.keras", "tf_keras"), "model.fit()"),
        (MODEL, "from sklearn.svm import SVC\nSVC().fit()"),
    ],
    "TM207": [
        (MODEL, f"data = {SLICES}.shuffle(9)  # here\nmodel.fit(data.repeat().batch(2))"),
        (KERAS, f"({SLICES}\n    .shuffle(9)  # here\n    .shard(2, 0))"),
        (LEGACY, f"{SLICES}.shuffle(9).shard(2, int(sys.argv[2]))  # here"),
        (KERAS, f"{SLICES}.shard(2, 0).shuffle(9)"),
        (MODEL, f"model.fit({SLICES}.shuffle(9, seed=1))"),
        (MODEL, f"tf.random.set_seed(1)\nmodel.fit({SLICES}.shuffle(9))"),
        (MODEL, "model.fit(tf.data.TFRecordDataset(['a', 'b']).shuffle(9))"),
        (MODEL, "model.fit(tf.data.Dataset.from_tensor_slices(tf.random.normal([9])).shuffle(9))"),
    ],
    "TM208": [
        (KERAS, "tf.data.Options().experimental_distribute.auto_shard = False  # here"),
        (KERAS, "tf.keras.optimizers.SGD(lr=0.1)  # here\ndict(lr=0.1)\ntf.keras.optimizers.legacy.SGD(lr=0.1)"),
        (MODEL, "model.compile(callbacks=[])  # here\nmodel.fit(callbacks=[])"),
        (KERAS, "strategy.experimental_run_v2(print)  # here"),
    ],
    "TM209": [
        (
            MODEL,
            "import tensorflow_datasets as tfds\na, _ = tfds.load('mnist')\nmodel.fit(a['train'].batch(2))  # here",
        ),
        (MODEL, "model.fit([1], validation_data=tf.data.TFRecordDataset('one').batch(2))  # here"),
        (MODEL, "model.fit(tf.data.TFRecordDataset(['one', 'two']))"),
        (MODEL, "import tensorflow_datasets as tfds\nmodel.fit(tfds.load('imagenet2012')['train'])"),
    ],
}


@pytest.mark.parametrize(
    ("code", "source"),
    [pytest.param(code, "".join(case), id=f"{code}-{at}") for code in CASES for at, case in enumerate(CASES[code])],
)
def test_a_rule_marks_its_lines_and_no_others(code, source, write_script):
    source = textwrap.dedent(source).lstrip("\n")
    findings = check([write_script(source)])
    expected = [number for number, line in enumerate(source.split("\n"), 1) if line.endswith("# here")]
    assert [each.location.line for each in findings if each.code == code] == expected, findings
    assert code in ("TM001", "TM002") or all(each.code != "TM001" for each in findings)


def test_a_typo_is_named_with_its_nearest_spelling(write_script):
    (finding,) = check([write_script("trained_model = 1\nprint('\u00e9', trianed_model)")])
    assert str(finding).endswith(
        "train.py:2:12: TM003 `trianed_model` is not defined, so this raises a NameError. "
        "Fix: did you mean `trained_model`?"
    )


def test_the_era_is_told_by_the_names(write_script):
    old, new = (check([write_script(f"{IMPORTS}tf.Session(); {line}")])[0] for line in ("print tf.mul", "tf.multiply"))
    assert "TensorFlow 0.x and Python 2:" in old.effect and "TensorFlow 1.x:" in new.effect


def test_a_job_may_have_a_file_for_each_index(write_script, tmp_path):
    for index in 0, 1:
        write_script(f"{IMPORTS}os.environ['TF_CONFIG'] = {config(index)}{STRATEGY}", f"worker_{index}.py")
    assert check([tmp_path / "worker_0.py"]) == []
