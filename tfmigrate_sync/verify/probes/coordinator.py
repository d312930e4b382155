"""Observes the chief of a ParameterServerStrategy, which runs every worker's loop.

Calls are made one at a time, and a scheduled one is finished before `schedule` returns. So the variables stand still
while they are read, and the random ops of a step can be told its worker, in whichever process they run.
"""

import threading
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
from tensorflow.python.distribute.coordinator import cluster_coordinator
from tensorflow.python.util import nest

from tfmigrate_sync.errors import Location
from tfmigrate_sync.launch.child import failures
from tfmigrate_sync.launch.outcome import Failure
from tfmigrate_sync.verify.messages import AskingOrder, Cut, Failed, Next, Order, Value
from tfmigrate_sync.verify.probes.crew import Activity, Crew
from tfmigrate_sync.verify.probes.functions import FunctionObserver
from tfmigrate_sync.verify.probes.gate import Gate
from tfmigrate_sync.verify.probes.handovers import Handovers
from tfmigrate_sync.verify.probes.observer import Worker


class CoordinatorObserver(FunctionObserver):
    def install(self) -> None:
        self._workers = [Worker(number) for number in range(self.terms.workers)]
        self._crew = Crew(self.terms.workers, self.source.is_users, lambda: self._seeds.start_worker())
        self._gate = Gate(self._next_order, self._activity)
        self._alone = threading.RLock()
        self._stepping: set[int] = set()  # the workers that make a call, or wait for another's to end
        self._late: set[Worker] = set()  # their gradients are to be dropped
        self._overtaken: set[Worker] = set()  # the weights changed while they were about something else
        self._order: tuple[int, Order | None] = (0, None)  # with its update
        self._taking_turns: tuple[int, ...] = ()  # the workers at the start, if timing would decide their order
        self._stands_for: Worker | None = None  # the worker whose step a lone thread is making
        super().install()
        self._crew.install()
        self._watch_scheduling()
        self._watch_crashes()

    @property
    def worker(self) -> Worker:
        return self._stands_for or self._workers[self._crew.role.number]

    def record(
        self, training: bool, inputs: Iterable[Value], results: Iterable[Value], at: Location | None = None
    ) -> None:
        worker, inputs = self.worker, tuple(inputs)
        if not training:
            self._note_passed_on(inputs)
        super().record(training, inputs, () if worker in self._late or worker in self._overtaken else results, at)

    def note_printed(self, line: str) -> None:
        if self._crew.role.is_watched and self.worker not in self._late | self._overtaken:
            super().note_printed(line)

    def _watch_crashes(self) -> None:
        """Python only prints the error that ends a thread, and the other workers would wait for it."""
        report = threading.excepthook

        def report_and_tell(crash: threading.ExceptHookArgs) -> None:
            report(crash)
            if self._crew.role.is_watched and isinstance(error := crash.exc_value, Exception):
                own = [each for each in traceback.walk_tb(error.__traceback__) if self.source.is_users(each[0])]
                place = next((Location(Path(frame.f_code.co_filename), line) for frame, line in reversed(own)), None)
                name = f"the thread of worker {self.worker.number}"
                self.tell(Failed(Failure(name, failures.summary_of(error), failures.users_traceback(error), place)))

        threading.excepthook = report_and_tell

    def _watch_scheduling(self) -> None:
        closures, queues = cluster_coordinator.Closure, cluster_coordinator._CoordinatedClosureQueue
        put, execute = queues.put, closures.execute_on
        handovers = Handovers()

        @wraps(put)
        def put_and_wait(queue: Any, closure: Any, tag: Any = None) -> None:
            if tag is not None or not self._is_watched():  # a tag marks the making of a worker's own resource
                return put(queue, closure, tag)

            def call() -> Any:
                closure.worker_number = self.worker.number
                with handovers.noted(closure._concrete_function) as handed:
                    put(queue, closure)
                    with suppress(Exception):  # the script meets it when it fetches
                        returned = closure._output_remote_value_ref().get()
                        named.extend((f"input {number}", value) for number, value in enumerate(handed.inputs, 1))
                        return returned, [_as_array(value) for value in handed.results]

            given = nest.flatten([closure._args, closure._kwargs])
            named = [(f"argument {number}", _as_array(value)) for number, value in enumerate(given, 1)]
            self._observe(call, named, self._is_training(closure._concrete_function))

        @wraps(execute)
        def execute_on_own_worker(closure: Any, worker: Any) -> None:
            # A per-worker iterator gives the data of the process that runs the step.
            workers, number = worker._cluster.workers, getattr(closure, "worker_number", worker.worker_index)
            execute(closure, workers[number % len(workers)])

        queues.put, closures.execute_on = put_and_wait, execute_on_own_worker

    def _is_watched(self) -> bool:
        return self._crew.role.is_watched and super()._is_watched()

    def is_feeder(self, is_training: bool) -> bool:
        return False  # the crew knows which threads are workers

    @contextmanager
    def _turn(self, takes_gradients: bool) -> Iterator[None]:
        number, worker = self.worker.number, self.worker
        if takes_gradients and not self._crew.is_one_thread:
            self._crew.claim()
            self._await_turn(worker)
        self._stepping.add(number)
        try:
            with self._alone:
                yield
        finally:
            self._stepping.discard(number)
            self._stands_for = None
        if takes_gradients:
            self._gate.note_step()
            if worker in self._late:
                self._gate.wait(number)
                self._late.remove(worker)

    def _await_turn(self, worker: Worker) -> None:
        with self._alone:
            if self._updates < 0 and (first := self._ask_order(1)):
                self._taking_turns = first.present
        if self._taking_turns:
            self._gate.wait(worker.number, self._taking_turns)
            self._overtaken.discard(worker)
            update, order = self._order
            if order and update > self._updates and worker.number in order.late:
                self._late.add(worker)

    def _next_order(self) -> Order | None:
        with self._alone:
            self._settle()
            return self._ask_order(self._updates + 1)

    def _ask_order(self, update: int) -> Order | None:
        if update > self.terms.steps:
            return None
        if self._order[0] != update:
            self._order = update, self.tell(AskingOrder(update))
        return self._order[1]

    def _activity(self, worker: int) -> Activity:
        activity = self._crew.activity(worker)
        is_updating = activity == "working" and self._workers[worker] in self._givers
        awaits_call = activity == "waiting" and bool(self._stepping)  # as when another thread applies the update
        return "stepping" if is_updating or awaits_call or worker in self._stepping else activity

    def _begin_gradient(self) -> None:
        if self.worker in self._late:
            return
        self._settle()
        self._stop_if_window_is_closed()
        order = self._ask_order(self._updates + 1)
        if order and len(order.workers) > 1 and not self._givers:
            self._offer("gradient")  # the weights that all the gradients are to be taken at
        if order and self._crew.is_one_thread and not self._steps:
            self._stands_for = self._workers[order.workers[min(len(self._givers), len(order.workers) - 1)]]
        self._add_giver()

    def _offer_if_pending(self, then: Next) -> None:
        order = self._order[1]
        if then != "anything" or not order or len(self._givers) >= len(order.workers):
            super()._offer_if_pending(then)

    def _accept(self) -> None:
        if self._givers:
            order = self._order[1]
            self._givers = [each for each in self._givers if not order or each.number in order.workers]
            self._overtaken.update(self._workers[number] for number in self._gate.away)
        super()._accept()

    def _tell_cut(self, ends_task: bool) -> None:
        self.tell(Cut(None if ends_task or self._crew.is_one_thread else self.worker.number, ends_task))

    def _note_passed_on(self, inputs: tuple[Value, ...]) -> None:
        """What a step returns for the call that applies its update, such as the rate, is no result of the script's."""

        def marked(result: Value) -> Value:
            is_passed_on = any(np.array_equal(result.numbers, value.numbers) for value in inputs)
            return replace(result, binding=False) if is_passed_on else result

        for worker in self._givers if inputs else ():
            worker.calls[:] = [replace(call, results=tuple(map(marked, call.results))) for call in worker.calls]


def _as_array(argument: Any) -> Any:
    """A tf.function with a signature takes numbers as they come."""
    return np.asarray(argument) if isinstance(argument, int | float | np.generic) else argument
