"""Stands between a script's sessions and TensorFlow."""

import functools
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.python.client.session import BaseSession
from tensorflow.python.eager.context import context

from tfmigrate_compat.sync import graphs, stages
from tfmigrate_compat.sync.cluster import Cluster, Place, device_of
from tfmigrate_compat.sync.effects import Effects, effects_of, is_training
from tfmigrate_compat.sync.graphs import Element, Op
from tfmigrate_compat.sync.hub import PrivateHub
from tfmigrate_compat.sync.lifetimes import Lifetimes
from tfmigrate_compat.sync.member import Member
from tfmigrate_compat.sync.patching import patch
from tfmigrate_compat.sync.polling import Polling
from tfmigrate_compat.sync.steps import Stepper
from tfmigrate_compat.sync.update import updates_in


@dataclass
class _Run:
    """What is known of one combination of fetches and feeds."""

    effects: Effects
    schedule: stages.Schedule | None


class _Companion:
    """The runtime's state for one session."""

    def __init__(self, cluster: Cluster, master: Place | None, member: Member) -> None:
        self._cluster, self.master, self.member = cluster, master, member
        task_of = functools.partial(cluster.task_of, master=master or cluster.here)
        self.stepper = Stepper(member, task_of, device_of(cluster.here), cluster.nearby_hub)
        self.has_trained = False

    def analyse(self, graph: tf.Graph, fetches: Sequence[Element], feeds: Sequence[tf.Tensor]) -> _Run:
        known = graphs.notes(graph, "runs")
        key = (self.master, tuple(map(id, fetches)), frozenset(map(id, feeds)))
        if key not in known:
            is_shared = functools.partial(self._is_shared, graph)
            effects = effects_of(graph, fetches, {tensor.name for tensor in feeds}, is_shared)
            schedule = stages.schedule(graph, fetches, feeds, is_shared) if effects.synchronous else None
            known[key] = _Run(effects, schedule)
        return known[key]

    def _is_shared(self, graph: tf.Graph, variable: Op) -> bool:
        """With another task, or with the hub."""
        if self.master and self._cluster.is_shared(variable, self.master):
            return True
        return any(variable in update.mirrored for update in updates_in(graph).values())


class Sessions:
    def __init__(self, cluster: Cluster, member: Member, lifetimes: Lifetimes) -> None:
        self._cluster, self._member, self._lifetimes = cluster, member, lifetimes
        self._polling = Polling()

    def patch_tensorflow(self) -> None:
        patch(BaseSession, "__init__")(self._open)
        # Below Session.run, fetches are flat and feeds are checked, and whoever wraps `run` sees the script's calls.
        patch(BaseSession, "_do_run")(self._run)
        stock_close = BaseSession.close
        patch(BaseSession, "close")(self._close)

        @patch(BaseSession, "__del__")
        def close_at_once(original: Any, session: BaseSession) -> None:
            if getattr(session, "_session", None):  # nothing runs in it, and it must not outlive this call
                stock_close(session)
                original(session)

        stock_reset = tf1.Session.reset

        def reset(target: Any, containers: Any = None, config: Any = None) -> None:
            master = self._cluster.place_of(tf.compat.as_str(target or ""))
            stock_reset(self._cluster.target_of(master) if master else target, containers, config)

        tf1.Session.reset = staticmethod(reset)

        # A callable without feeds goes past _do_run.
        @patch(BaseSession, "make_callable")
        def make_callable(original: Any, session: Any, fetches: Any, feed_list: Any = None, *a: Any, **k: Any) -> Any:
            if feed_list is None and is_training(session.graph, fetches):
                return lambda options=None, run_metadata=None: session.run(fetches, None, options, run_metadata)
            return original(session, fetches, feed_list, *a, **k)

    def _open(
        self, original: Any, session: BaseSession, target: Any = "", graph: Any = None, config: Any = None
    ) -> None:
        cluster = self._cluster
        if config is None or isinstance(config, tf1.ConfigProto):
            config = cluster.adapt(context().config if config is None else config)
        master = cluster.place_of(tf.compat.as_str(target)) if isinstance(target, str | bytes) else None
        if master:
            if cluster.server is None and cluster.is_ps:
                cluster.serve().join()  # the script expects its servers to be running, and has no part for a ps
            cluster.serve(config)
            cluster.await_servers(master, getattr(config, "device_filters", ()))
            target = cluster.target_of(master)
        original(session, target, graph, config)
        # A weak reference, so that a session that the script drops is still closed at once.
        private = Member(functools.partial(PrivateHub, weakref.proxy(session), cluster.task.max_steps))
        session._tfmigrate = _Companion(cluster, master, self._member if master else private)

    def _close(self, original: Any, session: BaseSession) -> None:
        companion: _Companion | None = getattr(session, "_tfmigrate", None)
        if not (companion and companion.master) or session._closed:
            return original(session)
        if companion.has_trained:
            companion.member.close_session()
        self._lifetimes.close(session)

    def _run(
        self,
        original: Any,
        session: BaseSession,
        handle: Any,
        targets: list[Op],
        fetches: list[tf.Tensor],
        feed_dict: Mapping[Any, Any],
        *options: Any,
    ) -> list[Any]:
        companion: _Companion | None = getattr(session, "_tfmigrate", None)
        if handle is not None or companion is None:
            return original(session, handle, targets, fetches, feed_dict, *options)
        feeds = [reference.deref() for reference in feed_dict]
        run = companion.analyse(session.graph, [*targets, *fetches], feeds)
        if not run.schedule:
            with ExitStack() as stack:
                for surrounding in self._surround(session.graph, companion, run.effects):
                    stack.enter_context(surrounding)
                return original(session, None, targets, fetches, feed_dict, *options)

        values = {tensor.name: value for tensor, value in zip(feeds, feed_dict.values(), strict=True)}
        member = companion.member
        with member.lock:
            if not member.out_of_steps:
                update = run.schedule.updates[0]
                member.join(update.quorum, update.replicas, anew=not companion.has_trained)
            self._note_training(companion)
            if not (refused := member.out_of_steps):
                companion.stepper.step(session, run.schedule, values, *options)
        if refused:
            self._lifetimes.end_task()
        if member.out_of_steps:
            self._lifetimes.ask_to_stop()
        return [_as_fetched(values[tensor.name]) for tensor in fetches]

    def _surround(self, graph: tf.Graph, companion: _Companion, effects: Effects) -> Iterator[AbstractContextManager]:
        """What a run that is no synchronous step must happen inside of."""
        member, lifetimes = companion.member, self._lifetimes
        if effects.trains:
            self._note_training(companion)
            if self._cluster.task.max_steps is not None:
                yield self._counted(member)
        elif effects.waits:
            yield lifetimes.waiting_on_queue()
        if effects.writes:
            yield member.writing()
        if effects.trains or not companion.master or self._cluster.is_ps or not lifetimes.in_training_thread():
            return
        self._watch_for_polling(effects)
        if effects.waits_for_others:
            yield member.perhaps_blocked(lifetimes.end_worker)
        elif effects.writes and updates_in(graph):
            yield member.in_turn()

    @contextmanager
    def _counted(self, member: Member) -> Iterator[None]:
        if not member.may_step():
            self._lifetimes.end_task()
        yield
        member.count_step()
        if member.out_of_steps:
            self._lifetimes.ask_to_stop()

    def _note_training(self, companion: _Companion) -> None:
        companion.has_trained = True
        self._polling.note_step()
        self._lifetimes.note_training_thread()

    def _watch_for_polling(self, effects: Effects) -> None:
        if not effects.polls:
            self._polling.note_other_work()
            if self._member.has_trained:
                self._member.come_back()
        elif self._polling.note_look(id(effects), time.monotonic()) and self._member.report_blocked()["closing"]:
            if self._lifetimes.stopping:
                self._lifetimes.end_task()
            self._lifetimes.ask_to_stop()


def _as_fetched(value: Any) -> Any:
    """Values from the hub are views of a message that later steps still use, and TensorFlow returns bare scalars."""
    return np.array(value)[()] if isinstance(value, np.ndarray) else value
