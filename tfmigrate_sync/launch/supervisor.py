"""The one loop that watches a job: output, endings, failures and stalls."""

import os
import selectors
import signal
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.channel import Channel
from tfmigrate_sync.launch.messages import STACK_SIGNAL, Connected, Ended, Exited, JobOrder, Result, Settled, Stop
from tfmigrate_sync.launch.outcome import Failure, Outcome
from tfmigrate_sync.launch.stalls import Activity, Patience, Stall, cpu_times
from tfmigrate_sync.launch.watched import Watched

# All in seconds.
TICK = 0.25  # an unfinished line is shown after one or two of these
SAMPLE = 2.0  # between looks at the tasks' CPU time
NOTICE = 10.0  # of silence and idleness before the user hears of it
LAST_WORDS = 2.0  # for a ps that ends by itself, after the workers
TRUE_CAUSE = 0.5  # for the failure behind an error that only says that a peer has gone
SETTLE_FAILED = 0.7  # to write files after a failure
SETTLE = 30.0  # the same after a good end, or with a probe's results to hand in
INTERRUPTED = 3.0  # for the script's own handling of Ctrl-C


@dataclass
class Listeners:
    on_line: Callable[[str, str], None] | None = None
    on_unfinished: Callable[[str, str], None] | None = None
    on_stall: Callable[[Stall], None] | None = None


class Supervisor:
    def __init__(
        self, job: JobOrder, keeper: Channel, tasks: Sequence[Watched], listeners: Listeners, patience: Patience | None
    ) -> None:
        self._keeper, self._tasks, self._listeners = keeper, tasks, listeners
        self._needed = [task for task in tasks if task.order.needed]
        self._job, self._patience = job, patience
        self._failures: list[Ended] = []
        self._stopping = self._keeper_gone = False
        self._activity = Activity(time.monotonic())
        self._next_tick = 0.0
        self._selector = selectors.PollSelector()
        self._selector.register(keeper, selectors.EVENT_READ, self._hear_keeper)
        for task in tasks:
            self._selector.register(task.output, selectors.EVENT_READ, partial(self._read_output, task))
            self._selector.register(task.stacks, selectors.EVENT_READ, partial(self._read_stacks, task))
            self._selector.register(task.channel, selectors.EVENT_READ, partial(self._hear_task, task))

    def supervise(self) -> Outcome:
        try:
            self._await_workers()
            self._await_parameter_servers()
            self._await_true_cause()
            if self._failures:  # a killed task drops its connections well before its status can be read
                self._wait(lambda: not any(task.is_dying() for task in self._tasks), SETTLE)
        except KeyboardInterrupt:
            self._interrupt()
            raise
        self._stop(SETTLE_FAILED if self._failures and not self._job.probe else SETTLE)
        cause = self._cause()
        if cause and cause.failure and cause.blame == "input":
            raise Refusal(cause.failure.summary, cause.failure.location)
        results = {(t.order.task.job, t.order.task.index): t.result.value for t in self._tasks if t.result}
        return Outcome(cause.failure if cause else None, results)

    def _await_workers(self) -> None:
        examined = None  # the start of the latest silence that was looked into
        reported = set()  # a loop that sleeps comes back to the same lines
        while not self._wait(lambda: bool(self._failures) or self._workers_ended(), SAMPLE):
            idle = _idle_for(self._activity, self._tasks)
            if self._patience and self._patience.is_spent(self._activity, time.monotonic()):
                self._give_up(self._locate(idle))
            elif self._listeners.on_stall and idle >= NOTICE and examined != self._activity.last_seen:
                examined, stall = self._activity.last_seen, self._locate(idle)
                if stall.places and str(stall) not in reported:
                    reported.add(str(stall))
                    self._listeners.on_stall(stall)

    def _workers_ended(self) -> bool:
        return _ended(self._needed)

    def _workers_only_serve(self) -> bool:
        return all(task.ended and not task.ended.returned for task in self._needed)

    def _await_parameter_servers(self) -> None:
        """Where every worker only serves, a ps may be the one that trains, and has as long as the job computes."""
        may_train = self._workers_only_serve() and not any(task.order.task.max_steps for task in self._tasks)
        servers = [task for task in self._tasks if not task.order.needed and self._job.legacy]
        activity = Activity(time.monotonic())
        while not self._wait(lambda: bool(self._failures) or _ended(servers), LAST_WORDS):
            if not may_train or _idle_for(activity, self._tasks) >= NOTICE:
                return

    def _await_true_cause(self) -> None:
        self._wait(self._knows_cause, TRUE_CAUSE)

    def _knows_cause(self) -> bool:
        return (cause := self._cause()) is None or cause.blame != "peer"

    def _interrupt(self) -> None:
        self._stopping = True
        for task in self._needed:
            if not task.ended:
                task.signal(signal.SIGINT)
        self._wait(lambda: _ended(self._needed), INTERRUPTED)
        self._stop(SETTLE_FAILED)

    def _stop(self, seconds: float) -> None:
        self._stopping = True
        for task in self._tasks:
            with suppress(OSError):
                task.channel.send(Stop())
        activity, deadline = Activity(time.monotonic()), time.monotonic() + seconds
        while not self._wait(lambda: not self._unsettled(), min(seconds, SAMPLE)) and time.monotonic() < deadline:
            # A task that waits for the failed one in native code may never get to answer.
            if self._failures and _idle_for(activity, self._unsettled()):
                break
        with suppress(OSError):
            self._keeper.connection.shutdown(socket.SHUT_WR)  # upon which it kills them all
        self._wait(lambda: self._keeper_gone, SETTLE)
        for task in self._tasks:
            self._mute(task)

    def _unsettled(self) -> list[Watched]:
        return [task for task in self._tasks if not (task.settled or task.gone)]

    def _cause(self) -> Ended | None:
        return min(self._failures, key=lambda ended: ended.blame == "peer", default=None)

    def _wait(self, condition: Callable[[], bool], seconds: float) -> bool:
        """Handles events until the condition holds, or for that long."""
        deadline = time.monotonic() + seconds
        while not condition():
            now = time.monotonic()
            if now >= deadline:
                return False
            if now >= self._next_tick:
                self._next_tick = now + TICK
                self._tick()
            for key, _ in self._selector.select(min(deadline, self._next_tick) - now):
                try:
                    key.data()
                except EOFError:
                    self._selector.unregister(key.fileobj)
        return True

    def _hear_keeper(self) -> None:
        try:
            exited: Exited | None = self._keeper.advance()
        except EOFError:
            self._keeper_gone = True
            for task in self._tasks:
                self._on_exit(task, -signal.SIGKILL)
            raise
        if exited:
            self._on_exit(self._tasks[exited.position], exited.code)

    def _hear_task(self, task: Watched) -> None:
        with suppress(BlockingIOError):
            while True:
                match task.channel.advance():
                    case Ended() as ended:
                        self._on_end(task, ended)
                    case Result() as result:
                        task.result = result
                    case Connected():
                        task.connections += 1
                    case Settled():
                        task.settled = True

    def _on_exit(self, task: Watched, code: int) -> None:
        task.gone = True
        with suppress(EOFError):
            self._hear_task(task)
        with suppress(EOFError):
            self._read_stacks(task)
        if code == 0:
            self._on_end(task, Ended())
        else:
            summary = f"exited with status {code}" if code > 0 else f"killed by {_signal_name(-code)}"
            crashed = task.own_frames() if b"Fatal Python error" in task.dump else []
            location = crashed[0].location if crashed else None
            self._on_end(task, Ended(Failure(task.name, summary, location=location)))

    def _on_end(self, task: Watched, ended: Ended) -> None:
        # A task that has finished still serves the others, so its death counts until they have finished too.
        all_is_well = self._workers_ended() and not self._failures
        counts = not self._stopping and not (task.ended and (task.ended.failure or all_is_well))
        task.ended = task.ended or ended
        if ended.failure and counts:
            self._on_failure(ended, task)

    def _on_failure(self, ended: Ended, task: Watched | None) -> None:
        self._failures.append(ended)
        if ended is self._cause() and ended.blame != "peer":
            for other in self._tasks:
                if other is not task:
                    self._mute(other)

    def _give_up(self, stall: Stall) -> None:
        if not stall.places:
            return
        waiting = [task.name for task in self._needed if task.name in stall.places]
        name = (waiting or list(stall.places))[0]
        location = stall.places[name][0].location if stall.places[name] else None
        summary = f"stalled: no task printed or computed anything for {stall.seconds:.0f} s"
        self._failures.append(Ended(Failure(name, summary, str(stall), location)))

    def _locate(self, idle: float) -> Stall:
        for task in self._tasks:
            task.dump = b""
            task.signal(STACK_SIGNAL)
        self._wait(lambda: all(task.dump or task.gone for task in self._tasks), SAMPLE)
        self._wait(lambda: False, TICK)  # a dump is written in pieces, and has no end mark
        places = {task.name: task.own_frames() for task in self._tasks if not task.ended}
        return Stall(idle, places, [task.name for task in self._needed if task.ended])

    def _read_stacks(self, task: Watched) -> None:
        task.dump += _read(task.stacks)

    def _read_output(self, task: Watched) -> None:
        self._pass_on(task, task.lines.feed(_read(task.output)))
        self._activity.last_seen = time.monotonic()  # after the listener, which a pager may have held up

    def _pass_on(self, task: Watched, lines: list[str]) -> None:
        if lines:
            task.seen_unfinished, task.shown = False, ""
        if self._listeners.on_line and not task.muted:
            for line in lines:
                self._listeners.on_line(task.name, line)

    def _mute(self, task: Watched) -> None:
        """Passes on what the task has printed until now, and nothing after it."""
        with suppress(EOFError):
            self._read_output(task)
        self._pass_on(task, task.lines.finish())
        task.muted = True

    def _tick(self) -> None:
        """Shows the lines that have stayed unfinished since the last one."""
        for task in self._tasks:
            text = task.lines.unfinished
            if self._listeners.on_unfinished and task.seen_unfinished and text != task.shown and not task.muted:
                self._listeners.on_unfinished(task.name, text)
                task.shown = text
            task.seen_unfinished = bool(text)


def _idle_for(activity: Activity, tasks: Sequence[Watched]) -> float:
    now = time.monotonic()
    activity.sample(now, cpu_times(task.pid for task in tasks if not task.gone))
    return now - activity.last_seen


def _ended(tasks: Sequence[Watched]) -> bool:
    return all(task.ended for task in tasks)


def _read(pipe: int) -> bytes:
    """All that the pipe holds now."""
    try:
        data = os.read(pipe, 1 << 20)
    except BlockingIOError:
        return b""
    if not data:
        raise EOFError
    return data


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
