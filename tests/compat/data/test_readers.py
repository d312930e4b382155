import shutil

import pytest

from tfmigrate_sync.errors import Refusal

LEGACY = """
    import tensorflow as tf
    server = tf.train.Server(tf.train.ClusterSpec({"worker": ["localhost:2222"]}), job_name="worker", task_index=0)
"""


def test_every_reader_of_a_legacy_script_gets_the_folder(run_script, mnist_folder):
    body = """
    import urllib.request
    import numpy as np
    import tensorflow_datasets as tfds
    from tensorflow.contrib.learn.python.learn.datasets import base, mnist
    from tensorflow.examples.tutorials.mnist import input_data
    from tensorflow.keras.datasets import fashion_mnist

    (images, labels), (_, test_labels) = tf.keras.datasets.mnist.load_data()
    assert images.shape == (6000, 28, 28) and images.flags.writeable
    assert (fashion_mnist.load_data()[0][1] == labels).all()
    assert (input_data.read_data_sets("unused", dtype=tf.uint8).test.labels == test_labels).all()

    name = "t10k-labels-idx1-ubyte.gz"
    url = "http://yann.lecun.com/exdb/mnist/" + name
    for path in urllib.request.urlretrieve(url, "copy.gz")[0], base.maybe_download(name, "data", url):
        with open(path, "rb") as file:
            assert (mnist.extract_labels(file) == test_labels).all()

    with tf.Session() as sess:
        def read(split):
            dataset = tfds.load("mnist", split=split, as_supervised=True)
            return sess.run(dataset.batch(9999).make_one_shot_iterator().get_next())

        (_, whole), (part_images, part) = read("train"), read("train[10:20]+test[:5]")
        assert sorted(whole) == sorted(labels) and whole.dtype == np.int64
        assert part_images.shape == (15, 28, 28, 1)
        assert (part[:-5] == whole[10:20]).all()
    info = tfds.builder("fashion_mnist").info
    assert info.splits["test"].num_examples == 1000 and info.features["label"].names[9] == "Ankle boot"
    """
    run_script(LEGACY + body, mnist=mnist_folder).succeeded()


def test_keras_3_gets_the_folder(run_script, mnist_folder):
    script = """
        import keras
        import tensorflow as tf
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
        (images, _), _ = keras.datasets.mnist.load_data()
        print(keras.__version__[0], len(images), tf.keras.datasets.fashion_mnist.load_data()[1][0].shape)
    """
    assert "3 6000 (1000, 28, 28)" in run_script(script, workers=1, mnist=mnist_folder).succeeded().said("worker 0")


def test_a_truncated_file_in_the_scripts_own_folder_is_refused(run_script, mnist_folder, tmp_path):
    images = shutil.copytree(mnist_folder, tmp_path / "data") / "train-images-idx3-ubyte.gz"
    images.write_bytes(images.read_bytes()[:999])
    with pytest.raises(Refusal, match="is truncated") as refused:
        run_script(LEGACY + "    tf.contrib.learn.datasets.mnist.read_data_sets('data')")
    assert refused.value.location.line == 3
