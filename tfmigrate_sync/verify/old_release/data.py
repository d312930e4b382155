# mypy: allow-untyped-defs
"""Gives the old release's MNIST readers the files of --mnist, which the task finds and checks."""

from __future__ import absolute_import

import os
import sys

import tensorflow as tf
from six.moves import urllib

from .bridge import unpacked


def serve(bridge):
    _serve_downloads(bridge)
    if hasattr(tf, "keras"):
        _serve_keras(bridge)


def _serve_downloads(bridge):
    """The tutorial's reader, and the copies of it that projects carry."""
    retrieve = urllib.request.urlretrieve

    def retrieve_from_folder(url, filename=None, *more, **keywords):
        path = bridge.ask("idx_file", str(url), filename and os.path.abspath(str(filename)))
        return (path, {}) if path else retrieve(url, filename, *more, **keywords)

    urllib.request.urlretrieve = retrieve_from_folder
    sys.modules[retrieve.__module__].urlretrieve = retrieve_from_folder
    if hasattr(tf, "contrib"):
        from tensorflow.contrib.learn.python.learn.datasets import base

        download = base.maybe_download  # it would prefer the script's own folder
        base.maybe_download = lambda name, folder, url: bridge.ask("idx_file", url, None) or download(name, folder, url)


def _serve_keras(bridge):
    def load_data(*_, **__):
        return tuple(tuple(map(unpacked, split)) for split in bridge.ask("mnist"))

    for kind in "mnist", "fashion_mnist":
        if hasattr(tf.keras.datasets, kind):
            for name, module in list(sys.modules.items()):
                if module and name.endswith(".datasets." + kind) and "keras" in name:
                    module.load_data = load_data
