"""Lets any set of workers save a Keras model: the chief alone, or all of them to one path.

Saving is collective, because metrics and batch statistics are kept per worker and combined when read. Here they are
combined at the end of each epoch, when every worker is present, and a save reads that result. A value that has
changed since is saved as the saving worker has it.
"""

import contextlib
import fcntl
import functools
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.checkpoint import checkpoint
from tensorflow.python.distribute import values

from tfmigrate_compat.imports import when_imported

_SINGLE_FILE_FORMATS = (".h5", ".hdf5", ".keras")


class _State(threading.local):
    saving = False


_state = _State()
_combined: dict[Any, tuple[np.ndarray, np.ndarray]] = {}  # variable -> (this worker's value, all workers')


def install() -> None:
    # Per-worker variables are of either class, depending on the strategy.
    for owner in (values.SyncOnReadVariable, values.OnReadPolicy):
        owner._get_cross_replica = _reading_alone_in_saves(owner._get_cross_replica)
    checkpoint.TrackableSaver.save = _saving()(checkpoint.TrackableSaver.save)
    when_imported("tf_keras.src.saving.saving_api", _patch_saves)
    when_imported("tf_keras", _combine_after_epochs)


def _patch_saves(saving_api: ModuleType) -> None:
    for name in "save_model", "save_weights":
        setattr(saving_api, name, _replacing_files(getattr(saving_api, name)))


def _combine_after_epochs(keras: ModuleType) -> None:
    end_epoch = keras.callbacks.CallbackList.on_epoch_end

    @functools.wraps(end_epoch)
    def on_epoch_end(callbacks: Any, *args: Any, **kwargs: Any) -> None:
        for variable in getattr(callbacks.model, "variables", ()):
            if isinstance(variable, tf.distribute.DistributedValues) and _is_per_worker(variable):
                _combined[variable.ref()] = variable._primary.numpy(), variable.numpy()
        end_epoch(callbacks, *args, **kwargs)

    keras.callbacks.CallbackList.on_epoch_end = on_epoch_end


def _is_per_worker(variable: Any) -> bool:
    return variable.synchronization == tf.VariableSynchronization.ON_READ


def _reading_alone_in_saves(read: Callable[..., Any]) -> Callable[..., Any]:
    def read_across_workers(*args: Any) -> Any:
        if not _state.saving:
            return read(*args)
        variable = args[-1]
        with tf.init_scope():
            own = variable._primary.numpy()
        own_then, combined = _combined.get(variable.ref(), (own, own))
        return tf.constant(combined if np.array_equal(own, own_then) else own)

    return read_across_workers


@contextlib.contextmanager
def _saving() -> Iterator[None]:
    """Workers that had a disk each now share one, so they take turns. The lock is on the job's folder."""
    if _state.saving:
        yield
        return
    folder = os.open(".", os.O_RDONLY)
    _state.saving = True
    try:
        with contextlib.suppress(OSError):  # some network file systems have no locks
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        _state.saving = False
        os.close(folder)


def _replacing_files(save: Callable[..., Any]) -> Callable[..., Any]:
    """One worker may be loading a file that the next is saving, so a new file takes the old one's place."""

    @functools.wraps(save)
    def save_alone(model: Any, filepath: Any, overwrite: bool = True, *args: Any, **kwargs: Any) -> Any:
        name = str(filepath)
        with _saving():
            if not overwrite or "://" in name or not name.endswith(_SINGLE_FILE_FORMATS):
                return save(model, filepath, overwrite, *args, **kwargs)
            target = Path(filepath).resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent) as staging:
                staged = Path(staging, Path(filepath).name)
                save(model, str(staged), overwrite, *args, **kwargs)
                # With save_format="tf", the suffix says nothing about what was written.
                if not staged.is_file():
                    return save(model, filepath, overwrite, *args, **kwargs)
                staged.replace(target)
                return None

    return save_alone
