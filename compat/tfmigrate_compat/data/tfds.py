"""Builders of tensorflow_datasets that serve MNIST from the idx files, with nothing prepared on disk."""

import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core import constants, hashing, load, naming, registered

from tfmigrate_compat.data import as_bad_input, mnist
from tfmigrate_compat.errors import BadInput

_SOURCES = {source.name: source for source in (mnist.MNIST, mnist.FASHION_MNIST)}


def install() -> None:
    """Both `tfds.builder` and `tfds.load` get their builder from one function."""
    stock = load.builder

    @functools.wraps(stock)
    def builder(name: str, **options: Any) -> Any:
        source = _SOURCES.get(str(name).partition(":")[0])
        root = tfds.core.Path(options.get("data_dir") or constants.get_default_data_dir())
        if source is None or ("MNIST_DIR" not in os.environ and (root / source.name).exists()):
            return stock(name, **options)
        with as_bad_input():
            return _builder_class(source)(mnist.read_files(mnist.locate(source=source)))

    tfds.builder = load.builder = builder


@functools.cache
def _builder_class(source: mnist.Source) -> Callable[..., Any]:
    stock = tfds.builder_cls(source.name)
    with registered.skip_registration():

        class IdxBuilder(stock):  # type: ignore[misc,valid-type]
            name = source.name

            def __init__(self, splits: list[tuple[np.ndarray, np.ndarray]]) -> None:
                self._splits = dict(zip(("train", "test"), splits, strict=True))
                super().__init__()
                sizes = (tfds.core.SplitInfo(name, [len(labels)], 0) for name, (_, labels) in self._splits.items())
                self.info.set_splits(tfds.core.SplitDict(sizes))

            def _build_data_dir(self, given_data_dir: str | None) -> tuple[str, str]:
                # as_dataset insists on a folder that exists. Nothing is written there.
                folder = str(mnist.locate(source=source)[0].parent)
                return folder, folder

            def _info(self) -> Any:
                info = super()._info()
                info.initialize_from_bucket = lambda: None  # it would ask a server for the sizes
                return info

            def is_prepared(self) -> bool:
                return True

            def download_and_prepare(self, **options: Any) -> None:
                """There is nothing to prepare."""

            def _as_dataset(self, split: Any, decoders: Any = None, read_config: Any = None, **_: Any) -> Any:
                if decoders or (read_config and read_config.input_context):
                    raise BadInput(f"{source.name} is served from idx files, without decoders or input_context")
                parts = [self._part(part) for part in self.info.splits[split].file_instructions]
                images, labels = map(np.concatenate, zip(*parts, strict=True))
                examples = {"image": images[..., np.newaxis], "label": labels.astype(np.int64)}
                # Scripts in graph mode expect the methods of 1.x, such as make_one_shot_iterator.
                datasets = tf.data if tf.executing_eagerly() else tf.compat.v1.data
                return datasets.Dataset.from_tensor_slices(examples)

            def _part(self, instruction: Any) -> tuple[np.ndarray, np.ndarray]:
                """A slice of a split, in the order in which tensorflow_datasets would have stored it."""
                split = naming.FilenameInfo.from_str(os.path.basename(instruction.filename)).split
                images, labels = self._splits[split]
                order = sorted(range(len(labels)), key=hashing.Hasher(split).hash_key)
                rows = order[instruction.skip :][: instruction.take]
                return images[rows], labels[rows]

    return IdxBuilder
