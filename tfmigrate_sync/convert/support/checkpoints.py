"""Checkpoints keyed by variable name, so that this script and its TensorFlow 1 original read each other's."""

import contextlib
import os
import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from . import weights


class Saver:
    def __init__(
        self, var_list: Sequence[tf.Variable] | Mapping[str, tf.Variable] | None = None, max_to_keep: int | None = 5
    ) -> None:
        self.var_list, self.max_to_keep = var_list, max_to_keep
        self.last_checkpoints: list[str] = []

    def variables(self) -> Mapping[str, tf.Variable]:
        if isinstance(self.var_list, Mapping):
            return self.var_list
        return weights.by_name if self.var_list is None else {weights.name_of(v): v for v in self.var_list}

    def save(self, save_path: str, global_step: Any = None) -> str:
        path = str(save_path) if global_step is None else f"{save_path}-{int(tf.convert_to_tensor(global_step))}"
        tf.io.gfile.makedirs(os.path.dirname(path) or ".")
        earlier = [kept for kept in self.last_checkpoints if os.path.abspath(kept) != os.path.abspath(path)]
        # A checkpoint is several files. While one is being replaced, the list names a whole copy of the new one.
        spares = [f"{path}.{uuid.uuid4().hex}"] if tf.io.gfile.exists(f"{path}.index") else []
        for prefix in [*spares, path]:
            self._write(prefix)
            self.last_checkpoints = [*earlier, prefix][-(self.max_to_keep or 0) :]
            self._write_list(os.path.dirname(path))
        # The list names the new checkpoint before an old one goes, so a kill in between loses nothing.
        for old in {*earlier, *spares} - set(self.last_checkpoints):
            _delete(old)
        return path

    def _write(self, prefix: str) -> None:
        names, slices = zip(*map(_stored_as, self.variables()), strict=True)
        values = [v.read_value() for v in self.variables().values()]
        tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=values)

    def recover_last_checkpoints(self, checkpoint_paths: Sequence[str]) -> None:
        """Takes over those of an earlier run, so that they are deleted in their turn."""
        self.last_checkpoints = list(checkpoint_paths)

    def _write_list(self, folder: str) -> None:
        def quoted(path: str) -> str:
            return '"' + os.path.relpath(path, folder or ".").replace("\\", "\\\\").replace('"', '\\"') + '"'

        lines = [f"model_checkpoint_path: {quoted(self.last_checkpoints[-1])}\n"]
        lines += [f"all_model_checkpoint_paths: {quoted(path)}\n" for path in self.last_checkpoints]
        draft = os.path.join(folder, f"checkpoint.{uuid.uuid4().hex}")
        with tf.io.gfile.GFile(draft, "w") as file:
            file.write("".join(lines))
        tf.io.gfile.rename(draft, os.path.join(folder, "checkpoint"), overwrite=True)

    def restore(self, save_path: str) -> None:
        reader = tf.train.load_checkpoint(save_path)
        if missing := [name for name in self.variables() if not reader.has_tensor(_stored_as(name)[0])]:
            raise ValueError(f"The checkpoint {save_path} has no value for {', '.join(missing)}.")
        for name, variable in self.variables().items():
            key, part = _stored_as(name)
            stored = {"tensor_names": [key], "shape_and_slices": [part], "dtypes": [variable.dtype]}
            variable.assign(tf.raw_ops.RestoreV2(prefix=save_path, **stored)[0] if part else reader.get_tensor(key))


def _stored_as(name: str) -> tuple[str, str]:
    """A part of a partitioned variable, or of its optimizer's state, is a slice of the whole."""
    part = re.fullmatch(r"((.*)/part_\d+)(/.*)?", name)
    return (part[2] + (part[3] or ""), weights.slices[part[1]]) if part and part[1] in weights.slices else (name, "")


def _delete(prefix: str) -> None:
    """TensorFlow 1 also wrote the graph, a shard for each server and, before that, one file without a suffix."""
    folder, name = os.path.split(prefix)
    parts = re.compile(re.escape(name) + r"(\.index|\.meta|(\.data)?-\d{5}-of-\d{5})?")
    for file in filter(parts.fullmatch, tf.io.gfile.listdir(folder or ".")):
        with contextlib.suppress(tf.errors.NotFoundError):  # another worker may save to the same place
            tf.io.gfile.remove(os.path.join(folder, file))
