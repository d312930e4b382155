import ast
import functools
import gzip
import hashlib
import http.server
import shutil
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfmigrate_compat.data import check_folder, mnist
from tfmigrate_compat.errors import BadInput

IMAGES, LABELS = (f"{name}.gz" for name in mnist.FILES[:2])


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.delenv("MNIST_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    return tmp_path / "cache"


@pytest.fixture
def folder(mnist_folder, tmp_path):
    return shutil.copytree(mnist_folder, tmp_path / "données mnist")


@pytest.fixture
def served(mnist_folder):
    """A source on a server of our own."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=mnist_folder)
    checksums = tuple(hashlib.sha256((mnist_folder / f"{name}.gz").read_bytes()).hexdigest() for name in mnist.FILES)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield mnist.Source("test", f"http://127.0.0.1:{server.server_port}/", checksums)
        server.shutdown()


def test_the_file_can_be_copied_into_converted_code():
    tree = ast.parse(Path(mnist.__file__).read_text())
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"numpy"}


def test_the_three_sets(folder):
    (images, labels), _ = mnist.read_files(mnist.files_in(folder))
    sets = mnist.read_data_sets(folder, one_hot=True)
    assert [data.num_examples for data in sets] == [1000, 5000, 1000]
    assert (sets.train.images.dtype, sets.train.labels.dtype) == (np.float32, np.float64)
    np.testing.assert_allclose(sets.train.images, images[5000:].reshape(-1, 784) / 255, rtol=1e-6)
    np.testing.assert_array_equal(sets.validation.labels.argmax(1), labels[:5000])
    assert mnist.read_data_sets(folder, dtype=np.uint8, reshape=False).test.images.shape == (1000, 28, 28, 1)


def test_unpacked_files_give_the_same(folder, mnist_folder):
    for number, packed in enumerate(sorted(folder.iterdir())):
        name = packed.stem.replace("-idx", ".idx") if number % 2 else packed.stem
        packed.with_name(name).write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    np.testing.assert_equal(*(mnist.read_files(mnist.files_in(each)) for each in (folder, mnist_folder)))


def test_the_environment_comes_before_the_scripts_folder(folder, mnist_folder, monkeypatch):
    assert mnist.locate(folder)[0].parent == folder
    monkeypatch.setenv("MNIST_DIR", str(mnist_folder))
    assert mnist.locate(folder)[0].parent == mnist_folder


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:1000], "is truncated: its compressed data"),
        (lambda content: b"", "is truncated: it ends inside its header"),
        (lambda content: gzip.compress(gzip.decompress(content)[:100]), "is truncated: it holds 84 of"),
        (lambda content: b"<html>Not found</html>", "cannot be read"),
        (lambda content: gzip.compress(b"x" * 99), "is not an idx file of images"),
    ],
)
def test_a_damaged_file_is_named(folder, damage, message):
    (folder / IMAGES).write_bytes(damage((folder / IMAGES).read_bytes()))
    with pytest.raises(BadInput, match=f"{IMAGES} {message}"):
        check_folder(folder)


def test_files_that_are_missing_or_do_not_belong_together(folder):
    shutil.copy(folder / f"{mnist.FILES[3]}.gz", folder / LABELS)
    with pytest.raises(BadInput, match=r"6000 images, but .* 1000 labels"):
        check_folder(folder)
    (folder / LABELS).unlink()
    with pytest.raises(mnist.MnistError, match=f"lacks {LABELS}"):
        mnist.read_data_sets(folder)
    with pytest.raises(BadInput, match="does not exist"):
        check_folder(folder / "absent")


def test_made_up_data_is_refused(folder):
    with pytest.raises(mnist.MnistError, match="fake_data"):
        mnist.read_data_sets(folder, fake_data=True)


def test_tasks_can_download_at_once_and_only_once(served, cache, tmp_path):
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(lambda _: mnist.locate(tmp_path / "absent", served), range(4)))
    assert sorted(found[0]) == sorted((cache / "mnist-idx" / "test").iterdir())
    assert len(mnist.read_files(found[0])[0][0]) == 6000
    assert mnist.locate(source=served._replace(url=f"{served.url}gone/")) == found[0]
    assert not (tmp_path / "absent").exists()


def test_a_failed_download_leaves_nothing(served, cache):
    with pytest.raises(mnist.MnistError, match="checksum"):
        mnist.locate(source=served._replace(checksums=mnist.MNIST.checksums))
    with socket.socket() as closed, pytest.raises(mnist.MnistError, match=r"downloading .* failed .*--mnist"):
        closed.bind(("127.0.0.1", 0))
        mnist.locate(source=served._replace(url=f"http://127.0.0.1:{closed.getsockname()[1]}/"))
    assert not cache.exists()


def numbered(count):
    return mnist.DataSet(np.arange(count, dtype=np.uint8).reshape(-1, 1, 1, 1), np.arange(count), seed=count)


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(5, 20), st.lists(st.tuples(st.integers(1, 5), st.booleans()), min_size=1, max_size=20))
def test_each_epoch_serves_each_example_once_whether_or_not_all_images_were_read(count, requests):
    data, served = numbered(count), []
    for size, read_all in requests:
        if read_all:
            np.testing.assert_allclose(data.images.ravel() * 255, data.labels, rtol=1e-6)
        images, labels = data.next_batch(size)
        np.testing.assert_allclose(images.ravel() * 255, labels, rtol=1e-6)
        served += labels.tolist()
    assert len(served) == sum(size for size, _ in requests)
    for start in range(0, len(served), count):
        assert len(set(served[start : start + count])) == len(served[start : start + count])


def test_a_script_can_change_and_shard_the_examples():
    data = numbered(6)
    data.images[:] += 1
    data._images, data._labels, data._num_examples = data.images[::2], data.labels[::2], 3
    images, labels = data.next_batch(3)
    assert sorted(labels) == [0, 2, 4] and images.min() == 1
