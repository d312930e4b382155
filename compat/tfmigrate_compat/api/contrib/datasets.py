"""tf.contrib.learn.datasets, whose MNIST reader the tutorial's input_data module passed on."""

import gzip
import os
import urllib.request
from pathlib import Path
from typing import IO, Any

import numpy as np
import tensorflow as tf

from tfmigrate_compat.data import as_bad_input, mnist
from tfmigrate_compat.data.mnist import Datasets, dense_to_one_hot
from tfmigrate_compat.errors import BadInput

__all__ = [
    "DataSet",
    "Datasets",
    "dense_to_one_hot",
    "extract_images",
    "extract_labels",
    "load_dataset",
    "load_mnist",
    "maybe_download",
    "read_data_sets",
]

_SEED_POSITION = 6  # in both DataSet and read_data_sets


def _seeded(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Without a seed of its own, the reader took the graph's."""
    if len(args) > _SEED_POSITION or kwargs.get("seed") is not None:
        return kwargs
    return kwargs | {"seed": tf.compat.v1.get_default_graph().seed}


class DataSet(mnist.DataSet):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **_seeded(args, kwargs))


@as_bad_input()
def read_data_sets(*args: Any, **kwargs: Any) -> Datasets:
    return mnist.read_data_sets(*args, **_seeded(args, kwargs))


def load_mnist(train_dir: str = "MNIST-data") -> Datasets:
    return read_data_sets(train_dir)


def load_dataset(name: str) -> Datasets:
    if name != "mnist":
        raise BadInput(f"the data set {name!r} left TensorFlow with tf.contrib; only 'mnist' is provided")
    return load_mnist()


@as_bad_input()
def extract_images(f: IO[bytes]) -> np.ndarray:
    return mnist.parse_idx(gzip.decompress(f.read()), 3, f.name)[..., np.newaxis]


@as_bad_input()
def extract_labels(f: IO[bytes], one_hot: bool = False, num_classes: int = 10) -> np.ndarray:
    labels = mnist.parse_idx(gzip.decompress(f.read()), 1, f.name)
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


def maybe_download(filename: str, work_directory: str, source_url: str) -> str:
    path = os.path.join(work_directory, filename)
    if not os.path.exists(path):
        mnist.write_whole(Path(path), Path(urllib.request.urlretrieve(source_url)[0]).read_bytes())
    return path
