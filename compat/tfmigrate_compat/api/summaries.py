"""The summaries of 0.x. Their tags are used as given, whereas tf.summary's are scoped and made unique."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

__all__ = ["audio_summary", "histogram_summary", "image_summary", "scalar_summary"]

_Collections = Sequence[str] | None


def _collected(summary: tf.Tensor, collections: _Collections) -> tf.Tensor:
    tf.compat.v1.add_to_collections([tf.compat.v1.GraphKeys.SUMMARIES] if collections is None else collections, summary)
    return summary


def scalar_summary(tags: Any, values: Any, collections: _Collections = None, name: str | None = None) -> tf.Tensor:
    return _collected(tf.raw_ops.ScalarSummary(tags=tags, values=values, name=name), collections)


def histogram_summary(tag: Any, values: Any, collections: _Collections = None, name: str | None = None) -> tf.Tensor:
    return _collected(tf.raw_ops.HistogramSummary(tag=tag, values=values, name=name), collections)


def image_summary(
    tag: Any, tensor: Any, max_images: int = 3, collections: _Collections = None, name: str | None = None
) -> tf.Tensor:
    return _collected(tf.raw_ops.ImageSummary(tag=tag, tensor=tensor, max_images=max_images, name=name), collections)


def audio_summary(
    tag: Any,
    tensor: Any,
    sample_rate: Any,
    max_outputs: int = 3,
    collections: _Collections = None,
    name: str | None = None,
) -> tf.Tensor:
    rate = tf.cast(sample_rate, tf.float32)
    summary = tf.raw_ops.AudioSummaryV2(tag=tag, tensor=tensor, sample_rate=rate, max_outputs=max_outputs, name=name)
    return _collected(summary, collections)
