"""What goes on around the training loop: resuming, saving, logging and stopping."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from . import checkpoints, cluster, steps, summaries, updates, weights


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


class SavingLoop(Loop):
    """Resumes from the last checkpoint in `checkpoint_dir`, where the chief also saves."""

    def __init__(
        self,
        checkpoint_dir: str | None,
        saver: checkpoints.Saver | None = None,
        save_secs: float | None = 600,
        save_steps: int | None = None,
        save_at_end: bool = True,
        summaries: Callback | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.checkpoint_dir, self.saver = checkpoint_dir, saver or checkpoints.Saver()
        self.save_path = checkpoint_dir and os.path.join(checkpoint_dir, "model.ckpt")
        if cluster.task_index == 0 and checkpoint_dir:
            tf.io.gfile.makedirs(checkpoint_dir)  # scripts write files of their own there
        if cluster.task_index == 0 and summaries:
            self.callbacks.append(summaries)
        if cluster.task_index == 0 and checkpoint_dir and (save_secs or save_steps):
            self.callbacks.append(Checkpoint(checkpoint_dir, save_secs, save_steps, self.saver, at_end=save_at_end))

    def resume(self) -> None:
        if state := self.checkpoint_dir and tf.train.get_checkpoint_state(self.checkpoint_dir):
            self.saver.restore(state.model_checkpoint_path)
            self.saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
        else:
            super().resume()


class Timer:
    """Is due at first, and then every so many steps or seconds."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        self.every_secs, self.every_steps = every_secs, every_steps
        self.last_step: int | None = None
        self.last_time = 0.0

    def should_trigger_for_step(self, step: int) -> bool:
        if self.last_step is None:
            return True
        if self.every_steps:
            return step >= self.last_step + self.every_steps
        return step != self.last_step and time.monotonic() >= self.last_time + (self.every_secs or 0)

    def update_last_triggered_step(self, step: int) -> tuple[float | None, int | None]:
        """Returns the seconds and the steps since the last time."""
        last_step, last_time = self.last_step, self.last_time
        self.last_step, self.last_time = step, time.monotonic()
        return (None, None) if last_step is None else (self.last_time - last_time, step - last_step)

    def last_triggered_step(self) -> int | None:
        return self.last_step


class Checkpoint(Callback):
    def __init__(
        self,
        checkpoint_dir: str,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: checkpoints.Saver | None = None,
        checkpoint_basename: str = "model.ckpt",
        at_end: bool = True,
    ) -> None:
        self.path = os.path.join(checkpoint_dir, checkpoint_basename)
        self.timer, self.saver, self.at_end = Timer(save_secs, save_steps), saver or checkpoints.Saver(), at_end

    def save(self) -> None:
        self.timer.update_last_triggered_step(self.loop.step())
        self.saver.save(self.path, self.loop.step())

    def after_start(self) -> None:
        if tf.io.gfile.exists(f"{self.path}-{self.loop.step()}.index"):  # the one that was just restored
            self.timer.update_last_triggered_step(self.loop.step())
        else:
            self.save()

    def after_step(self, values: Any) -> None:
        if self.timer.should_trigger_for_step(self.loop.latest_step()):
            self.save()

    def end(self) -> None:
        if self.at_end and self.timer.last_step != self.loop.step():
            self.save()


class StopAtStep(Callback):
    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        self.num_steps, self.last_step = num_steps, last_step

    def after_start(self) -> None:
        self.stop_at = self.loop.step() + (self.num_steps or 0) if self.last_step is None else self.last_step

    def after_step(self, values: Any) -> None:
        if self.loop.latest_step() >= self.stop_at:
            self.loop.request_stop()


class Summaries(Callback):
    """Writes the summaries that `select` picks, or all that the model makes."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: str | None = None,
        summary_writer: summaries.Writer | None = None,
        select: steps.Select = lambda outputs: summaries.merge_all(),
    ) -> None:
        self.timer, self.select = Timer(save_secs, save_steps), select
        self.is_wanted = bool(save_steps or save_secs) and bool(output_dir or summary_writer)
        self.output_dir, self.writer = output_dir, summary_writer

    def before_step(self) -> steps.Select | None:
        is_due = self.is_wanted and self.timer.should_trigger_for_step(self.loop.latest_step() + 1)
        return self.select if is_due else None

    def after_step(self, values: Any) -> None:
        if values is not None:
            self.writer = self.writer or summaries.Writer(self.output_dir or ".")
            self.timer.update_last_triggered_step(self.loop.latest_step())
            for summary in tf.nest.flatten(values):
                self.writer.add_summary(summary, self.loop.latest_step())

    def end(self) -> None:
        if self.writer:
            self.writer.flush()
