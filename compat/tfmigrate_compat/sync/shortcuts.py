"""Runs a stage without the cluster's servers, when all that it needs of them is fed.

A session on a server pays for several layers and threads at each run. A copy of the stage in a session of this process
does not, and computes the same, provided that no op has state that another run would see.
"""

import os
from collections.abc import Callable, Container, Sequence
from typing import Any

import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.core.protobuf.config_pb2 import CallableOptions
from tensorflow.python.client.session import BaseSession

from tfmigrate_compat.sync import graphs
from tfmigrate_compat.sync.direct import OwnSession, imported
from tfmigrate_compat.sync.graphs import Op, Subgraph
from tfmigrate_compat.sync.stages import Stage

Shortcut = Callable[..., list[Any]]  # from the stage's inputs to its outputs
LookUp = Callable[[list[Op], list[Any]], Sequence[Any]]  # from tables and indices to rows

_RANDOM = {"RandomStandardNormal", "RandomUniform", "RandomUniformInt", "TruncatedNormal"}


def for_stage(
    session: BaseSession, stage: Stage, is_here: Callable[[Op], bool], tables: Container[Op], look_up: LookUp
) -> Shortcut | None:
    """Rows of the `tables` are fed too. Their indices are computed first, and `look_up` fetches them."""
    inputs, outputs = list(stage.inputs.values()), list(stage.outputs.values())
    needed = graphs.in_order(Subgraph([*outputs, *stage.targets], {tensor.name for tensor in inputs}).ops)
    gathers = {op: table for op in needed if (table := _gathered(op)) in tables}
    if not (needed and session.sess_str):
        return None
    main = _copy(session, inputs + [op.outputs[0] for op in gathers], outputs, stage.targets, is_here)
    if not (main and gathers):
        return main
    indices = [op.inputs[1] for op in gathers]
    is_random = any(op.type in _RANDOM for op in Subgraph(indices, {tensor.name for tensor in inputs}).ops)
    if is_random or not (first := _copy(session, inputs, indices, [], is_here)):  # each copy would draw its own
        return None
    return lambda *feeds: main(*feeds, *look_up(list(gathers.values()), first(*feeds)))


def _gathered(op: Op) -> Op | None:
    """The variable from which `op` takes whole rows, if that is all that it does."""
    if op.type not in ("Gather", "GatherV2", "ResourceGather") or op.control_inputs or op.inputs[0].op.control_inputs:
        return None
    axis = tf.get_static_value(op.inputs[2]) if op.type == "GatherV2" else 0
    if axis != 0 or (op.type != "Gather" and op.get_attr("batch_dims")):
        return None
    return graphs.variable_read(op.inputs[0].op) or op.inputs[0].op


def _copy(
    session: BaseSession,
    inputs: list[tf.Tensor],
    outputs: list[tf.Tensor],
    targets: list[Op],
    is_here: Callable[[Op], bool],
) -> Shortcut | None:
    names = [tensor.name for tensor in inputs]
    fed = {name: f"tfmigrate_feed_{number}" for number, name in enumerate(names)}
    run = Subgraph([*outputs, *targets], fed)
    if not run.ops:
        places = [names.index(tensor.name) for tensor in outputs]
        return lambda *feeds: [feeds[place] for place in places]
    if not all(map(_is_movable, run.ops)):
        return None
    graph_def = tf1.GraphDef(versions=session.graph.graph_def_versions)
    for tensor in inputs:
        feed = graph_def.node.add(name=fed[tensor.name], op="Placeholder")
        feed.attr["dtype"].type = tensor.dtype.base_dtype.as_datatype_enum
        feed.attr["shape"].shape.CopyFrom(tensor.shape.as_proto())
    for op in graphs.in_order(run.ops):
        node = graphs.bare_node(op)
        node.input.extend(fed.get(tensor.name, tensor.name) for tensor in op.inputs)
        node.input.extend(f"^{control.name}" for control in run.controls(op))
        device = tf.DeviceSpec.from_string(op.device).replace(job=None, replica=None, task=None)
        node.device = device.to_string() if is_here(op) else "/device:CPU:0"  # as on a parameter server
        graph_def.node.append(node)
    options = CallableOptions(
        feed=[f"{name}:0" for name in fed.values()],
        fetch=[fed.get(tensor.name, tensor.name) for tensor in outputs],
        target=[op.name for op in targets],
    )
    try:
        local = OwnSession(b"", imported(graph_def), config=_local(session._config))
        return local._make_callable_from_options(options)
    except (ValueError, tf.errors.OpError):
        return None  # the script's own session will say what is wrong, in its own terms


def _is_movable(op: Op) -> bool:
    """A seeded op's stream goes on from one run to the next, so it has to stay in the script's session."""
    if op.type in _RANDOM:
        return not (op.get_attr("seed") or op.get_attr("seed2"))
    calls = any(value.HasField("func") or value.list.func for value in op.node_def.attr.values())
    has_handle = any(graphs.is_handle(tensor.dtype) for tensor in op.outputs)
    return graphs.is_pure(op) and not (calls or has_handle or op.type in ("Placeholder", "GetSessionTensor"))


def _local(config: tf1.ConfigProto) -> tf1.ConfigProto:
    """These ops never wait, so a thread for each of the task's cores is enough.

    The calling thread would be cheaper still, but only TensorFlow's own flush denormal numbers to zero.
    """
    result = tf1.ConfigProto(graph_options=config.graph_options, gpu_options=config.gpu_options)
    result.allow_soft_placement = True
    result.intra_op_parallelism_threads = config.intra_op_parallelism_threads
    result.experimental.disable_thread_spinning = config.experimental.disable_thread_spinning
    cores = int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0)
    result.session_inter_op_thread_pool.add(num_threads=cores, global_name=f"tfmigrate {cores}")
    return result
