"""Spares a repeated call of Session.run the analysis of its fetches and feeds, which costs as much as a small model."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.client.session import BaseSession, _FetchHandler
from tensorflow.python.util.numpy_compat import np_asarray

from tfmigrate_compat.sync import graphs
from tfmigrate_compat.sync.patching import patch

_MOST_KNOWN = 256  # some scripts add ops, and so make a new kind of call, at every step
_PLAIN_VALUES = (np.ndarray, np.generic, float, bool, list)


def patch_tensorflow() -> None:
    @patch(BaseSession, "_run")
    def run(original: Any, session: BaseSession, handle: Any, fetches: Any, feed_dict: Any, *options: Any) -> Any:
        feeds = {} if feed_dict is None else feed_dict
        if handle is not None or session._closed or type(feeds) is not dict or session.graph._handle_feeders:
            return original(session, handle, fetches, feed_dict, *options)
        known = graphs.notes(session.graph, "calls")
        leaves: list[Any] = []
        key = (_outline(fetches, leaves), *map(id, feeds))
        if (call := known.get(key)) and (arrays := call.arrays(feeds)) is not None:
            return call.run(session, arrays, *options)
        results = original(session, handle, fetches, feed_dict, *options)
        if not call:
            if len(known) >= _MOST_KNOWN:
                known.clear()
            is_plain = all(isinstance(each, tf.Tensor | tf.Operation | tf.Variable) for each in leaves)
            if is_plain and (call := _Call.of(session.graph, fetches, leaves, feeds)):
                known[key] = call
        return results


def _outline(fetches: Any, leaves: list[Any]) -> Hashable:
    if isinstance(fetches, list | tuple):
        return type(fetches), *[_outline(each, leaves) for each in fetches]
    if type(fetches) is dict and all(type(name) is str for name in fetches):
        return dict, *[(name, _outline(each, leaves)) for name, each in fetches.items()]
    leaves.append(fetches)
    return id(fetches)


class _Call:
    """A call that TensorFlow has accepted once. Whatever is unusual about a later one is left to TensorFlow again."""

    def __init__(self, handler: _FetchHandler, leaves: list[Any], fed: list[tf.Tensor]) -> None:
        self._handler = handler
        self._leaves = leaves  # held, so that their ids stay theirs
        self._feeds = [(tensor.ref(), np.dtype(tensor.dtype.as_numpy_dtype), tensor.shape) for tensor in fed]
        self._shapes: list[tuple[int, ...] | None] = [None] * len(fed)  # the last that fitted

    @classmethod
    def of(cls, graph: tf.Graph, fetches: Any, leaves: list[Any], feeds: dict[Any, Any]) -> "_Call | None":
        if not all(isinstance(key, tf.Tensor) and key.dtype.is_numpy_compatible for key in feeds):
            return None
        handler = _FetchHandler(graph, fetches, {})
        if not leaves or any(fetch.ref() == key.ref() for fetch in handler.fetches() for key in feeds):
            return None
        return cls(handler, leaves, list(feeds))

    def arrays(self, feeds: dict[Any, Any]) -> dict[Any, np.ndarray] | None:
        arrays = {}
        for place, ((reference, dtype, shape), value) in enumerate(zip(self._feeds, feeds.values(), strict=True)):
            if type(value) is not np.ndarray or value.dtype != dtype:
                if not isinstance(value, _PLAIN_VALUES):
                    return None
                value = np_asarray(value, dtype.type)
            if value.shape != self._shapes[place]:
                if not shape.is_compatible_with(value.shape):
                    return None
                self._shapes[place] = value.shape
            arrays[reference] = value
        return arrays

    def run(self, session: BaseSession, arrays: dict[Any, np.ndarray], *options: Any) -> Any:
        handler = self._handler
        values = session._do_run(None, handler.targets(), handler.fetches(), arrays, *options)
        return handler.build_results(session, values)
