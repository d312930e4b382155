"""What the legacy API does beyond the old releases' own behaviour: imports, refusals, flags and mixed scripts."""

import subprocess
import sys
import textwrap

import pytest

from tfmigrate_sync.errors import Refusal

SERVER = 'tf.train.Server(tf.train.ClusterSpec({"worker": ["localhost:2222"]}), job_name="worker", task_index=0)'


@pytest.fixture
def check(run_script):
    """Runs assertions in a legacy script. Its first line of text is line 3."""

    def run(text, *arguments):
        script = f"import tensorflow as tf\nserver = {SERVER}\n{textwrap.dedent(text).strip()}\nprint('checked')\n"
        assert "checked" in run_script(script, *arguments).succeeded().said("worker 0")

    return run


def test_the_tables_need_no_tensorflow():
    code = "import sys, tfmigrate_compat.api.names, tfmigrate_compat.data; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_entry_of_the_tables_leads_somewhere(check):
    check("""
        import functools, importlib, inspect, sys
        from tfmigrate_compat.api import names, namespace, repairs

        def stock(dotted):
            return functools.reduce(getattr, dotted.split("."), sys.modules["tensorflow"].compat.v1)

        assert not {"tf_keras", "tf_slim", "tensorflow_datasets"} & set(sys.modules)
        for old, new in names.RENAMED.items():
            assert namespace.lookup(old) and stock(new), old
        for name, order in names.OLD_SIGNATURES.items():
            assert set(order) <= set(inspect.signature(stock(name)).parameters), name
        for name, keywords in names.OLD_KEYWORDS.items():
            parameters = inspect.signature(stock(names.RENAMED.get(name, name))).parameters
            assert set(keywords.values()) <= set(parameters), name
        for module, needed in repairs.SLIM_NEEDS.items():
            assert not set(needed) & set(vars(importlib.import_module("tensorflow.python." + module))), module
        for path in [*names.MODULES, *("tensorflow." + path for path in names.PROVIDERS if path)]:
            exec(f"import {path}; from {path} import *", {"__name__": "__main__"})
    """)


def test_only_the_users_modules_see_the_old_api(check, write_script):
    write_script("import numpy, tensorflow", "helpers/mine.py")
    write_script("import numpy, tensorflow", "installed/library.py")
    write_script("", "installed/library-1.0.dist-info/METADATA")
    check("""
        import pickle, sys
        import keras, numpy.linalg, tensorflow.compat.v1 as v1
        from helpers import mine
        from keras.layers.core import Dense
        from keras.utils import np_utils
        from tensorflow.python.util import deprecation
        sys.path.append("installed")
        import library

        assert mine.tensorflow is tf is v1 is tf.compat.v1 and mine.numpy.int is int
        assert library.tensorflow is sys.modules["tensorflow"] and not hasattr(library.tensorflow, "placeholder")
        assert library.numpy is sys.modules["numpy"] and not hasattr(library.numpy, "int")
        assert Dense is tf.keras.layers.Dense and np_utils.to_categorical and keras.backend.set_session
        assert pickle.loads(pickle.dumps(numpy.ones(2))).tolist() == [1, 1]
        assert not tf.executing_eagerly() and tf.__version__ == "1.15.5"
        tf.random.set_seed(3)  # only TensorFlow 2 has this name
        assert tf.get_default_graph().seed == 3
        deprecation.switch = 1
        assert sys.modules["tensorflow.python.util.deprecation"].switch == 1

        assert not hasattr(tf.estimator, "Estimator") and not hasattr(tf.contrib, "gan") and not hasattr(tf.nn, "rellu")
        for statement in "import tensorflow.contrib.gan", "from tensorflow.contrib import gan", "import tensorflow.no":
            try:
                exec(statement)
            except ImportError:
                continue
            raise AssertionError(statement)
    """)


def test_calls_older_or_newer_than_the_releases_that_the_tests_compare_with(check):
    check("""
        from tensorflow.contrib import rnn

        image = tf.zeros([1, 2, 2, 1])
        for resized in (tf.image.resize_images(image, 3, 4), tf.image.resize_images(image, 3, new_width=4),
                        tf.image.resize_images(image, [3, 4], 1)):
            assert resized.shape.as_list() == [1, 3, 4, 1]

        # As in 1.0: the layers' inputs differ in width, so they cannot have shared weights.
        tf.nn.dynamic_rnn(rnn.MultiRNNCell([rnn.GRUCell(2)] * 3), tf.zeros([1, 1, 5]), dtype=tf.float32)
        assert len(tf.trainable_variables()) == 3 * 4

        # As in the latest tf.compat.v1, which takes the labels first.
        logits, labels = tf.Variable([[1.0, 3.0]]), [[1.0, 0.0]]
        with tf.Session() as sess:
            sess.run(logits.initializer)
            for loss in tf.nn.softmax_cross_entropy_with_logits, tf.nn.sigmoid_cross_entropy_with_logits:
                assert (sess.run(loss(labels, logits)) == sess.run(loss(logits=logits, labels=labels))).all()
    """)


@pytest.mark.parametrize(("placeholder", "kept"), [("tf.compat.v1.placeholder", 1.0), ("tf.placeholder", None)])
def test_bare_names_are_tensorflow_2s_only_if_every_old_one_goes_through_compat(run_script, placeholder, kept):
    # A second argument of 0 is a rate that keeps everything in 2.x, and an error in 1.x.
    ran = run_script(f"""
        import tensorflow as tf
        tf.compat.v1.disable_eager_execution()
        server = {SERVER.replace("tf.train.Server", "tf.compat.v1.train.Server")}
        x = {placeholder}(tf.float32)
        try:
            print(tf.compat.v1.Session().run(tf.nn.dropout(x, 0.0), {{x: 1.0}}))
        except ValueError:
            print(None)
    """)
    assert str(kept) in ran.succeeded().said("worker 0")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("tf.estimator.Estimator(None)", "tf.estimator.Estimator is not provided: Estimators were removed"),
        ("from tensorflow.contrib.tpu import TPUConfig", "tf.contrib.tpu is not provided"),
        ("tf.contrib.learn.DNNClassifier", "tf.contrib.learn.DNNClassifier is not provided: only its MNIST"),
    ],
)
def test_a_name_that_is_not_provided_is_refused_with_its_line(check, statement, message):
    with pytest.raises(Refusal, match=message) as refused:
        check(statement)
    assert refused.value.location.line == 3


def test_flags_are_as_lenient_as_in_any_release(check):
    arguments = "--log_dir=logs", "--verbosity", "high", "--unknown=1", "--sync", "False", "--late=3", "--tag=a", "word"
    check(
        """
        from absl import flags as absl_flags
        from tensorflow.python.platform import app, flags

        FLAGS = tf.app.flags.FLAGS
        tf.flags.DEFINE_string("log_dir", "", "absl has one too")
        flags.DEFINE_string(flag_name="verbosity", default_value="low", docstring="and this")
        flags.DEFINE_boolean("sync", True, "")
        flags.DEFINE_integer("steps", 1e3, "")
        flags.DEFINE_multi_string("tag", [], "")
        absl_flags.DEFINE_float("rate", 0.5, "")
        assert (FLAGS.log_dir, FLAGS.verbosity, FLAGS.sync, FLAGS.steps) == ("logs", "high", False, 1000.0)
        assert absl_flags.FLAGS.sync is False and FLAGS.rate == 0.5

        FLAGS.sync, FLAGS.never_defined = True, 7
        flags.DEFINE_integer("late", 0, "")
        assert (FLAGS.late, FLAGS.sync, FLAGS.never_defined, FLAGS.tag) == (3, True, 7, ["a"])
        assert not hasattr(FLAGS, "unknown")
        assert FLAGS._parse_flags() == ["--unknown=1", "word"]
        assert FLAGS.__flags["late"] == FLAGS.__dict__["__flags"]["late"] == FLAGS.flag_values_dict()["late"] == 3
        assert "logtostderr" not in FLAGS.__flags

        def since_1_5():
            return {name: flag.value for name, flag in FLAGS.__flags.items()}

        def main(argv):
            assert argv[1:] == ["--unknown=1", "word"] and since_1_5()["log_dir"] == "logs"
            print("checked")

        app.run()
        """,
        *arguments,
    )


def test_a_bad_flag_value_is_refused(check):
    with pytest.raises(Refusal, match="--steps==2"):
        check("tf.flags.DEFINE_integer('steps', 1, '')\ntf.flags.FLAGS.steps", "--steps==2")
