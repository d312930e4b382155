"""Lets Supervisor, MonitoredSession, coordinators and queue runners start and stop without waiting for nothing."""

import threading
import time
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.client.session import BaseSession
from tensorflow.python.training import monitored_session, saver

from tfmigrate_compat.sync import graphs
from tfmigrate_compat.sync.patching import patch

_STUCK_AFTER = 0.5  # seconds in one run that uses a queue


class Lifetimes:
    def __init__(self, end_worker: Callable[[], None]) -> None:
        self.end_worker = end_worker
        self.stopping = False  # --max-steps is reached
        self._trainers: set[threading.Thread] = set()
        self._on_queues: dict[threading.Thread, float] = {}  # since when
        self._coordinators: weakref.WeakSet[Any] = weakref.WeakSet()  # those older than `stopping`
        self._monitored: weakref.WeakSet[Any] = weakref.WeakSet()
        self._feeding: weakref.WeakSet[BaseSession] = weakref.WeakSet()  # sessions that fill shared queues

    def note_training_thread(self) -> None:
        self._trainers.add(threading.current_thread())

    def in_training_thread(self) -> bool:
        return threading.current_thread() in (self._trainers or {threading.main_thread()})

    def ask_to_stop(self) -> None:
        self.stopping = True

    def end_task(self) -> NoReturn:
        """Ends a loop that takes no notice of should_stop. Hooks still get to write their last checkpoint."""
        for session in list(self._monitored):
            if not session._is_closed():
                session.close()
        self.end_worker()
        while True:
            threading.Event().wait()

    @contextmanager
    def waiting_on_queue(self) -> Iterator[None]:
        self._on_queues[threading.current_thread()] = time.monotonic()
        try:
            yield
        finally:
            del self._on_queues[threading.current_thread()]

    def close(self, session: BaseSession) -> None:
        """A server closes a session only when all its runs are over, and one that waits on a queue may never be."""
        session._closed = True

        def close() -> None:
            with suppress(tf.errors.OpError):
                pywrap_tf_session.TF_CloseSession(session._session)

        if session not in self._feeding:
            threading.Thread(target=close, name="tfmigrate closer", daemon=True).start()

    def patch_tensorflow(self) -> None:
        # MonitoredSession takes these errors for a preemption, and starts again for ever. Nothing restarts a task here.
        assert monitored_session._PREEMPTION_ERRORS
        monitored_session._PREEMPTION_ERRORS = ()

        @patch(monitored_session._MonitoredSession, "__init__")
        def note_session(original: Any, session: Any, *args: Any, **kwargs: Any) -> None:
            original(session, *args, **kwargs)
            self._monitored.add(session)

        @patch(tf1.train.Coordinator, "__init__")
        def note_coordinator(original: Any, coordinator: Any, *args: Any, **kwargs: Any) -> None:
            original(coordinator, *args, **kwargs)
            if not self.stopping:
                self._coordinators.add(coordinator)

        # Supervisor and MonitoredSession ask their coordinator. Input threads go on, for the script's last evaluation.
        @patch(tf1.train.Coordinator, "should_stop")
        def should_stop(original: Any, coordinator: Any) -> bool:
            out_of_steps = self.stopping and coordinator in self._coordinators and self.in_training_thread()
            return out_of_steps or original(coordinator)

        # Workers in step save at the same moment. 1.x gave each a temporary folder of its own, and 2.x does not.
        @patch(saver.BaseSaverBuilder, "_AddShardedSaveOpsForV2")
        def save_apart(original: Any, *args: Any) -> tf.Tensor:
            graph = tf1.get_default_graph()
            older = len(graph.get_operations())
            saved = original(*args)
            constants = [op for op in graph.get_operations()[older:] if op.type == "Const"]
            [suffix] = [op for op in constants if op.get_attr("value").string_val == [b"_temp/part"]]
            suffix._set_attr("value", tf1.AttrValue(tensor=tf.make_tensor_proto(f"_temp_{uuid.uuid4().hex}/part")))
            return saved

        patch(tf1.train.Coordinator, "join")(self._join)
        patch(tf1.train.QueueRunner, "create_threads")(self._create_threads)

    def _join(
        self,
        original: Any,
        coordinator: Any,
        threads: Any = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Waits for threads at work, such as one that saves, but not for those stuck on a queue that nobody serves."""
        if coordinator.should_stop():
            coordinator.request_stop()  # if only for --max-steps
        threads = {*(threads or ()), *coordinator._registered_threads}
        while any(thread.is_alive() for thread in threads) and not coordinator.wait_for_stop(0.05):
            pass
        deadline = time.monotonic() + stop_grace_period_secs
        while (busy := list(filter(self._is_at_work, threads))) and time.monotonic() < deadline:
            busy[0].join(0.01)
        coordinator._registered_threads = set()
        original(coordinator, busy, 0, ignore_live_threads)

    def _is_at_work(self, thread: threading.Thread) -> bool:
        now = time.monotonic()
        return thread.is_alive() and now - self._on_queues.get(thread, now) < _STUCK_AFTER

    def _create_threads(
        self, original: Any, runner: Any, sess: Any, coord: Any = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """Others may rely on a shared queue, so it and the queues that feed it are kept going when this task stops."""
        runners = [runner, *sess.graph.get_collection(tf1.GraphKeys.QUEUE_RUNNERS)]
        if not (sess.sess_str and any(graphs.shared_name(_queue_op(each)) for each in runners)):
            return original(runner, sess, coord, daemon, start)
        self._feeding.add(sess)
        original(runner, sess, _NeverStopping(coord), daemon=True, start=True)
        return []


class _NeverStopping:
    """A queue runner's view of a coordinator: errors get through for as long as anyone listens, and stops do not."""

    def __init__(self, coordinator: Any) -> None:
        self._coordinator = coordinator

    def should_stop(self) -> bool:
        return False

    def wait_for_stop(self) -> None:
        threading.Event().wait()

    def register_thread(self, thread: threading.Thread) -> None:
        pass

    def request_stop(self, error: Exception) -> None:
        if self._coordinator is None:
            raise error
        if not self._coordinator.should_stop():
            self._coordinator.request_stop(error)


def _queue_op(runner: Any) -> tf.Operation:
    """A runner read from a meta graph holds the op, and any other a queue object."""
    return graphs.op_of(getattr(runner.queue, "queue_ref", runner.queue))
