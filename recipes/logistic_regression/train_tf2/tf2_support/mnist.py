"""MNIST and Fashion-MNIST from their four idx files, with the interface of the old TensorFlow tutorial.

The files are looked for in $MNIST_DIR, then in the folder that the caller names, then in a cache that is filled by
a checksummed download. This module needs only NumPy.
"""

import functools
import gzip
import hashlib
import http.client
import math
import os
import struct
import tempfile
import urllib.request
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

FILES = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")


class Source(NamedTuple):
    name: str
    url: str
    checksums: tuple[str, ...]  # SHA-256 of each of FILES, gzipped


MNIST = Source(
    "mnist",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
    (
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ),
)
FASHION_MNIST = Source(
    "fashion_mnist",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    (
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    ),
)


class MnistError(Exception):
    """The data is missing or damaged."""


def source_at(url: str | None) -> Source:
    """The data set that a download address stands for. MNIST's first home no longer serves it."""
    if not url or "lecun.com" in url:
        return MNIST
    return FASHION_MNIST if "fashion" in url.lower() else MNIST._replace(url=url)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mnist-idx")


def locate(folder: str | os.PathLike[str] | None = None, source: Source = MNIST) -> list[Path]:
    """The paths of the four files, in the order of FILES."""
    if chosen := os.environ.get("MNIST_DIR"):
        return files_in(Path(chosen))
    if folder is not None and any(_find(Path(folder), name) for name in FILES):
        return files_in(Path(folder))
    cache = cache_folder() / source.name
    for name, checksum in zip(FILES, source.checksums, strict=True):
        if not _find(cache, name):
            _download(f"{source.url}{name}.gz", checksum, cache / f"{name}.gz")
    return files_in(cache)


def files_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise MnistError(f"the MNIST folder {folder} does not exist")
    found = {name: _find(folder, name) for name in FILES}
    if missing := [f"{name}.gz" for name, path in found.items() if not path]:
        raise MnistError(f"the MNIST folder {folder} lacks {', '.join(missing)}")
    return [path.absolute() for path in found.values() if path]


def _find(folder: Path, name: str) -> Path | None:
    # Some archivers unpack train-images-idx3-ubyte.gz as train-images.idx3-ubyte.
    spellings = (name, name.replace("-idx", ".idx"), f"{name}.gz")
    return next((folder / spelling for spelling in spellings if (folder / spelling).is_file()), None)


def _download(url: str, checksum: str, target: Path) -> None:
    advice = "Put the four idx files in a folder, and name it with --mnist or $MNIST_DIR."
    try:
        with urllib.request.urlopen(url, timeout=10) as response:
            content = response.read()
        if hashlib.sha256(content).hexdigest() != checksum:
            raise MnistError(f"{url} does not have the expected checksum. {advice}")
        write_whole(target, content)
    except (OSError, http.client.HTTPException) as error:
        raise MnistError(f"no MNIST files were found, and downloading {url} failed ({error}). {advice}") from None


def write_whole(target: Path, content: bytes) -> None:
    """Write a file so that other processes, which may be writing it too, see all of it or nothing."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as staging:
        Path(staging, target.name).write_bytes(content)
        Path(staging, target.name).replace(target)


def parse_idx(content: bytes, dimensions: int, origin: object) -> np.ndarray:
    """The array of bytes in an idx file, read-only. `origin` names the file in errors."""
    start = 4 + 4 * dimensions
    if len(content) < start:
        raise MnistError(f"{origin} is truncated: it ends inside its header")
    magic, *shape = struct.unpack_from(f">{1 + dimensions}I", content)
    if magic != 0x800 + dimensions:
        raise MnistError(f"{origin} is not an idx file of {'labels' if dimensions == 1 else 'images'}")
    size = math.prod(shape)
    if len(content) - start < size:
        raise MnistError(f"{origin} is truncated: it holds {len(content) - start} of {size} bytes")
    return np.frombuffer(content, np.uint8, size, start).reshape(shape)


@functools.cache
def read_idx(path: Path, dimensions: int) -> np.ndarray:
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except EOFError:
        raise MnistError(f"{path} is truncated: its compressed data ends early") from None
    except (OSError, zlib.error) as error:
        raise MnistError(f"{path} cannot be read: {error}") from None
    return parse_idx(content, dimensions, path)


def read_files(paths: list[Path]) -> list[tuple[np.ndarray, np.ndarray]]:
    """(images, labels) for training and for testing: read-only arrays of uint8."""
    splits = []
    for image_file, label_file in (paths[:2], paths[2:]):
        images, labels = read_idx(image_file, 3), read_idx(label_file, 1)
        if len(images) != len(labels):
            raise MnistError(f"{image_file} has {len(images)} images, but {label_file} has {len(labels)} labels")
        splits.append((images, labels))
    return splits


def dense_to_one_hot(labels_dense: np.ndarray, num_classes: int = 10) -> np.ndarray:
    return np.eye(num_classes)[labels_dense.ravel()]


def _to_unit_range(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(np.float32) * np.float32(1 / 255)


class _Rows:
    """An array that is shuffled and converted only where it is read, which spares a float copy of all the images."""

    def __init__(self, array: np.ndarray, convert: Callable[[np.ndarray], np.ndarray] = np.asarray) -> None:
        self._array, self._convert = np.asarray(array), convert
        self._order: np.ndarray | None = None

    def reorder(self, permutation: np.ndarray) -> None:
        self._order = permutation if self._order is None else self._order[permutation]

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._convert(self._array[rows if self._order is None else self._order[rows]])

    def whole(self) -> np.ndarray:
        """The same array each time until the next shuffle, so that changes made to it last."""
        if self._order is not None or self._convert is not np.asarray:
            self._array, self._order, self._convert = self[:], None, np.asarray
        return self._array


class DataSet:
    """Examples served in batches, shuffled by NumPy's global generator at the start of every epoch.

    As in the tutorial, making one seeds that generator: from `seed`, or else afresh, so that workers differ.
    """

    def __init__(
        self,
        images: np.ndarray,
        labels: np.ndarray,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: Any = np.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        _refuse_fake(fake_data)
        np.random.seed(None if seed is None else seed % (2**31 - 1))
        dtype = np.dtype(getattr(dtype, "as_numpy_dtype", dtype))
        if dtype not in (np.uint8, np.float32):
            raise TypeError(f"images can be uint8 or float32, not {dtype}")
        if len(images) != len(labels):
            raise ValueError(f"there are {len(images)} images but {len(labels)} labels")
        if reshape:
            images = images.reshape(len(images), math.prod(images.shape[1:]))
        self._image_rows = _Rows(images, _to_unit_range if dtype == np.float32 else np.asarray)
        self._label_rows = _Rows(labels)
        self._num_examples = len(images)
        self._epochs_completed = 0
        self._index_in_epoch = 0

    @property
    def images(self) -> np.ndarray:
        return self._image_rows.whole()

    @images.setter
    def images(self, images: np.ndarray) -> None:
        self._image_rows = _Rows(images)

    @property
    def labels(self) -> np.ndarray:
        return self._label_rows.whole()

    @labels.setter
    def labels(self, labels: np.ndarray) -> None:
        self._label_rows = _Rows(labels)

    # Scripts assign to these, and to _num_examples, to keep a shard of the data.
    _images, _labels = images, labels

    @property
    def num_examples(self) -> int:
        return self._num_examples

    @property
    def epochs_completed(self) -> int:
        return self._epochs_completed

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> tuple[np.ndarray, ...]:
        """The next images and labels. A batch that the epoch cannot fill is completed from the next one."""
        _refuse_fake(fake_data)
        start = self._index_in_epoch
        if shuffle and start == 0 and self._epochs_completed == 0:
            self._shuffle()
        if start + batch_size <= self._num_examples:
            self._index_in_epoch += batch_size
            return self._take(start, self._index_in_epoch)
        rest = self._take(start, self._num_examples)
        self._epochs_completed += 1
        if shuffle:
            self._shuffle()
        self._index_in_epoch = start + batch_size - self._num_examples
        return tuple(map(np.concatenate, zip(rest, self._take(0, self._index_in_epoch), strict=True)))

    def _take(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        return self._image_rows[start:stop], self._label_rows[start:stop]

    def _shuffle(self) -> None:
        permutation = np.random.permutation(self._num_examples)
        self._image_rows.reorder(permutation)
        self._label_rows.reorder(permutation)


def _refuse_fake(fake_data: bool) -> None:
    if fake_data:
        raise MnistError("fake_data asks for made-up examples, and this reader serves only real ones")


class Datasets(NamedTuple):
    train: DataSet
    validation: DataSet
    test: DataSet


def read_data_sets(
    train_dir: str | os.PathLike[str] | None,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = np.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str | None = None,
) -> Datasets:
    """The training, validation and test sets. Validation takes the first examples of the training file."""
    _refuse_fake(fake_data)
    (images, labels), test = read_files(locate(train_dir, source_at(source_url)))
    if not 0 <= validation_size <= len(images):
        raise MnistError(f"validation_size is {validation_size}, but there are {len(images)} training images")

    def data_set(images: np.ndarray, labels: np.ndarray) -> DataSet:
        labels = dense_to_one_hot(labels) if one_hot else labels
        return DataSet(images[..., np.newaxis], labels, dtype=dtype, reshape=reshape, seed=seed)

    return Datasets(
        train=data_set(images[validation_size:], labels[validation_size:]),
        validation=data_set(images[:validation_size], labels[:validation_size]),
        test=data_set(*test),
    )
