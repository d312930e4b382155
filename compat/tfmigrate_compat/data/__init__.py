"""MNIST for every reader that scripts use. Importing this package does not import TensorFlow."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from tfmigrate_compat.data import mnist
from tfmigrate_compat.errors import BadInput
from tfmigrate_compat.task import Task


def install(task: Task) -> None:
    """Serve keras.datasets, tensorflow_datasets and downloads of the idx files. Nothing is read until it is used."""
    from tfmigrate_compat.data import readers

    if task.mnist:
        os.environ["MNIST_DIR"] = str(task.mnist.absolute())
    readers.install()


@contextlib.contextmanager
def as_bad_input() -> Iterator[None]:
    """mnist.py is copied into converted code, so its error cannot derive from BadInput. Also a decorator."""
    try:
        yield
    except mnist.MnistError as error:
        raise BadInput(str(error)) from None


@as_bad_input()
def check_folder(folder: Path) -> None:
    """Raise BadInput unless the folder holds four sound idx files."""
    try:
        mnist.read_files(mnist.files_in(folder))
    finally:
        mnist.read_idx.cache_clear()
