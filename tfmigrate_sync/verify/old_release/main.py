# mypy: allow-untyped-defs
"""Runs the script as `__main__` on the real old TensorFlow, and tells the task how it ended."""

from __future__ import absolute_import

import os
import runpy
import sys
import threading
import time
import traceback

import tensorflow as tf
from tensorflow.python.lib.io import file_io

from . import chance, data, servers, steps
from .bridge import Bridge

LONGEST_SLEEP = 0.1  # seconds; a worker looks for the chief's model every 30


def main():
    bridge = Bridge(int(sys.argv[1]), int(sys.argv[2]))
    task = bridge.ask("task", tf.__version__)
    sys.argv = [_native(word) for word in task["arguments"]]
    sys.path.insert(0, os.path.dirname(sys.argv[0]))
    server = servers.Server(bridge, task)
    _start_afresh(bridge)
    if task["mnist"]:
        data.serve(bridge)
    if task["trains"]:
        sessions = steps.Steps(bridge, task["workers"], server.device)
        chance.share(bridge, sessions, server.device)
    try:
        if task["only_serves"]:
            server.start().join()
        runpy.run_path(sys.argv[0], run_name="__main__")
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (None, 0)):
            summary = traceback.format_exception_only(type(error), error)[-1]
            bridge.ask("failed", summary.splitlines()[0], traceback.format_exc())
    server.start()  # the other tasks' sessions wait for every server
    bridge.ask("ended")
    threading.Event().wait()


def _native(text):
    return text if isinstance(text, str) else text.encode("utf-8")


def _start_afresh(bridge):
    """The task knows which `checkpoint` files are left from earlier runs."""
    exists, read, sleep = file_io.file_exists, file_io.read_file_to_string, time.sleep

    def is_hidden(path):
        return os.path.basename(path) == "checkpoint" and exists(path) and not bridge.ask("exists", path)

    def read_unless_hidden(path, *arguments, **keywords):
        if is_hidden(path):
            raise tf.errors.NotFoundError(None, None, path)
        return read(path, *arguments, **keywords)

    file_io.file_exists = lambda path: exists(path) and not is_hidden(path)
    file_io.read_file_to_string = read_unless_hidden
    time.sleep = lambda seconds: sleep(min(float(seconds), LONGEST_SLEEP))
