"""Keeps the gradient of a `while_loop`, such as that of `dynamic_rnn`, from waiting for ever."""

from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf1
from tensorflow.python.ops import gradients_util

from tfmigrate_compat.sync.patching import patch


def patch_tensorflow() -> None:
    # Under `control_dependencies(UPDATE_OPS)`, the backward loop gets control edges straight from writes on a
    # parameter server, and TensorFlow then never finishes it. One op on the worker takes those edges instead.
    @patch(gradients_util, "_GradientsHelper")
    def behind_one_op(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        graph = tf1.get_default_graph()
        is_ordered = graph._current_control_dependencies() and not graph._get_control_flow_context()
        # An extra op shifts the seeds of later random ops, so it is added only where it is needed.
        if not is_ordered or not any(op.type == "LoopCond" for op in graph.get_operations()):
            return original(*args, **kwargs)
        gate = tf1.no_op()
        with tf1.control_dependencies(None), tf1.control_dependencies([gate]):
            return original(*args, **kwargs)
