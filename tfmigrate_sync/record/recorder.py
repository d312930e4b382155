"""The probe that watches one task of a legacy script."""

import ast
import builtins
import functools
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

from tfmigrate_compat.task import Task
from tfmigrate_sync.launch.probe import Probe
from tfmigrate_sync.record.facts import Aggregation, Facts, Run, Span, Stack, Variable
from tfmigrate_sync.record.instrument import OBSERVER, Instrumenter
from tfmigrate_sync.record.successors import find_successors
from tfmigrate_sync.source.program import Module
from tfmigrate_sync.source.study import CHIEF_JOBS

MAX_UPDATES = 200  # ends a loop that is not the script's own `for` or `while`
MAX_REPEATS = 100  # ends the loop of a task that only watches, and waits for a step that will not come


class Recorder(Probe):
    def __init__(self, names: set[str]) -> None:
        self.names = names  # below `tf.`; their successors are looked up

    def start(self, task: Task, end_task: Callable[[], None]) -> None:
        import tensorflow as tf
        from tensorflow.python.client.session import BaseSession

        from tfmigrate_compat import sync
        from tfmigrate_compat.api import signatures
        from tfmigrate_sync.record.observer import Observer

        self.task, self.observer, self.facts = task, Observer(), Facts(workers=1)
        self.origins: dict[Any, Stack] = {}
        self.train_ops: set[Any] = set()
        self.fed: set[Any] = set()  # operations whose result a feed gave
        self.updates = 0
        self.rank = task.index + sum(len(task.cluster.get(job, ())) for job in CHIEF_JOBS if job != task.job)
        setattr(builtins, OBSERVER, self.observer)
        stack = self.observer.stack
        repeats: Counter[Stack] = Counter()

        def created(op: Any, *_: Any, **__: Any) -> None:
            if not op.graph.building_function:
                # Keras makes this input within whichever call first needs it, which may make another too.
                self.origins[op] = (Span("", 0, 0, 0, 0),) if op.name.endswith("keras_learning_phase") else stack()
                self.facts.has_own_variables |= op.type in ("VariableV2", "VarHandleOp") and is_own(op.device)

        def is_own(device: Any) -> bool:
            place = tf.DeviceSpec.from_string(device if isinstance(device, str) else "")
            return (place.job, place.task) == (task.job, task.index)

        def chose_device(_: Any, graph: Any, device: Any) -> None:
            if stack() and (callable(device) or "job:" in str(device)):
                self.facts.devices.add((stack()[-1], is_own(device)))

        def ran(_: Any, session: Any, fetches: Any, feed_dict: Any = None, *args: Any, **kwargs: Any) -> None:
            if where := stack():  # a Supervisor's threads have none
                self.fed.update(key.op for key in tf.nest.flatten(list(feed_dict or ())) if isinstance(key, tf.Tensor))
                self.facts.runs.add(Run(where, self.rank, self.updates > 0))
                self.updates += sync.is_training(session.graph, fetches)
                repeats[where] += 1
                self.observer.runs += self.updates > 0 or repeats[where] > MAX_REPEATS
                if self.updates > MAX_UPDATES:
                    end_task()

        def run(session: Any, *args: Any, **kwargs: Any) -> Any:
            if self.observer.is_out_of_data and stack() and threading.current_thread() is threading.main_thread():
                self.observer.is_out_of_data = False
                raise tf.errors.OutOfRangeError(None, None, "the recording has seen enough of this loop")
            return real_run(session, *args, **kwargs)

        def made_optimizer(
            train_op: Any, optimizer: Any, grads_and_vars: Any, global_step: Any, *_: Any, **__: Any
        ) -> None:
            self.train_ops.add(getattr(train_op, "op", train_op))
            counter = Variable(self.origins.get(global_step.op, ()), global_step.name)
            self.facts.aggregations.add(Aggregation(stack(), optimizer.sums, optimizer.replicas_to_aggregate, counter))

        def told_order(is_old: bool, *_: Any) -> None:
            self.facts.old_order[stack()[-1]] = is_old

        # Keras would have AutoGraph rewrite a layer's `call`, whose lines would then not be seen.
        tf.compat.v2.__internal__.autograph.tf_convert = lambda function, *_, **__: function
        # Every operation that Python code adds to a graph goes through this method.
        _after(tf.Graph, "_create_op_internal", created)
        _after(tf.Graph, "device", chose_device)
        real_run, BaseSession.run = BaseSession.run, run
        _after(BaseSession, "run", ran)
        _after(sync.SyncReplicasOptimizer, "apply_gradients", made_optimizer)
        _after(signatures, "in_old_order", told_order)

    def transform(self, tree: ast.Module, module: Module) -> ast.Module:
        self.observer.paths.add(str(module.path))
        Instrumenter(str(module.path), self.observer.spans).visit(tree)
        return tree

    def result(self) -> Facts:
        from tfmigrate_sync.record.describe import Describer
        from tfmigrate_sync.record.graph import Graphs

        graphs = Graphs(dict(self.origins), self.train_ops, self.fed)
        describe = Describer(graphs, self.observer.paths)
        self.facts.effects, self.facts.writes = graphs.effects, graphs.writes
        for number, things in list(self.observer.seen.items()):
            span = self.observer.spans[number]
            self.facts.values[span] = {describe(thing) for thing in things}
            self.facts.evaluated_by[span] = {self.rank}
            self.facts.first_evaluated[span] = len(self.facts.first_evaluated)
        self.facts.trainers = int(self.updates > 0)
        if self.rank == 0:
            self.facts.successors = find_successors(self.names)
        return self.facts


def _after(owner: Any, name: str, listener: Callable[..., None]) -> None:
    """Tells the listener the result and the arguments of each call that returns."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        listener(result, *args, **kwargs)
        return result

    setattr(owner, name, wrapper)
