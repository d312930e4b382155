"""Gets a worker its session as soon as the chief has set the model up."""

import time
from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.python.training import supervisor

from tfmigrate_compat.sync.graphs import Subgraph
from tfmigrate_compat.sync.patching import patch

_SHORTEST_POLL, _LONGEST_POLL = 0.01, 0.2  # seconds
_LEAST_PATIENCE = 600  # seconds; a script's own limit was meant for a chief that was started first, by hand


def patch_tensorflow(is_hopeless: Callable[[], bool]) -> None:
    """`is_hopeless` says whether every other worker has ended or waits for the model too."""

    @patch(tf1.train.SessionManager, "__init__")
    def poll_often(original: Any, manager: Any, *args: Any, **kwargs: Any) -> None:
        original(manager, *args, **kwargs)
        manager._recovery_wait_secs = min(manager._recovery_wait_secs, _LONGEST_POLL)

    # The real one opens a new session for each look, which costs too much to do often.
    @patch(tf1.train.SessionManager, "wait_for_session")
    def wait_for_session(_: Any, manager: Any, master: Any, config: Any = None, max_wait_secs: Any = None) -> Any:
        manager._target = master
        session = tf1.Session(master, manager._graph, config)
        deadline = time.monotonic() + max(max_wait_secs or float("inf"), _LEAST_PATIENCE)
        pause = _SHORTEST_POLL
        while True:
            last_chance = pause == _LONGEST_POLL and is_hopeless()
            ready, reason = manager._try_run_local_init_op(session)
            if ready:
                ready, reason = manager._model_ready(session)
            if ready:
                return session
            if last_chance or time.monotonic() > deadline:
                session.close()
                raise tf.errors.DeadlineExceededError(None, None, f"The chief did not make the model ready. {reason}")
            time.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_POLL)

    # This thread has no data to feed. Its error would stop the Supervisor, and with it the chief's training.
    @patch(supervisor.SVSummaryThread, "run_loop")
    def skip_summaries_that_need_feeds(original: Any, thread: Any) -> None:
        summaries = thread._sv.summary_op
        if not isinstance(summaries, tf.Tensor) or all(
            op.type != "Placeholder" for op in Subgraph([summaries], ()).ops
        ):
            original(thread)
