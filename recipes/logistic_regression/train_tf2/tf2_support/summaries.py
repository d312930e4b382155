"""Summaries for TensorBoard. A step returns them as a value, and the training loop chooses which to write."""

import re
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from . import tracing, weights


def _tag(name: str, scoped: bool, family: str | None = None) -> str:
    if not scoped:
        return name
    if family:
        return f"{family}/{_tag(f'{family}/{name}', scoped)}"
    # A tag was numbered if an operation, a scope or a variable had its name.
    for _ in range(len(weights.by_name) + 1):
        with tf.name_scope(re.sub(r"[^-/\w.]", "_", name).strip("/")) as scope:
            if not any(f"{taken}/".startswith(scope) for taken in weights.by_name):
                break
    return scope.rstrip("/")


def _collected(summary: tf.Tensor, collections: Sequence[str] | None) -> tf.Tensor:
    for key in ["summaries"] if collections is None else collections:
        tracing.collect(key, summary)
    return summary


def scalar(
    name: str, tensor: Any, collections: Sequence[str] | None = None, family: str | None = None, scoped: bool = True
) -> tf.Tensor:
    return _collected(tf.raw_ops.ScalarSummary(tags=_tag(name, scoped, family), values=tensor), collections)


def merge(inputs: Sequence[tf.Tensor]) -> tf.Tensor:
    return tf.raw_ops.MergeSummary(inputs=inputs)


def merge_all(key: str = "summaries", scope: str | None = None) -> tf.Tensor | None:
    """All the summaries that the model has made so far."""
    return merge(tracing.collected(key, scope)) if tracing.collected(key, scope) else None


class Writer:
    def __init__(self, logdir: str, max_queue: int = 10, flush_secs: int = 120, filename_suffix: str = "") -> None:
        self.logdir = logdir
        self.writer = tf.summary.create_file_writer(str(logdir), max_queue, flush_secs * 1000, filename_suffix or None)

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        summary = summary if isinstance(summary, bytes) else summary.SerializeToString()
        with self.writer.as_default():
            tf.summary.experimental.write_raw_pb(summary, step=int(global_step or 0))

    def flush(self) -> None:
        self.writer.flush()

    def close(self) -> None:
        self.writer.flush()

    def get_logdir(self) -> str:
        return self.logdir

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
