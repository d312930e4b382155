"""Sessions and runs of the runtime's own, which no patch and no probe sees."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.python.client.session import BaseSession


class OwnSession(BaseSession):
    """Its methods are bound at import, before anything is patched."""

    _open = BaseSession.__init__
    close = BaseSession.close

    def __init__(self, target: bytes, graph: tf.Graph, devices: Iterable[str] = (), config: Any = None) -> None:
        """Without a `config`, the graph runs as it is written, and only `devices` are called."""
        if config is None:
            config = tf1.ConfigProto(device_filters=devices, allow_soft_placement=True)
            config.graph_options.rewrite_options.disable_meta_optimizer = True
        self._open(target, graph, config)
        self._extend_graph()


def imported(graph_def: tf1.GraphDef) -> tf.Graph:
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return graph


def run_directly(
    session: BaseSession,
    feeds: Iterable[tuple[tf.Tensor, Any]],
    fetches: Iterable[tf.Tensor],
    targets: Iterable[tf.Operation],
    options: Any = None,
    run_metadata: Any = None,
) -> list[Any]:
    """Session.run without its checks, which cost more than small runs do. Feeds must be arrays of the right type."""
    return session._call_tf_sessionrun(
        options,
        {tensor._as_tf_output(): value for tensor, value in feeds},
        [tensor._as_tf_output() for tensor in fetches],
        [op._c_op for op in targets],
        run_metadata,
    )
