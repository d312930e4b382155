"""Checkpoints keyed by variable name, so that this script and its TensorFlow 1 original read each other's."""

import contextlib
import os
import re
import time
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from . import weights

_NAMES_OF_0X = {
    "lstm_cell/kernel": "LSTMCell/W_0",
    "lstm_cell/bias": "LSTMCell/B",
    "lstm_cell/projection/kernel": "LSTMCell/W_P_0",
    **{f"lstm_cell/w_{gate}_diag": f"LSTMCell/W_{gate.upper()}_diag" for gate in "fio"},
    "basic_lstm_cell": "BasicLSTMCell",
    "basic_rnn_cell": "BasicRNNCell",
    "gru_cell/gates": "GRUCell/Gates",
    "gru_cell/candidate": "GRUCell/Candidate",
    r"multi_rnn_cell/cell_(\d+)": r"MultiRNNCell/Cell\1",
    "bidirectional_rnn/fw": "BiRNN/FW",
    "bidirectional_rnn/bw": "BiRNN/BW",
    "rnn": "RNN",
    "kernel": "Linear/Matrix",
    "bias": "Linear/Bias",
}


class Saver:
    def __init__(
        self,
        var_list: Sequence[tf.Variable] | Mapping[str, tf.Variable] | None = None,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        empty_meta_file: bool = False,
    ) -> None:
        self.var_list, self.max_to_keep, self.empty_meta_file = var_list, max_to_keep, empty_meta_file
        self.keep_every = keep_checkpoint_every_n_hours * 3600
        self.next_to_keep = time.time() + self.keep_every
        self.last_checkpoints: list[str] = []

    def variables(self) -> Mapping[str, tf.Variable]:
        if isinstance(self.var_list, Mapping):
            return self.var_list
        if self.var_list is None:
            return {name: variable for name, variable in weights.by_name.items() if name not in weights.unsaved}
        return {weights.name_of(variable): variable for variable in self.var_list}

    def save(self, save_path: str, global_step: Any = None, latest_filename: str | None = None) -> str:
        path = str(save_path) if global_step is None else f"{save_path}-{int(tf.convert_to_tensor(global_step))}"
        tf.io.gfile.makedirs(os.path.dirname(path) or ".")
        earlier = [kept for kept in self.last_checkpoints if os.path.abspath(kept) != os.path.abspath(path)]
        # A checkpoint is several files. While one is being replaced, the list names a whole copy of the new one.
        spares = [f"{path}.{uuid.uuid4().hex}"] if tf.io.gfile.exists(f"{path}.index") else []
        for prefix in [*spares, path]:
            self._write(prefix)
            self.last_checkpoints = [*earlier, prefix][-(self.max_to_keep or 0) :]
            self._write_list(os.path.dirname(path), latest_filename or "checkpoint")
        # The list names the new checkpoint before an old one goes, so a kill in between loses nothing.
        for old in [prefix for prefix in [*earlier, *spares] if prefix not in self.last_checkpoints]:
            if old in earlier and _written_at(old) > self.next_to_keep:
                self.next_to_keep += self.keep_every
            else:
                _delete(old)
        return path

    def _write(self, prefix: str) -> None:
        names, slices = zip(*map(_stored_as, self.variables()), strict=True)
        values = [v.read_value() for v in self.variables().values()]
        tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=values)
        if self.empty_meta_file:
            tf.io.write_file(f"{prefix}.meta", "")

    def recover_last_checkpoints(self, checkpoint_paths: Sequence[str]) -> None:
        """Takes over those of an earlier run, so that they are deleted in their turn."""
        self.last_checkpoints = list(checkpoint_paths)

    def _write_list(self, folder: str, name: str) -> None:
        def quoted(path: str) -> str:
            return '"' + os.path.relpath(path, folder or ".").replace("\\", "\\\\").replace('"', '\\"') + '"'

        lines = [f"model_checkpoint_path: {quoted(self.last_checkpoints[-1])}\n"]
        lines += [f"all_model_checkpoint_paths: {quoted(path)}\n" for path in self.last_checkpoints]
        draft = os.path.join(folder, f"checkpoint.{uuid.uuid4().hex}")
        with tf.io.gfile.GFile(draft, "w") as file:
            file.write("".join(lines))
        tf.io.gfile.rename(draft, os.path.join(folder, name), overwrite=True)

    def restore(self, save_path: str) -> None:
        reader = tf.train.load_checkpoint(save_path)
        keys = {name: _key_in(reader, _stored_as(name)[0]) for name in self.variables()}
        if missing := [name for name, key in keys.items() if not key]:
            raise ValueError(f"The checkpoint {save_path} has no value for {', '.join(missing)}.")
        for name, variable in self.variables().items():
            key, part = keys[name], _stored_as(name)[1]
            stored = {"tensor_names": [key], "shape_and_slices": [part], "dtypes": [variable.dtype]}
            variable.assign(tf.raw_ops.RestoreV2(prefix=save_path, **stored)[0] if part else reader.get_tensor(key))


def _key_in(reader: Any, name: str) -> str | None:
    """A recurrent cell's variables had other names in 0.x, and others again in 1.0 and 1.1."""
    oldest = name
    for pattern, earlier in _NAMES_OF_0X.items():
        oldest = re.sub(rf"\b{pattern}\b", earlier, oldest)
    later = re.sub(r"\bbias\b", "biases", re.sub(r"\bkernel\b", "weights", name))
    return next((key for key in [name, *[oldest, later] * ("_cell" in name)] if reader.has_tensor(key)), None)


def _stored_as(name: str) -> tuple[str, str]:
    """A part of a partitioned variable, or of its optimizer's state, is a slice of the whole."""
    part = re.fullmatch(r"((.*)/part_\d+)(/.*)?", name)
    return (part[2] + (part[3] or ""), weights.slices[part[1]]) if part and part[1] in weights.slices else (name, "")


def _written_at(prefix: str) -> float:
    try:
        return float(tf.io.gfile.stat(f"{prefix}.index").mtime_nsec / 1e9)
    except tf.errors.NotFoundError:
        return 0.0


def _delete(prefix: str) -> None:
    """TensorFlow 1 also wrote the graph, a shard for each server and, before that, one file without a suffix."""
    folder, name = os.path.split(prefix)
    parts = re.compile(re.escape(name) + r"(\.index|\.meta|(\.data)?-\d{5}-of-\d{5})?")
    for file in filter(parts.fullmatch, tf.io.gfile.listdir(folder or ".")):
        with contextlib.suppress(tf.errors.NotFoundError):  # another worker may save to the same place
            tf.io.gfile.remove(os.path.join(folder, file))
