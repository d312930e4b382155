"""One `apply_gradients` of a synchronous optimizer, cut in two: what a worker sends, and what the hub runs on it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
import tensorflow.compat.v1 as tf1

from tfmigrate_compat.sync import graphs
from tfmigrate_compat.sync.graphs import Op


@dataclass(frozen=True)
class Recipe:
    """An update by the names of its tensors. A worker sends one array for each name in `gradients`, then `settings`."""

    gradients: Sequence[Sequence[str]]  # a dense one has one name, a sparse one its values' and its indices'
    settings: Sequence[str]  # the learning rate and the like, taken from the first worker
    sums: bool
    targets: Sequence[str]  # run one after another: a control dependency would not delay another server's reads
    mirrored: Sequence[str]  # the values that workers get back, the global step first
    updated: Sequence[str]  # the same, read at the end of the last target


class Update:
    """Builds the update on placeholders. `marker` stands for it in the script's graph, and is never run itself."""

    def __init__(
        self,
        pairs: Sequence[tuple[Any, tf.Variable]],
        step: tf.Variable,
        apply: Callable[[list[tuple[Any, tf.Variable]]], list[Op]],
        *,
        sums: bool,
        quorum: int,
        replicas: int,
        name: str,
    ) -> None:
        self.quorum, self.replicas = quorum, replicas
        self.step_shape = (replicas,) if sums else ()  # 0.x kept a step for each replica
        self._step = step
        graph = step.graph
        trained = [(_parts(gradient), variable) for gradient, variable in pairs if gradient is not None]
        self._trained = [variable.op for _, variable in trained]
        mirrored = [step, *(variable for parts, variable in trained if len(parts) == 1)]
        self.mirrored: list[Op] = [variable.op for variable in mirrored]
        self.tables: list[Op] = [variable.op for parts, variable in trained if len(parts) == 2]

        self._last_old_op = graph.version  # the id of its newest op
        # The script's control dependencies are the worker's to run, so they go on the marker alone.
        with graph.control_dependencies(None), graph.device(step.device), graph.name_scope(""):
            with graph.name_scope(f"{name}_aggregate"):
                token = tf1.placeholder(step.dtype.base_dtype, self.step_shape, "only_under_tfmigrate")
                totals = [(_placeholder_for(gradient, variable), variable) for gradient, variable in pairs]
                values = [_value_of(variable) for variable in mirrored]
            targets = [graphs.op_of(target) for target in apply(totals)]
            with graph.name_scope(f"{name}_result"), graph.control_dependencies(targets[-1:]):
                updated = [_value_of(variable) for variable in mirrored]
        self._ops = graphs.reach([*targets, *(value.op for value in values + updated)], self._hub_inputs)
        outside = (tensor for op in graphs.in_order(self._ops) for tensor in op.inputs if tensor.op not in self._ops)
        self._settings = list({tensor.name: tensor for tensor in outside}.values())
        inputs = [_parts(total) for total, _ in totals if total is not None]
        self._ops.update(part.op for parts in inputs for part in parts)

        self.payload: list[tf.Tensor] = [part for parts, _ in trained for part in parts] + self._settings
        self.payload_names = [tensor.name for tensor in self.payload]
        self.train_op: tf.Tensor = tf.identity_n([token, *self.payload], name=name)[0]
        self.marker: Op = self.train_op.op
        self.recipe = Recipe(
            gradients=[[part.name for part in parts] for parts in inputs],
            settings=[tensor.name for tensor in self._settings],
            sums=sums,
            targets=[target.name for target in targets],
            mirrored=[value.name for value in values],
            updated=[value.name for value in updated],
        )
        # Workers' graphs may differ, so an update is known by what it trains rather than by the name of an op.
        self._signature = repr([(v.op.name, str(v.shape), [p.dtype.name for p in parts]) for parts, v in trained])
        self._ordinal = sum(other._signature == self._signature for other in updates_in(graph).values())
        updates_in(graph)[self.marker] = self

    def key(self, task_of: Callable[[Op], str]) -> str:
        """The same in every worker that trains the same variables."""
        identity = (self._signature, self._ordinal, [task_of(variable) for variable in self._trained])
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]

    def graph_def(self, task_of: Callable[[Op], str]) -> tf1.GraphDef:
        """The hub's part, with each op on a task that holds variables."""
        homes = {task_of(op) for op in self._ops if graphs.is_variable(op)}
        result = tf1.GraphDef(versions=self.marker.graph.graph_def_versions)
        for op in graphs.in_order(self._ops):
            node = graphs.bare_node(op)
            node.input.extend(tensor.name for tensor in op.inputs)
            node.input.extend(f"^{control.name}" for control in op.control_inputs if control in self._ops)
            device = tf.DeviceSpec.from_string(task_of(op if task_of(op) in homes else self._step.op))
            if graphs.is_variable(op):
                device = tf.DeviceSpec.from_string(op.device).make_merged_spec(device)
            node.device = device.to_string()
            result.node.append(node)
        for op in graphs.in_order({tensor.op for tensor in self._settings}):
            result.node.extend(_stand_in(op))
        if any(value.HasField("func") for node in result.node for value in node.attr.values()):
            result.library.CopyFrom(self.marker.graph.as_graph_def().library)
        return result

    def _hub_inputs(self, op: Op) -> list[Op]:
        """What the optimizer built runs on the hub. Of what the script had built, only the variables are there."""
        return [
            other
            for other in (*(tensor.op for tensor in op.inputs), *op.control_inputs)
            if other._id > self._last_old_op or graphs.is_variable(other) or graphs.variable_read(other)
        ]


def updates_in(graph: tf.Graph) -> dict[Op, Update]:
    """By marker."""
    return graphs.notes(graph, "updates")


def _parts(gradient: Any) -> list[tf.Tensor]:
    if isinstance(gradient, tf.IndexedSlices):
        return [gradient.values, gradient.indices]
    return [tf.convert_to_tensor(gradient)]


def _placeholder_for(gradient: Any, variable: tf.Variable) -> Any:
    if gradient is None:
        return None
    if not isinstance(gradient, tf.IndexedSlices):
        return tf1.placeholder(variable.dtype.base_dtype, variable.shape)
    values = tf1.placeholder(variable.dtype.base_dtype, [None, *variable.shape[1:]])
    return tf.IndexedSlices(values, tf1.placeholder(gradient.indices.dtype.base_dtype, [None]), tf.shape(variable))


def _value_of(variable: tf.Variable) -> tf.Tensor:
    with tf1.device(variable.device):
        return variable.read_value()


def _stand_in(op: Op) -> list[tf1.NodeDef]:
    """Nodes that do nothing but let the outputs of `op` be fed under their own names."""
    outputs = tf1.NodeDef(name=op.name, op="IdentityN")
    nodes = [outputs]
    for index, tensor in enumerate(op.outputs):
        source = tf1.NodeDef(name=f"{op.name}/tfmigrate_{index}", op="Placeholder")
        source.attr["dtype"].type = tensor.dtype.base_dtype.as_datatype_enum
        outputs.attr["T"].list.type.append(source.attr["dtype"].type)
        outputs.input.append(source.name)
        nodes.append(source)
    return nodes
