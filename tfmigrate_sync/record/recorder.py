"""The probe that watches one task of a legacy script."""

import ast
import builtins
import functools
from collections.abc import Callable
from typing import Any

from tfmigrate_compat.task import Task
from tfmigrate_sync.launch.probe import Probe
from tfmigrate_sync.record.facts import Aggregation, Facts, Run, Stack
from tfmigrate_sync.record.instrument import OBSERVER, Instrumenter
from tfmigrate_sync.record.successors import find_successors
from tfmigrate_sync.source.program import Module

MAX_UPDATES = 200  # ends a loop that is not the script's own `for` or `while`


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
        self.updates = 0
        setattr(builtins, OBSERVER, self.observer)
        stack = self.observer.stack

        def created(op: Any, *_: Any, **__: Any) -> None:
            if not op.graph.building_function:
                self.origins[op] = stack()

        def ran(_: Any, session: Any, fetches: Any, *args: Any, **kwargs: Any) -> None:
            if where := stack():  # a Supervisor's threads have none
                self.facts.runs.add(Run(where, task.index, self.updates > 0))
                self.updates += sync.is_training(session.graph, fetches)
                self.observer.runs += self.updates > 0
                if self.updates > MAX_UPDATES:
                    end_task()

        def made_optimizer(train_op: Any, optimizer: Any, *args: Any, **kwargs: Any) -> None:
            self.train_ops.add(getattr(train_op, "op", train_op))
            self.facts.aggregations.add(Aggregation(stack(), optimizer.sums, optimizer.replicas_to_aggregate))

        def told_order(is_old: bool, *_: Any) -> None:
            self.facts.old_order[stack()[-1]] = is_old

        # Every operation that Python code adds to a graph goes through this method.
        _after(tf.Graph, "_create_op_internal", created)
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

        graphs = Graphs(dict(self.origins), self.train_ops)
        describe = Describer(graphs, self.observer.paths)
        self.facts.effects = graphs.effects
        for number, things in list(self.observer.seen.items()):
            span = self.observer.spans[number]
            self.facts.values[span] = {describe(thing) for thing in things}
            self.facts.evaluated_by[span] = {self.task.index}
            self.facts.first_evaluated[span] = len(self.facts.first_evaluated)
        self.facts.has_trained = self.updates > 0
        if self.task.index == 0:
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
