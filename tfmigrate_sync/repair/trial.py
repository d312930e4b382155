"""Shows that a repaired script trains: a short run on a local cluster, in scratch space and on stock TensorFlow."""

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tfmigrate_compat.task import Task
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.outcome import Failure
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.launch.probe import Probe
from tfmigrate_sync.launch.scratch import Scratch
from tfmigrate_sync.record.record import PATIENCE

STEPS = 20


@dataclass(frozen=True)
class Trial:
    failure: Failure | None
    doubt: str  # why the run shows no training together; empty if it does


def try_out(launcher: Launcher, plan: Plan, keras_2: bool, on_line: Callable[[str, str], None] | None = None) -> Trial:
    with Scratch(workplaces=[plan.program.script.parent]) as scratch:
        outcome = launcher.run(plan, probe=_Weigher(keras_2), scratch=scratch, on_line=on_line, patience=PATIENCE)
    ends = [outcome.results.get(task) for task in plan.places if plan.waits_for(task[0])]
    if not all(ends):
        return Trial(outcome.failure, "no weight was seen to change")
    return Trial(outcome.failure, "the workers ended with different weights" if len(set(ends)) > 1 else "")


class _Weigher(Probe):
    """Its result is a digest of the weights that were trained, or None if they are still as they began."""

    stock = True

    def __init__(self, keras_2: bool) -> None:
        self._keras_2 = keras_2
        self._first: dict[int, tuple[Any, bytes]] = {}

    def start(self, task: Task, end_task: Callable[[], None]) -> None:
        import tensorflow as tf

        from tfmigrate_compat.api import keras2
        from tfmigrate_compat.strategies import step_limit, tf_config

        tf_config.pin()  # the hosts that the script names are not on this machine
        if self._keras_2:  # the script's own switch comes too late here, where TensorFlow is loaded already
            keras2.install("v2")
        gradient = tf.GradientTape.gradient

        @tf.autograph.experimental.do_not_convert
        @functools.wraps(gradient)
        def noting_weights(tape: Any, target: Any, sources: Any, *args: Any, **kwargs: Any) -> Any:
            for source in tf.nest.flatten(sources):
                if hasattr(source, "assign") and id(source) not in self._first:
                    self._first[id(source)] = source, _content(source)
            return gradient(tape, target, sources, *args, **kwargs)

        tf.GradientTape.gradient = noting_weights
        step_limit.install(STEPS, task.cluster)

    def result(self) -> str | None:
        last = [_content(variable) for variable, _ in self._first.values()]
        has_changed = last != [content for _, content in self._first.values()]
        return hashlib.sha256(b"".join(last)).hexdigest() if has_changed else None


def _content(variable: Any) -> bytes:
    import tensorflow as tf

    with tf.init_scope():
        return variable.numpy().tobytes()
