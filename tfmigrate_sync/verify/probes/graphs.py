"""Reads the graphs of the two programs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from tensorflow.python.client.session import _FetchMapper
from tensorflow.python.framework import ops
from tensorflow.python.ops import variables

from tfmigrate_compat.sync.graphs import variable_read, variables_written
from tfmigrate_sync.verify.parts import PART
from tfmigrate_sync.verify.probes.noise import SHARED_OPS, UNSHARED_OPS

ASSIGNMENTS = frozenset({"Assign", "AssignVariableOp"})
KINKS = frozenset({"Relu", "Relu6", "LeakyRelu", "Maximum", "MaxPool", "MaxPool3D", "Max"})
GRADIENT_SCOPE = re.compile(r"gradient_tape|gradients(_\d+)?")
UPDATE = re.compile(r"Assign\w*VariableOp|Resource(Sparse)?Apply|ResourceScatter")
READS = frozenset({"VariableV2", "Variable", "VarHandleOp"})


def needed_for(graph: Any, fetches: Any) -> set[Any]:
    """The operations that running `fetches` takes."""
    waiting = list(_operations(graph, fetches))
    found = set(waiting)
    while waiting:
        operation = waiting.pop()
        earlier = {*(tensor.op for tensor in operation.inputs), *operation.control_inputs} - found
        found |= earlier
        waiting += earlier
    return found


def needs_gradients(graph: Any, fetches: Any) -> bool:
    return _needs_gradients(_operations(graph, fetches))


@lru_cache(maxsize=64)
def _needs_gradients(operations: tuple[Any, ...]) -> bool:
    return bool(operations) and any(_is_gradient(each.name) for each in needed_for(operations[0].graph, operations))


def writes_weights(graph: Any, fetches: Any) -> bool:
    return _writes_weights(graph, _operations(graph, fetches))


@lru_cache(maxsize=64)
def _writes_weights(graph: Any, operations: tuple[Any, ...]) -> bool:
    weights = {each.op for each in graph.get_collection(ops.GraphKeys.TRAINABLE_VARIABLES)}
    return any(weights.intersection(variables_written(each)) for each in needed_for(graph, operations))


def _is_gradient(name: str) -> bool:
    return any(map(GRADIENT_SCOPE.fullmatch, name.split("/")[:-1]))


def _operations(graph: Any, fetches: Any) -> tuple[Any, ...]:
    with graph.as_default():
        elements = _FetchMapper.for_fetch(fetches).unique_fetches()
    return tuple(element if isinstance(element, ops.Operation) else element.op for element in elements)


def is_variable(fetch: Any) -> bool:
    return isinstance(fetch, variables.Variable)


def assignments(operations: Iterable[Any]) -> list[Any]:
    return [operation for operation in operations if operation.type in ASSIGNMENTS]


def random_variables(graph: Any, assigned: Iterable[Any]) -> set[str]:
    """The names of the variables to which these assignments give random values, or those of such a variable."""
    found: set[str] = set()
    for assignment in sorted(assigned, key=lambda operation: operation._id):
        sources = needed_for(graph, assignment.inputs[1])
        if any(
            each.type in SHARED_OPS | UNSHARED_OPS or (each.type in READS and each.name in found) for each in sources
        ):
            found.add(assignment.inputs[0].op.name)
    return found


def is_self_contained(tensor: Any) -> bool:
    """Whether computing it needs no feed, and neither reads nor changes any state."""
    return not any(each.type == "Placeholder" or each._is_stateful for each in needed_for(tensor.graph, tensor))


def tables(operations: Iterable[Any]) -> frozenset[str]:
    gathered = (each.inputs[0].op for each in operations if each.type in ("Gather", "GatherV2", "ResourceGather"))
    return frozenset(
        PART.sub("", source.name) for each in gathered if (source := variable_read(each) or each).type in READS
    )


def doubts(graph: Any) -> tuple[str, ...]:
    """What may make two runs of this graph disagree, even with the same seeds."""
    kinds = {operation.type for operation in graph.get_operations()}
    found = [f"it draws from {kind}, whose numbers cannot be shared" for kind in sorted(kinds & UNSHARED_OPS)]
    if kinds & {"RandomShuffleQueue", "RandomShuffleQueueV2"}:
        found.append("it shuffles its input in a queue, whose order depends on the timing of threads")
    runners = graph.get_collection(ops.GraphKeys.QUEUE_RUNNERS)
    if any(each.type in SHARED_OPS for runner in runners for each in needed_for(graph, runner.enqueue_ops)):
        found.append("it draws random numbers while it fills a queue, ahead of the updates")
    if any(len(runner.enqueue_ops) > 1 for runner in runners):
        found.append("it fills a queue from several threads, in no fixed order")
    return tuple(found)


def takes_gradients(definition: Any, library: Mapping[str, Any]) -> bool:
    """Whether a FunctionDef runs any op of backpropagation. Those that nothing needs are pruned, and do not count."""
    nodes = {node.name: node for node in definition.node_def}
    waiting = [*definition.ret.values(), *definition.control_ret.values()]
    while waiting:
        if node := nodes.pop(waiting.pop().lstrip("^").partition(":")[0], None):
            if _is_gradient(node.name):
                return True
            if any(
                takes_gradients(library[name].cached_definition, library) for name in _called(node) & library.keys()
            ):
                return True
            waiting += node.input
    return False


def trains_in_loop(definition: Any, library: Mapping[str, Any]) -> bool:
    """Whether the body of a loop in a FunctionDef both takes gradients and assigns to variables."""
    loops = (node for node in _nodes(definition, library) if node.op == "While")
    bodies = (
        library[name].cached_definition for name in {loop.attr["body"].func.name for loop in loops} & library.keys()
    )
    return any(
        takes_gradients(body, library) and any(UPDATE.match(node.op) for node in _nodes(body, library))
        for body in bodies
    )


def _nodes(definition: Any, library: Mapping[str, Any]) -> Iterator[Any]:
    """With those of the functions that it calls."""
    waiting = [definition]
    seen: set[str] = set()
    while waiting:
        for node in waiting.pop().node_def:
            yield node
            new = (_called(node) & library.keys()) - seen
            seen |= new
            waiting += (library[name].cached_definition for name in new)


def _called(node: Any) -> set[str]:
    return {each.name for value in node.attr.values() for each in (value.func, *value.list.func)}
