"""Starts jobs from a process that has imported TensorFlow once. This process never imports it."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch import environment, orders
from tfmigrate_sync.launch.channel import Channel
from tfmigrate_sync.launch.messages import JobOrder, Started, TaskOrder
from tfmigrate_sync.launch.outcome import Outcome
from tfmigrate_sync.launch.ports import Port
from tfmigrate_sync.launch.stalls import Patience, Stall
from tfmigrate_sync.launch.supervisor import Listeners, Supervisor
from tfmigrate_sync.launch.watched import Watched

if TYPE_CHECKING:  # these take a while to import, and the fork server should be under way by then
    from tfmigrate_sync.launch.plan import Plan
    from tfmigrate_sync.launch.probe import Probe
    from tfmigrate_sync.launch.scratch import Scratch


class Launcher:
    """Entering it starts the import in the background. Leaving it ends every process that it started."""

    def __init__(self, verbose: bool = False) -> None:
        self._verbose = verbose
        self._lock = threading.Lock()
        self._ready = False

    def __enter__(self) -> Self:
        ours, theirs = socket.socketpair()
        self._requests = Channel(ours)
        server = [sys.executable, "-Pu", "-m", f"{__package__}.child.server", str(theirs.fileno())]
        with theirs:
            self._server = subprocess.Popen(
                [*server, "--verbose"] if self._verbose else server,
                env=environment.for_server(os.environ, self._verbose),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,  # the lifeline: when it closes, for whatever reason, everything ends
                stdout=subprocess.DEVNULL,
                stderr=None if self._verbose else subprocess.DEVNULL,
                start_new_session=True,  # a signal to our process group must not stop it from cleaning up
            )
        return self

    def __exit__(self, *_: object) -> None:
        if not self._ready:
            self._server.kill()
        self._requests.close()
        self._server.communicate()

    def run(
        self,
        plan: "Plan",
        *,
        probe: "Probe | None" = None,
        scratch: "Scratch | None" = None,
        on_line: Callable[[str, str], None] | None = None,
        on_unfinished: Callable[[str, str], None] | None = None,
        on_stall: Callable[[Stall], None] | None = None,
        stdin: bool = False,
        cwd: Path | None = None,
        patience: float | Patience | None = None,
    ) -> Outcome:
        """Runs a job to its end, or raises Refusal if a task meets bad input. Several threads may call it at once.

        `on_line` gets a task's name and each whole line. `on_unfinished` gets a prompt or a progress bar, each time
        it changes, before `on_line` gets it. After `patience` seconds without output or computation the job fails.
        """
        orders.check(plan)
        with ExitStack() as held:
            try:
                ports = {job: [held.enter_context(closing(Port())) for _ in range(n)] for job, n in plan.counts.items()}
                guards = [guard.fileno() for group in ports.values() for port in group for guard in port.guards]
                cluster = {job: [port.address for port in group] for job, group in ports.items()}
                tasks = orders.for_tasks(plan, cluster, interactive=stdin, verbose=self._verbose)
                order = JobOrder(tasks, len(guards), plan.kind == "legacy", (cwd or Path()).absolute(), probe, scratch)
            except OSError as error:  # out of ports or descriptors
                raise Refusal(f"cannot start the tasks: {error}") from None
            keeper, watched = held.enter_context(self.start(order, guards, stdin))
            listeners = Listeners(on_line, on_unfinished, on_stall)
            shared = Patience(patience) if isinstance(patience, int | float) else patience
            return Supervisor(order, keeper, watched, listeners, shared).supervise()

    @contextmanager
    def start(self, order: JobOrder, guards: Sequence[int], stdin: bool) -> Iterator[tuple[Channel, list[Watched]]]:
        """Starts the tasks, for a Supervisor to watch. Leaving ends every process of the job."""
        with ExitStack() as held:
            try:
                source = 0 if stdin and sys.__stdin__ else held.enter_context(open(os.devnull)).fileno()
                keeper = self._new_keeper()
                held.callback(_dismiss, keeper)
                watched = _start(keeper, order, [source, *guards], held)
            except OSError as error:  # out of descriptors
                raise Refusal(f"cannot start the tasks: {error}") from None
            yield keeper, watched

    def _new_keeper(self) -> Channel:
        with self._lock:
            if not self._ready:
                self._await_import()
            ours, theirs = socket.socketpair()
            with theirs, suppress(ConnectionError):  # the keeper's silence will tell
                self._requests.send_descriptors([theirs.fileno()])
        return Channel(ours)

    def _await_import(self) -> None:
        try:
            problem = self._requests.receive()
        except EOFError:
            problem = f"the import ended with status {self._server.wait()}; --verbose shows its messages"
        if problem:
            raise Refusal(f"cannot import TensorFlow: {problem}")
        self._ready = True


def _start(keeper: Channel, order: JobOrder, shared: list[int], held: ExitStack) -> list[Watched]:
    with suppress(ConnectionError):  # the keeper's answer says why
        keeper.send(sys.path)  # where the probe's class is to be found
        keeper.send(order)
        keeper.send_descriptors(shared)
        watched = [_connect(task, keeper, held) for task in order.tasks]
    try:
        started: Started | str = keeper.receive()
    except EOFError:
        started = "the process that holds TensorFlow was killed"
    if isinstance(started, str):
        raise Refusal(f"cannot start the tasks: {started}")
    for task, pid in zip(watched, started.pids, strict=True):
        task.pid = pid
    return watched


def _connect(order: TaskOrder, keeper: Channel, held: ExitStack) -> Watched:
    """Makes a task's pipes and its channel, and hands their far ends to the keeper."""
    (output, far_output), (stacks, far_stacks) = os.pipe(), os.pipe()
    ours, theirs = socket.socketpair()
    held.enter_context(ours).setblocking(False)
    for pipe in output, stacks:
        held.callback(os.close, pipe)
        os.set_blocking(pipe, False)
    far_ends = far_output, far_stacks, theirs.detach()
    try:
        keeper.send_descriptors(far_ends)
    finally:
        for descriptor in far_ends:
            os.close(descriptor)
    return Watched(order, output, stacks, Channel(ours))


def _dismiss(keeper: Channel) -> None:
    """Returns when no process of the job is left, however the supervision ended."""
    with closing(keeper), suppress(OSError):
        keeper.connection.shutdown(socket.SHUT_WR)
        while keeper.connection.recv(4096):
            pass
