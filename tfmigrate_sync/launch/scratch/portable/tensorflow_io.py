"""Sends TensorFlow's file access through the view. It happens in C++, so each way into it is patched."""

import glob
import os
import re
import shutil
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from tfmigrate_sync.launch.scratch.portable.view import View, system

# The ops that take a path, with the name of that input.
WRITING_OPS = {
    "SaveV2": "prefix",
    "MergeV2Checkpoints": "destination_prefix",
    "CreateSummaryFileWriter": "logdir",
    **dict.fromkeys(
        ("Save", "SaveSlices", "WriteFile", "DatasetToTFRecord", "CacheDataset", "CacheDatasetV2"), "filename"
    ),
    **dict.fromkeys(("SaveDataset", "SaveDatasetV2", "SnapshotDataset", "SnapshotDatasetV2"), "path"),
}
READING_OPS = {
    "RestoreV2": "prefix",
    "ReadFile": "filename",
    **dict.fromkeys(
        ("TFRecordDataset", "TFRecordDatasetV2", "TextLineDataset", "FixedLengthRecordDatasetV2"), "filenames"
    ),
}


def redirect(view: View) -> None:
    def to_read(path: Any) -> str:
        """A checkpoint is named by a prefix, which is no file."""
        index = view.to_read(os.fsdecode(path) + ".index")
        return index.removesuffix(".index") if os.path.exists(index) else view.to_read(path)

    def to_write(path: Any) -> str:
        if not os.fsdecode(path):  # tf.data's cache in memory
            return ""
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        # A prefix may end in a slash.
        return view.to_write(path, keep=False) + "/" * os.fsdecode(path).endswith("/")

    _redirect_gfile(view)
    _redirect_classes(to_read, to_write)
    _redirect_ops(view, to_read, to_write)
    _redirect_readers(view)
    _redirect_saved_models(view)


def _redirect_gfile(view: View) -> None:
    from tensorflow.python.framework import errors
    from tensorflow.python.lib.io import _pywrap_file_io as native

    kinds = {FileNotFoundError: errors.NotFoundError, FileExistsError: errors.AlreadyExistsError}

    def in_python(name: str, function: Callable[..., Any]) -> None:
        def call(*arguments: Any) -> Any:
            try:
                return function(*(os.fsdecode(each) if isinstance(each, bytes) else each for each in arguments))
            except OSError as error:
                raise kinds.get(type(error), errors.FailedPreconditionError)(None, None, str(error)) from None

        setattr(native, name, call)

    def transfer(act: Callable[[str, str], object]) -> Callable[[str, str, bool], None]:
        def unless_it_exists(source: str, target: str, overwrite: bool) -> None:
            if not overwrite and os.path.exists(target):
                raise FileExistsError("file already exists")
            act(source, target)

        return unless_it_exists

    in_python("DeleteFile", os.remove)
    in_python("DeleteRecursively", lambda path: shutil.rmtree(path) if os.path.isdir(path) else os.remove(path))
    in_python("CreateDir", lambda path: None if os.path.isdir(path) else os.mkdir(path))
    in_python("RecursivelyCreateDir", lambda path: os.makedirs(path or ".", exist_ok=True))
    in_python("RenameFile", transfer(os.replace))
    in_python("CopyFile", transfer(shutil.copyfile))
    in_python("GetChildren", os.listdir)
    in_python("GetMatchingFiles", lambda pattern: sorted(glob.glob(pattern, include_hidden=True)))
    for name in "FileExists", "IsDirectory", "Stat", "BufferedInputStream", "ReadFileToString":
        in_python(name, _with_path(getattr(native, name), 0, "", view.to_read))
    in_python("WritableFile", lambda path, mode, make=native.WritableFile: make(view.to_write(path, "a" in mode), mode))
    in_python("WriteStringToFile", _with_path(native.WriteStringToFile, 0, "", view.to_write))


def _redirect_classes(to_read: Callable[[Any], str], to_write: Callable[[Any], str]) -> None:
    from tensorflow.python.checkpoint.functional_saver import MultiDeviceSaver
    from tensorflow.python.client._pywrap_events_writer import EventsWriter
    from tensorflow.python.lib.io.tf_record import TFRecordWriter
    from tensorflow.python.training.py_checkpoint_reader import CheckpointReader
    from tensorflow.python.training.saver import Saver

    for owner, method, position, name, locate in (
        (Saver, "save", 2, "save_path", to_write),
        (Saver, "restore", 2, "save_path", to_read),
        (MultiDeviceSaver, "save", 1, "file_prefix", to_write),
        (MultiDeviceSaver, "restore", 1, "file_prefix", to_read),
        (CheckpointReader, "__init__", 1, "", to_read),
        (EventsWriter, "__init__", 1, "", to_write),
        (TFRecordWriter, "__init__", 1, "path", to_write),
    ):
        setattr(owner, method, _with_path(getattr(owner, method), position, name, locate))


def _redirect_saved_models(view: View) -> None:
    from tensorflow.python.saved_model import pywrap_saved_model as native

    def folder(path: Any) -> str:
        return os.path.dirname(view.to_read(os.path.join(os.fsdecode(path), "saved_model.pb")))

    native.Save = lambda path: os.makedirs(path, exist_ok=True)  # all that it does
    for name in "CreateFingerprintDef", "ReadSavedModelFingerprint", "SingleprintFromFP", "SingleprintFromSM":
        setattr(native.fingerprinting, name, _with_path(getattr(native.fingerprinting, name), 0, "", folder))


def _with_path(function: Callable[..., Any], position: int, name: str, locate: Callable[[Any], str]) -> Any:
    from tensorflow.python.framework.constant_op import constant

    def located(path: Any) -> Any:
        if hasattr(path, "numpy"):
            return constant(locate(path.numpy()))
        return locate(path) if isinstance(path, str | bytes | os.PathLike) else path

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        given = [located(each) if place == position else each for place, each in enumerate(arguments)]
        return function(*given, **{key: located(each) if key == name else each for key, each in keywords.items()})

    return call


def _redirect_ops(view: View, to_read: Callable[[Any], str], to_write: Callable[[Any], str]) -> None:
    from tensorflow.python import pywrap_tfe
    from tensorflow.python.eager import core, execute
    from tensorflow.python.framework import dtypes, op_def_library, op_def_registry, ops, tensor_util
    from tensorflow.python.ops import array_ops, control_flow_assert, string_ops

    inputs_with_paths = WRITING_OPS | READING_OPS
    run_fast, run, build = pywrap_tfe.TFE_Py_FastPathExecute, execute.execute, op_def_library._apply_op_helper

    def located(kind: str, paths: Any) -> Any:
        paths = ops.convert_to_tensor(paths, dtypes.string)
        if (known := tensor_util.constant_value(paths)) is not None:
            locate = to_write if kind in WRITING_OPS else to_read
            return ops.convert_to_tensor(np.vectorize(locate, [object])(known), dtypes.string)
        if kind in READING_OPS:
            return _copy_if_any(view, paths) if paths.shape.num_elements() == 1 and kind != "RestoreV2" else paths
        # The path is computed in the graph. A saver's was redirected on its way in; any other cannot be.
        inside = string_ops.regex_full_match(paths, re.escape(os.path.dirname(view.changed)) + "/.*")
        message = f"{kind} would change a file that cannot be redirected to the scratch space:"
        with ops.control_dependencies([control_flow_assert.Assert(inside, [message, paths])]):
            return array_ops.identity(paths)

    def run_slowly_if_it_has_paths(context: Any, kind: str, *arguments: Any) -> Any:
        if kind in inputs_with_paths:
            raise core._FallbackException
        return run_fast(context, kind, *arguments)

    def run_op(op_name: bytes, num_outputs: int, inputs: list[Any], *arguments: Any, **keywords: Any) -> Any:
        if (kind := os.fsdecode(op_name)) in inputs_with_paths:
            place = [each.name for each in op_def_registry.get(kind).input_arg].index(inputs_with_paths[kind])
            inputs = [*inputs[:place], located(kind, inputs[place]), *inputs[place + 1 :]]
        return run(op_name, num_outputs, inputs, *arguments, **keywords)

    def build_op(op_type_name: str, name: str | None = None, **keywords: Any) -> Any:
        if key := inputs_with_paths.get(op_type_name):
            keywords[key] = located(op_type_name, keywords[key])
        return build(op_type_name, name, **keywords)

    pywrap_tfe.TFE_Py_FastPathExecute, execute.execute = run_slowly_if_it_has_paths, run_op
    op_def_library._apply_op_helper = build_op


def _copy_if_any(view: View, path: Any) -> Any:
    """For a path that is computed in the graph, as a dataset's file names are."""
    from tensorflow.python.ops import array_ops, gen_io_ops, string_ops

    name = array_ops.reshape(path, [])
    folder = array_ops.where_v2(string_ops.regex_full_match(name, "/.*"), "", os.path.join(system.getcwd(), ""))
    pattern = string_ops.regex_replace(string_ops.string_join([view.changed, folder, name]), r"[][*?\\]", r"\\\0")
    return array_ops.reshape(array_ops.concat([gen_io_ops.matching_files(pattern), [name]], 0)[0], path.shape)


def _redirect_readers(view: View) -> None:
    """A reader takes its file names from a queue, so they are replaced on their way in."""
    from tensorflow.python.framework import dtypes, ops, tensor_util
    from tensorflow.python.training import input as producers

    produce = producers.input_producer

    def copy_if_any(name: bytes) -> bytes:
        copy = os.fsencode(view.changed) + os.path.abspath(name)
        return copy if b"\0" not in name and system.access(copy, os.F_OK) else name

    @wraps(produce)
    def produce_copies(input_tensor: Any, *arguments: Any, **keywords: Any) -> Any:
        items = ops.convert_to_tensor(input_tensor)
        if items.dtype == dtypes.string and (known := tensor_util.constant_value(items)) is not None and known.size:
            items = np.vectorize(copy_if_any, [object])(known)
        return produce(items, *arguments, **keywords)

    producers.input_producer = produce_copies
