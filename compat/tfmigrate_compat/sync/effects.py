"""What a call of Session.run will do, as far as the other tasks are concerned."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.python.client.session import _FetchMapper

from tfmigrate_compat.sync import graphs
from tfmigrate_compat.sync.graphs import Element, Op, Subgraph
from tfmigrate_compat.sync.update import updates_in

_QUEUE_WAITS = ("QueueDequeue", "QueueEnqueue")


@dataclass(frozen=True)
class Effects:
    synchronous: bool  # runs a synchronous optimizer's train op
    trains: bool  # runs any optimizer's update
    writes: bool  # to a shared variable
    waits: bool  # on a queue, perhaps
    waits_for_others: bool  # on a shared queue, perhaps
    polls: bool  # only looks at shared variables, one of them a counter or a flag


def effects_of(
    graph: tf.Graph, fetches: Sequence[Element], fed: Container[str], is_shared: Callable[[Op], bool]
) -> Effects:
    ops = Subgraph(fetches, fed).ops
    queues = [graphs.origin(op.inputs[0]) for op in ops if op.type.startswith(_QUEUE_WAITS)]
    written = [variable for op in ops for variable in graphs.variables_written(op)]
    return Effects(
        synchronous=not ops.isdisjoint(updates_in(graph)),
        trains=_trains(graph, ops),
        writes=any(map(is_shared, written)),
        waits=bool(queues),
        waits_for_others=any(map(graphs.shared_name, queues)),
        polls=not fed and _polls(fetches, ops, is_shared),
    )


def is_training(graph: tf.Graph, fetches: Any) -> bool:
    """Whether these fetches, in any form that Session.run takes, run an optimizer's update, synchronous or not."""
    with graph.as_default():
        elements = _FetchMapper.for_fetch(fetches).unique_fetches()
    known = graphs.notes(graph, "is_training")
    names = frozenset(element.name for element in elements)
    if names not in known:
        known[names] = _trains(graph, Subgraph(elements, ()).ops)
    return known[names]


def _trains(graph: tf.Graph, ops: set[Op]) -> bool:
    if not ops.isdisjoint(updates_in(graph)):
        return True
    trainable = {variable.op for variable in graph.get_collection(tf1.GraphKeys.TRAINABLE_VARIABLES)}
    writers = [op for op in ops if graphs.variables_written(op)]
    if any("Apply" in op.type for op in writers):
        return True
    # Sparse and hand-written updates are plain assignments, of something that was differentiated or declared.
    declared = graph.get_collection(tf1.GraphKeys.TRAIN_OP)
    return any(trainable.intersection(graphs.variables_written(op)) for op in writers) and (
        any(graphs.op_of(element) in ops for element in declared if isinstance(element, tf.Operation | tf.Tensor))
        or any(scope.startswith("gradients") for op in ops for scope in op.name.split("/")[:-1])
    )


def _polls(fetches: Sequence[Element], ops: set[Op], is_shared: Callable[[Op], bool]) -> bool:
    # A list of names is the answer to whether the model is ready, which is asked while the others still set up.
    if all(isinstance(fetch, tf.Operation) or fetch.dtype == tf.string for fetch in fetches) or not all(
        map(graphs.is_pure, ops)
    ):
        return False
    return any(graphs.is_variable(op) and is_shared(op) and not op.get_attr("shape").dim for op in ops)
