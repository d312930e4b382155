"""Points other libraries' MNIST readers at ours."""

import functools
import gzip
import os
import sys
import tempfile
import urllib.request
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from tfmigrate_compat.data import as_bad_input, mnist
from tfmigrate_compat.imports import when_imported


def install() -> None:
    for keras in ("keras", "tf_keras"):
        for source in (mnist.MNIST, mnist.FASHION_MNIST):
            when_imported(f"{keras}.src.datasets.{source.name}", functools.partial(_serve_keras, source))
    when_imported("tensorflow_datasets", _serve_tensorflow_datasets)
    urllib.request.urlretrieve = _serving_idx_files(urllib.request.urlretrieve)


def _serve_keras(source: mnist.Source, module: ModuleType) -> None:
    stock = module.load_data

    @functools.wraps(stock)
    @as_bad_input()
    def load_data(*args: Any, **kwargs: Any) -> Any:
        if not os.environ.get("MNIST_DIR") and _keras_has_cached(source, *args, **kwargs):
            return stock(*args, **kwargs)
        return mnist.load_data(source)

    # Keras's public modules hold their own references to the function.
    for name, holder in list(sys.modules.items()):
        if name.endswith(f".datasets.{source.name}") and vars(holder).get("load_data") is stock:
            vars(holder)["load_data"] = load_data


def _keras_has_cached(source: mnist.Source, path: str = "mnist.npz", **_: Any) -> bool:
    folder = Path(os.environ.get("KERAS_HOME") or Path.home() / ".keras", "datasets")
    if source is mnist.MNIST:
        return (folder / path).is_file()
    return all((folder / "fashion-mnist" / f"{name}.gz").is_file() for name in mnist.FILES)


def _serve_tensorflow_datasets(module: ModuleType) -> None:
    from tfmigrate_compat.data import tfds

    tfds.install()


def _serving_idx_files(urlretrieve: Callable[..., Any]) -> Callable[..., Any]:
    """Many projects carry a copy of the tutorial's input_data.py, which downloads from an address that is gone."""

    @functools.wraps(urlretrieve)
    @as_bad_input()
    def retrieve(url: str, filename: str | None = None, *args: Any, **kwargs: Any) -> Any:
        folder, _, name = str(url).rpartition("/")
        source = mnist.source_at(f"{folder}/")
        if name not in [f"{file}.gz" for file in mnist.FILES] or source not in (mnist.MNIST, mnist.FASHION_MNIST):
            return urlretrieve(url, filename, *args, **kwargs)
        path = mnist.locate(source=source)[mnist.FILES.index(name.removesuffix(".gz"))]
        content = path.read_bytes() if path.suffix == ".gz" else gzip.compress(path.read_bytes(), compresslevel=1)
        target = Path(filename or Path(tempfile.mkdtemp(), name))
        mnist.write_whole(target, content)
        return filename or str(target), {}

    return retrieve
