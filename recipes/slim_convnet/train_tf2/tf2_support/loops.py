"""What goes on around the training loop: resuming, saving, logging and stopping."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from . import cluster, steps, updates, weights


class Callback:
    """Is told about each step of a Loop."""

    loop: Any  # the Loop, from its start on
    inputs: Mapping[str, Any] = {}  # what `before_step` wants passed to the model

    def begin(self) -> None:
        """Called before the weights are restored."""

    def after_start(self) -> None:
        """Called when the weights are ready."""

    def before_step(self) -> steps.Select | None:
        """May return a function that picks, from the model's outputs, tensors for this step to compute too."""
        return None

    def after_step(self, values: Any) -> None:
        """Gets the values of those tensors."""

    def end(self) -> None:
        """Called when the loop ends without an error."""


class Loop:
    """Tells its callbacks about each step, and knows when to stop."""

    active: "Loop | None" = None

    def __init__(
        self,
        hooks: Sequence[Callback] | None = None,
        chief_only_hooks: Sequence[Callback] | None = None,
        global_step: tf.Variable | None = None,
        init_fn: Callable[[], object] | None = None,
    ) -> None:
        self.callbacks = [*((chief_only_hooks or []) if cluster.task_index == 0 else []), *(hooks or [])]
        self.global_step, self.init_fn = global_step, init_fn
        self.coord = tf.train.Coordinator()

    def resume(self) -> None:
        """Called on the chief. The other workers then get its weights."""
        if self.init_fn:
            self.init_fn()

    def _counter(self) -> tf.Variable | None:
        named = (v for name, v in weights.by_name.items() if name.rpartition("/")[2] == "global_step")
        return next(named, None) if self.global_step is None else self.global_step

    def step(self) -> int:
        return 0 if (counter := self._counter()) is None else int(counter.numpy())

    def latest_step(self) -> int:
        """As this worker's last step left it. That may spare a call to a parameter server."""
        return 0 if (counter := self._counter()) is None else updates.latest_count(counter)

    def start(self) -> "Loop":
        for callback in self.callbacks:
            callback.loop = self
            callback.begin()
        if cluster.task_index == 0:
            self.resume()
        updates.copy_from_chief()
        Loop.active = self
        if self.callbacks:
            self.latest_step()  # from now on, steps bring it back
        for callback in self.callbacks:
            callback.after_start()
        steps.callbacks[:] = self.callbacks
        return self

    def should_stop(self) -> bool:
        return self.coord.should_stop()

    def request_stop(self) -> None:
        self.coord.request_stop()

    def stop(self) -> None:
        self.coord.request_stop()
        ending, steps.callbacks[:] = list(steps.callbacks), []
        for callback in ending:
            callback.end()
        updates.leave()

    def __enter__(self) -> "Loop":
        return self if Loop.active is self else self.start()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        ran_out_of_data = isinstance(error, tf.errors.OutOfRangeError | StopIteration)
        if error is None or ran_out_of_data:
            self.stop()
        return ran_out_of_data
