"""Splits a synchronous training run into stages, so that workers compute at once but write in turn.

Each stage is one run of the script's session, and hands values on to later ones through Python. The first runs the
script's own ops. Later ones run copies, because no feed can stop TensorFlow from following a control dependency back
into work that is already done.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.python.training.training_util import GLOBAL_STEP_READ_KEY

from tfmigrate_compat.sync import graphs
from tfmigrate_compat.sync.graphs import Element, Op, Subgraph
from tfmigrate_compat.sync.update import Update, updates_in

_LOOP_OPS = {"Enter", "RefEnter", "Exit", "RefExit"}


@dataclass(eq=False)
class Stage:
    """Values go by the names of the script's tensors."""

    inputs: dict[str, tf.Tensor] = field(default_factory=dict)
    outputs: dict[str, tf.Tensor] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)  # values that merely repeat earlier ones
    targets: list[Op] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)  # whose payload is complete after this stage
    is_main: bool = False  # runs the script's own ops, and so takes the run's options


@dataclass(eq=False)
class Schedule:
    first: Stage  # while the other workers run theirs
    before: Stage | None  # in turn, before the update
    after: list[Stage]  # in turn, each after an update
    last: Stage | None  # when all writes are over
    updates: list[Update]
    mirrored: dict[str, tuple[Update, int]]  # tensors whose value is known from the hub's last answer


def schedule(
    graph: tf.Graph, fetches: Sequence[Element], feeds: Sequence[tf.Tensor], is_shared: Callable[[Op], bool]
) -> Schedule:
    return _Splitter(graph, fetches, feeds, is_shared).split()


class _Splitter:
    """Builds the stages from last to first. What one needs of earlier ones is added to `_wanted`."""

    def __init__(
        self, graph: tf.Graph, fetches: Sequence[Element], feeds: Sequence[tf.Tensor], is_shared: Callable[[Op], bool]
    ) -> None:
        self._graph = graph
        self._feeds = {tensor.name: tensor for tensor in feeds}
        self._run = Subgraph(fetches, self._feeds)
        self._updates = [update for marker, update in updates_in(graph).items() if marker in self._run.ops]
        self._markers = {update.marker for update in self._updates}
        self._writes = {op for op in self._run.ops if any(map(is_shared, graphs.variables_written(op)))}
        self._wanted: dict[str, Element] = {}
        self._want(fetches)
        for update in self._updates:
            self._want([*update.payload, *self._run.controls(update.marker)])

    def split(self) -> Schedule:
        levels = self._levels()
        after = [self._copied_stage(ops - self._markers, set()) for ops, _ in reversed(levels[1:])][::-1]
        for stage, (_, updates) in zip(after, levels[1:], strict=True):
            stage.updates = updates
        last = None if levels[-1][0] & self._writes else after.pop()

        ops, updates = levels[0]
        first, before = self._stages_before_update(ops, updates)
        (before or first).updates = updates
        mirrored = self._mirror(first)
        return Schedule(first, before, after, last, self._updates, mirrored)

    def _levels(self) -> list[tuple[set[Op], list[Update]]]:
        """The ops that follow no update, one, two in a chain..., each set with the updates that it feeds."""
        levels = []
        ops, pending = self._run.ops, self._updates
        while pending:
            later = self._run.downstream(update.marker for update in pending)
            chained = self._run.downstream(op for update in pending for op in self._run.followers[update.marker])
            levels.append((ops - later, [update for update in pending if update.marker not in chained]))
            ops, pending = later, [update for update in pending if update.marker in chained]
        return [*levels, (ops, [])]

    def _stages_before_update(self, ops: set[Op], updates: list[Update]) -> tuple[Stage, Stage | None]:
        writes = self._writes & ops
        if not writes:
            return self._original_stage(set()), None
        following = self._run.downstream(writes) & ops
        observers = self._observers(writes, following)
        ordered = graphs.reach(writes | observers, lambda op: following.intersection(self._run.consumers[op]))
        # If one write can be told from another, their order counts, and it may be fixed by way of any op.
        again = self._between_read_and_write(writes) | (following if observers else set())
        copied = self._with_unfetchable_inputs(ordered, again) | following
        if any(tensor.op in ordered for update in updates for tensor in update.payload) or not all(
            op.type not in _LOOP_OPS and (op in writes or graphs.is_pure(op)) for op in copied
        ):
            # The gradient hangs on a write, or a copy would not behave like its original. Workers go one at a time.
            return Stage(), self._original_stage(set())
        self._want(ordered)
        before = self._copied_stage(ordered, again)
        return self._original_stage(following - ordered, ordered), before

    def _observers(self, writes: set[Op], following: set[Op]) -> set[Op]:
        """The ops that can tell whether a write, other than their own, has happened."""
        written = Counter(variable for op in writes for variable in graphs.variables_written(op))

        def observes(op: Op) -> bool:
            sources = {graphs.variable_read(producer) or producer for producer in self._run.producers(op)}
            sources.difference_update(variable for variable in graphs.variables_written(op) if written[variable] == 1)
            # In a branch, an op with no inputs runs or not according to its control dependencies alone.
            return not sources.isdisjoint(written) or not (op.inputs or self._graph.is_fetchable(op))

        return set(filter(observes, following))

    def _between_read_and_write(self, writes: set[Op]) -> set[Op]:
        """Ops that compute a variable's new value from its old one, which an earlier worker may yet change."""

        def path_to(write: Op) -> set[Op]:
            derived = graphs.reach(graphs.variables_written(write), self._run.consumers.__getitem__)
            return graphs.reach([write], lambda op: derived.intersection(self._run.producers(op)))

        return {op for write in writes for op in path_to(write) if not graphs.is_variable(op)}

    def _with_unfetchable_inputs(self, ops: Iterable[Op], again: Collection[Op] = ()) -> set[Op]:
        """Adds what cannot, or must not, be taken from an earlier stage as a value."""

        def needed(op: Op) -> Iterable[Op]:
            for tensor in op.inputs:
                source = tensor.op
                if tensor.name in self._feeds or (graphs.is_handle(tensor.dtype) and not source.inputs):
                    continue
                # A reference variable's snapshot shares its memory, so on the old releases it showed later writes.
                is_snapshot = source.type == "Identity" and graphs.variable_read(source) and not source.control_inputs
                if source in again or is_snapshot or self._is_unfetchable(source, tensor):
                    yield source
            for control in self._run.controls(op):
                if control in again or self._is_unfetchable(control):
                    yield control

        return graphs.reach(ops, needed)

    def _is_unfetchable(self, op: Op, tensor: tf.Tensor | None = None) -> bool:
        if tensor is not None and tensor.dtype in (tf.resource, tf.variant):
            return True
        return op.type in ("Switch", "RefSwitch") or not self._graph.is_fetchable(op)

    def _copied_stage(self, ops: set[Op], again: set[Op]) -> Stage:
        """Runs what is wanted of `ops`, and as much of `again` as that takes, on values from earlier stages."""
        wanted = self._take(ops)
        copied = self._with_unfetchable_inputs(ops, again)
        stage = Stage()

        def outside(tensor: tf.Tensor, taken_as: tf.DType) -> tf.Tensor:
            if graphs.is_handle(taken_as) or (graphs.is_handle(tensor.dtype) and not tensor.op.inputs):
                return graphs.origin(tensor).outputs[0]
            if tensor.name not in stage.inputs:
                self._want([tensor])
                stage.inputs[tensor.name] = tf1.placeholder(tensor.dtype.base_dtype, tensor.shape, "tfmigrate")
            return stage.inputs[tensor.name]

        self._want(control for op in copied for control in self._run.controls(op) if control not in copied)
        if all(map(self._is_glue, copied)) and not any(op.inputs[0].op in copied for op in copied if op.inputs):
            passed_on = {element.name: element.op.inputs[0] for element in wanted if isinstance(element, tf.Tensor)}
            self._want(op.inputs[0] for op in copied if op.inputs)
            return Stage(aliases={name: source.name for name, source in passed_on.items()})
        _fill(stage, wanted, self._copy(copied, outside, keeps_control=lambda _: False))
        return stage

    def _is_glue(self, op: Op) -> bool:
        """Scripts wrap the train op in a group, or in an identity of the loss. That is not worth a run."""
        passes_value_on = op.type == "Identity" and not graphs.is_handle(op.inputs[0].dtype)
        return op.type == "NoOp" or (passes_value_on and op.inputs[0].op not in self._markers)

    def _original_stage(self, freed: set[Op], ordered: Collection[Op] = ()) -> Stage:
        """Runs all else that is wanted. Ops in `freed` lose their control dependencies on those in `ordered`."""
        stage = Stage(inputs=dict(self._feeds), is_main=True)
        wanted = self._take(self._run.ops - self._markers - set(ordered))
        copies = self._copy(freed, lambda tensor, _: tensor, keeps_control=lambda op: op not in ordered)
        _fill(stage, wanted, copies)
        return stage

    def _copy(
        self,
        ops: set[Op],
        outside: Callable[[tf.Tensor, tf.DType], tf.Tensor],
        keeps_control: Callable[[Op], bool],
    ) -> dict[Op, Op]:
        if not ops:
            return {}
        originals = graphs.in_order(ops)
        graph_def = tf1.GraphDef(versions=self._graph.graph_def_versions)
        input_map: dict[str, Element] = {}

        def link(element: Element) -> str:
            """Importing connects to the rest of the graph by replacing the outputs of stand-in nodes."""
            name = f"tfmigrate_link_{len(input_map)}"
            is_op = isinstance(element, tf.Operation)
            node = graph_def.node.add(name=name, op="NoOp" if is_op else "Placeholder")
            if is_op:
                with tf.control_dependencies([element]):
                    input_map[f"^{name}"] = tf.constant(0)
                return f"^{name}"
            node.attr["dtype"].type = element.dtype.base_dtype.as_datatype_enum
            input_map[name] = element
            return name

        with graphs.adding_to(self._graph):
            for op in originals:
                node = graphs.bare_node(op)
                for tensor, taken_as in zip(op.inputs, op._input_types, strict=True):
                    inside = tensor.op in ops and tensor.name not in self._feeds
                    node.input.append(tensor.name if inside else link(outside(tensor, taken_as)))
                for control in self._run.controls(op):
                    if control in ops or keeps_control(control):
                        node.input.append(f"^{control.name}" if control in ops else link(control))
                graph_def.node.append(node)
            names = [op.name for op in originals]
            copies = tf.import_graph_def(graph_def, input_map, names, name="tfmigrate")
        return dict(zip(originals, copies, strict=True))

    def _mirror(self, stage: Stage) -> dict[str, tuple[Update, int]]:
        """Takes variables' values from the hub's answer, where the stage would fetch each from its server."""
        places = {
            variable: (update, index)
            for update in (*updates_in(self._graph).values(), *self._updates)  # the run's own prevail
            for index, variable in enumerate(update.mirrored)
        }
        run = Subgraph([*stage.outputs.values(), *stage.targets], stage.inputs)
        reads = {op.outputs[0].name: (op.outputs[0], graphs.variable_read(op)) for op in run.ops if op.outputs}
        for tensor in self._graph.get_collection(GLOBAL_STEP_READ_KEY):  # how hooks read the step
            if tensor.op in run.ops:
                reads[tensor.name] = (tensor, tf1.train.get_global_step(self._graph).op)
        mirrored = {}
        for name, (tensor, variable) in reads.items():
            if variable in places and name not in stage.inputs and not tensor.op.control_inputs:
                stage.inputs[name] = tensor
                mirrored[name] = places[variable]
        for name, tensor in list(stage.outputs.items()):
            if tensor.op in places:
                mirrored[name] = places[tensor.op]
            if name in mirrored:
                del stage.outputs[name]
        return mirrored

    def _want(self, elements: Iterable[Element]) -> None:
        self._wanted.update((element.name, element) for element in elements if element.name not in self._feeds)

    def _take(self, ops: set[Op]) -> list[Element]:
        names = [name for name, element in self._wanted.items() if graphs.op_of(element) in ops]
        return [self._wanted.pop(name) for name in names]


def _fill(stage: Stage, wanted: Iterable[Element], copies: dict[Op, Op]) -> None:
    for element in wanted:
        op = copies.get(graphs.op_of(element), graphs.op_of(element))
        if isinstance(element, tf.Operation):
            stage.targets.append(op)
        else:
            stage.outputs[element.name] = op.outputs[element.value_index]
