"""Observes a worker of the original: every `Session.run`."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np
from tensorflow.python.client.session import BaseSession
from tensorflow.python.framework import dtypes, errors, ops, tensor_util
from tensorflow.python.keras.optimizer_v2 import learning_rate_schedule as schedules
from tensorflow.python.ops import array_ops, math_ops
from tensorflow.python.training.basic_session_run_hooks import FinalOpsHook
from tensorflow.python.training.optimizer import Optimizer
from tensorflow.python.training.supervisor import SVSummaryThread
from tensorflow.python.util import nest

import tfmigrate_compat
from tfmigrate_compat import sync
from tfmigrate_compat.sync.direct import run_directly
from tfmigrate_compat.sync.member import Member
from tfmigrate_compat.sync.steps import Stepper
from tfmigrate_compat.sync.update import updates_in
from tfmigrate_sync.verify import distributions
from tfmigrate_sync.verify.messages import Blocked, State, Training, Value, Variable
from tfmigrate_sync.verify.probes import graphs
from tfmigrate_sync.verify.probes.noise import SHARED_OPS, Noise
from tfmigrate_sync.verify.probes.observer import input_values, is_numeric, result_values
from tfmigrate_sync.verify.probes.original import OriginalObserver
from tfmigrate_sync.verify.probes.seeds import Seeds

# Between the user's call and Session.run. A call that a hook or a Supervisor makes passes through other files.
GO_BETWEENS = (
    "monitored_session.py",
    "ops.py",
    "tensor.py",
    "variables.py",
    "ref_variable.py",
    "resource_variable_ops.py",
)
NOT_TRAINING_YET = 1 << 40


class SessionObserver(OriginalObserver):
    def install(self) -> None:
        super().install()
        self._counts: dict[Any, Any] = {}  # by graph, the placeholder that tells random ops the number of updates
        self._optimizers: list[Any] = []
        self._boundaries: set[int] = set()
        self._set_up: set[Any] = set()  # the assignments that ran before training
        self._step_before: list[Any] | None = None
        self._session: Any = None  # of the latest training step
        self._run = BaseSession.run
        Seeds(self).install()
        self._noise = Noise(lambda: self.worker.number, self._noise_key, self.terms.in_order)
        self._noise.install()
        _after_init(Optimizer, self._optimizers.append)
        _after_init(schedules.PiecewiseConstantDecay, lambda schedule: self._note_boundaries(schedule.boundaries))
        _after_init(schedules.ExponentialDecay, lambda s: self._note_boundaries([s.decay_steps] if s.staircase else []))

        @wraps(self._run)
        def run(
            session: Any, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
        ) -> Any:
            return self._observe(session, fetches, feed_dict or {}, options=options, run_metadata=run_metadata)

        def begin_step(stepper: Stepper, session: Any, *arguments: Any) -> None:
            # Only here has the runtime seen every worker through its set-up, and not yet let any of them train.
            self.begin_joint_step()
            self._step_before = self._global_steps(session)
            step(stepper, session, *arguments)

        def report_blocked(member: Member) -> Any:
            self.tell(Blocked())
            return report(member)

        step, report = Stepper.step, Member.report_blocked
        BaseSession.run = run
        # At a moment of its own, this thread would take a batch from the chief's queue or iterator.
        SVSummaryThread.run_loop = lambda thread: None
        Stepper.step = begin_step  # type: ignore[assignment,method-assign]
        Member.report_blocked = report_blocked  # type: ignore[assignment,method-assign]

    def _observe(self, session: Any, fetches: Any, feed: Any, **options: Any) -> Any:
        graph, training = session.graph, sync.is_training(session.graph, fetches)
        from_user = self._is_called_by_user() and not self.is_feeder(training)
        if not (from_user or training):
            results = self._run(session, fetches, feed or None, **options)
            self._note_edit(session, fetches)
            return results
        if training or (self.terms.workers > 1 and not updates_in(graph) and graphs.needs_gradients(graph, fetches)):
            self.training = self.training or self._describe(graph, fetches)
            self._session, self._step_before = session, None
            self.enter_step()
        assigned = [] if self.training else graphs.assignments(graphs.needed_for(graph, fetches))
        self._set_up.update(assigned)
        count = {self._counts[graph]: self.worker.updates} if graph in self._counts and not assigned else {}
        try:
            results = self._run(session, fetches, {**feed, **count}, **options)
        except errors.OpError:
            if training:
                self.withdraw()
            raise
        is_compared = from_user and not (training and self.is_late)
        self.record(training, _inputs(graph, feed), _results(graph, fetches, results) if is_compared else ())
        if training and self._is_updated(session):
            self.finish_step()
        if not training:
            self._note_edit(session, fetches)
        return results

    def _note_edit(self, session: Any, fetches: Any) -> None:
        if self.has_begun and graphs.writes_weights(session.graph, fetches):
            self.tell_edit(lambda: self._state_in(session), is_copy=session is not self._session)

    def _is_called_by_user(self) -> bool:
        frame = sys._getframe(3)
        while frame.f_back and not self.source.is_users(frame):
            filename = frame.f_code.co_filename
            is_between = os.path.basename(filename) in GO_BETWEENS or frame.f_code is FinalOpsHook.end.__code__
            if not is_between and not filename.startswith(tfmigrate_compat.__path__[0]):
                return False
            frame = frame.f_back
        return self.source.is_users(frame)

    def _describe(self, graph: Any, fetches: Any) -> Training:
        needed = graphs.needed_for(graph, fetches)
        updates = [update for marker, update in updates_in(graph).items() if marker in needed]
        return Training(
            aggregated=updates[0].quorum if updates else None,
            doubts=graphs.doubts(graph),
            boundaries=tuple(sorted(self._boundaries)),
            has_noise=any(each.type in SHARED_OPS for each in needed),
            has_kinks=any(each.type in graphs.KINKS for each in needed),
            has_pipeline=any(each.type.startswith(("IteratorGetNext", "QueueDequeue")) for each in needed),
            tables=graphs.tables(needed),
        )

    def _is_updated(self, session: Any) -> bool:
        """With more gradients than workers, only a worker's last call for an update waits for it."""
        return self.is_late or not self._step_before or self._step_before != self._global_steps(session)

    def _global_steps(self, session: Any) -> list[Any]:
        return _read(session, [update._step for update in updates_in(session.graph).values()])

    def read_state(self) -> State:
        return self._state_in(self._session)

    def _state_in(self, session: Any) -> State:
        graph = session.graph
        trainable = {each.op.name: each for each in graph.get_collection(ops.GraphKeys.TRAINABLE_VARIABLES)}
        shared = {each.op.name: each for each in graph.get_collection(ops.GraphKeys.GLOBAL_VARIABLES)} | trainable
        numbered = {each.op._id: each for each in sorted(shared.values(), key=lambda each: each.op._id)}
        try:
            values = dict(zip(numbered, _read(session, numbered.values()), strict=True))
        except errors.FailedPreconditionError:  # a script need not initialize a variable that it never uses
            values = {}
            for number, variable in numbered.items():
                with suppress(errors.FailedPreconditionError):
                    [values[number]] = _read(session, [variable])
        values = {number: np.asarray(value) for number, value in values.items() if is_numeric(np.asarray(value))}
        random: set[str] = set()
        if not self.has_begun:
            initializers = graphs.assignments(graphs.needed_for(graph, [each.initializer for each in shared.values()]))
            random = graphs.random_variables(graph, {*initializers, *self._set_up})
        slots = {
            slot.op.name: kind
            for optimizer in self._optimizers
            for kind, by_weight in optimizer._slots.items()
            for slot in by_weight.values()
        }
        slots |= {each.op.name: "power" for optimizer in self._optimizers for each in optimizer._non_slot_dict.values()}
        names = {number: numbered[number].op.name for number in values}
        plain = {n: Variable(name, name in trainable, name in random, slots.get(name, "")) for n, name in names.items()}
        for number, value in ((n, values[n]) for n, each in plain.items() if each.random):
            is_drawn = value.size < distributions.FEWEST and _holds_own_draw(session, numbered[number], value)
            draws = self._noise.draws
            plain[number] = replace(
                plain[number], draws=draws.count(value.shape) * is_drawn, shares_seed=draws.repeats(value.shape)
            )
        return State({n: self.describe(each, numbered[n].device, shared) for n, each in plain.items()}, values)

    def write_state(self, values: dict[int, np.ndarray]) -> None:
        for variable in self._session.graph.get_collection(ops.GraphKeys.GLOBAL_VARIABLES):
            if variable.op._id in values:
                feed = variable.initializer.inputs[1], values[variable.op._id]
                run_directly(self._session, [feed], [], [variable.initializer])

    def _noise_key(self, earlier: Callable[[], int], is_stateful: bool) -> tuple[Any, Any]:
        with ops.init_scope(), ops.device(None), ops.name_scope(""), ops.colocate_with(None, ignore_existing=True):
            graph = ops.get_default_graph()
            if graph not in self._counts:
                unset = ops.convert_to_tensor(NOT_TRAINING_YET, dtypes.int64, name="verify_no_updates")
                self._counts[graph] = array_ops.placeholder_with_default(unset, [], "verify_updates")
        count = self._counts[graph]
        is_unset = math_ops.equal(count, NOT_TRAINING_YET)
        return self.worker.number, array_ops.where_v2(is_unset, np.int64(earlier()), count)

    def _note_boundaries(self, steps: Any) -> None:
        known = (tensor_util.constant_value(step) for step in steps)
        self._boundaries.update(int(step) for step in known if step is not None)


def _read(session: Any, variables: Iterable[Any]) -> list[Any]:
    """Past the runtime, which would take it for the script's own polling."""
    tensors = [session.graph.as_graph_element(variable) for variable in variables]
    session._extend_graph()
    return session._do_call(run_directly, session, [], tensors, []) if tensors else []


def _holds_own_draw(session: Any, variable: Any, value: np.ndarray) -> bool:
    """It does not if another worker ran its initializer last, or if it was assigned to since."""
    start = variable.initializer.inputs[1]
    return graphs.is_self_contained(start) and np.array_equal(_read(session, [start])[0], value)


def _after_init(kind: Any, notice: Callable[[Any], None]) -> None:
    initialize = kind.__init__

    @wraps(initialize)
    def initialize_and_notice(instance: Any, *arguments: Any, **keywords: Any) -> None:
        initialize(instance, *arguments, **keywords)
        notice(instance)

    kind.__init__ = initialize_and_notice


def _inputs(graph: Any, feed: Any) -> Iterator[Value]:
    for keys, given in feed.items():
        for key, value in zip(nest.flatten(keys), nest.flatten_up_to(keys, given), strict=True):
            with suppress(TypeError, ValueError):  # a sparse tensor, whose parts the conversion may pass in any form
                tensor = graph.as_graph_element(key)
                yield from input_values(tensor.op.name, np.asarray(value, tensor.dtype.as_numpy_dtype))


def _results(graph: Any, fetches: Any, results: Any) -> Iterator[Value]:
    if isinstance(fetches, dict) and "caller" in fetches:  # a monitored session has added what its hooks ask for
        fetches, results = fetches["caller"], results["caller"]
    try:
        asked, given = nest.flatten(fetches), nest.flatten(results)
    except TypeError:  # a dictionary whose keys have no order
        return
    if len(asked) == len(given):
        for fetch, result in zip(asked, given, strict=True):
            is_effect = sync.is_training(graph, fetch) or graphs.writes_weights(graph, fetch)
            binding = not (graphs.is_variable(fetch) or is_effect)
            yield from result_values(str(getattr(fetch, "name", fetch)).removesuffix(":0"), result, binding)
