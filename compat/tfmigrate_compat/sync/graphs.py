"""Questions about the ops of a graph, and the one way in which the runtime adds to a script's graph."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import tensorflow as tf

Op: TypeAlias = tf.Operation
Element: TypeAlias = Op | tf.Tensor  # what a session can fetch

_VARIABLES = {"Variable", "VariableV2", "VarHandleOp"}
_PASSING_ON = {"RefSwitch", "RefEnter", "RefIdentity", "Switch", "Enter", "Identity"}
_ONLY_LOOKING = {  # stateful in name alone
    "Assert",
    "CheckNumerics",
    "CheckNumericsV2",
    "IsVariableInitialized",
    "ReadVariableOp",
    "ResourceGather",
    "ResourceGatherNd",
    "VarIsInitializedOp",
    "VariableShape",
}


def op_of(element: Element) -> Op:
    return element if isinstance(element, tf.Operation) else element.op


def reach(start: Iterable[Op], neighbours: Callable[[Op], Iterable[Op]]) -> set[Op]:
    found = set(start)
    unvisited = list(found)
    while unvisited:
        for op in neighbours(unvisited.pop()):
            if op not in found:
                found.add(op)
                unvisited.append(op)
    return found


def in_order(ops: Iterable[Op]) -> list[Op]:
    return sorted(ops, key=lambda op: op._id)


class Subgraph:
    """The ops that TensorFlow runs for some fetches, when the tensors named in `fed` are fed."""

    def __init__(self, fetches: Iterable[Element], fed: Container[str]) -> None:
        self._fed = fed
        self.consumers: defaultdict[Op, list[Op]] = defaultdict(list)
        self.followers: defaultdict[Op, list[Op]] = defaultdict(list)  # by data or by control
        self.ops = reach((op_of(fetch) for fetch in fetches if fetch.name not in fed), self._visit)

    def producers(self, op: Op) -> list[Op]:
        return [tensor.op for tensor in op.inputs if tensor.name not in self._fed]

    def controls(self, op: Op) -> list[Op]:
        return [c for c in op.control_inputs if not (c.type == "Placeholder" and c.outputs[0].name in self._fed)]

    def downstream(self, start: Iterable[Op]) -> set[Op]:
        """Includes `start`."""
        return reach(start, self.followers.__getitem__)

    def _visit(self, op: Op) -> list[Op]:
        producers = self.producers(op)
        for producer in producers:
            self.consumers[producer].append(op)
        earlier = producers + self.controls(op)
        for other in earlier:
            self.followers[other].append(op)
        return earlier


def is_variable(op: Op) -> bool:
    return op.type in _VARIABLES


def is_handle(dtype: tf.DType) -> bool:
    """Whether a tensor of this type stands for state, and so cannot be fetched and fed again."""
    return dtype._is_ref_dtype or dtype in (tf.resource, tf.variant)


def origin(handle: tf.Tensor) -> Op:
    """The variable or queue behind a handle that may have passed through branches, loops and assignments."""
    op = handle.op
    while op.inputs and is_handle(op.inputs[0].dtype) and (op.type in _PASSING_ON or op.outputs[0].dtype._is_ref_dtype):
        op = op.inputs[0].op
    return op


def variables_written(op: Op) -> list[Op]:
    if op.type in _PASSING_ON or op.type in _ONLY_LOOKING:
        return []
    handles = (tensor for tensor, taken_as in zip(op.inputs, op._input_types, strict=True) if is_handle(taken_as))
    return [source for source in map(origin, handles) if is_variable(source)]


def is_pure(op: Op) -> bool:
    """Whether running the op twice, or a copy of it instead, changes nothing."""
    return is_variable(op) or op.type in _ONLY_LOOKING or not (op._is_stateful or variables_written(op))


def variable_read(op: Op) -> Op | None:
    """The variable whose whole value `op` yields, if that is all that it does."""
    if op.type in ("Identity", "ReadVariableOp") and is_variable(source := op.inputs[0].op):
        return source if (op.type == "Identity") != (source.type == "VarHandleOp") else None
    return None


def shared_name(queue: Op) -> bytes:
    attributes = queue.node_def.attr
    return attributes["shared_name"].s if "shared_name" in attributes else b""


def bare_node(op: Op) -> tf.compat.v1.NodeDef:
    """The op without its inputs, for use among other neighbours. Its device already says where it is colocated."""
    node = op.node_def
    del node.input[:]
    if "_class" in node.attr:
        del node.attr["_class"]
    return node


@contextmanager
def adding_to(graph: tf.Graph) -> Iterator[None]:
    """Lets ops be added, even to a finalized graph, free of whatever scopes the script is in."""
    finalized = graph.finalized
    graph._unsafe_unfinalize()
    try:
        with graph.as_default(), graph.name_scope(None), graph.control_dependencies(None), graph.device(None):
            yield
    finally:
        if finalized:
            graph.finalize()


def notes(graph: tf.Graph, topic: str) -> dict[Any, Any]:
    """A dictionary that lives as long as the graph. Collections whose key is no string are never exported."""
    held = graph.get_collection_ref(("tfmigrate", topic))
    if not held:
        held.append({})
    return held[0]
