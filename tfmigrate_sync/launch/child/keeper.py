"""The parent of one job's tasks. It reports their exits, and kills all that is left when the launcher lets go."""

import os
import selectors
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from tfmigrate_sync.launch import linux, ports
from tfmigrate_sync.launch.channel import Channel
from tfmigrate_sync.launch.child import streams, task
from tfmigrate_sync.launch.child.forking import fork
from tfmigrate_sync.launch.messages import Exited, JobOrder, Started

LIFELINE = 0  # a pipe from the launcher, to which nothing is written


def keep(launcher: Channel) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    linux.adopt_orphans()
    pids: list[int] = []
    try:
        order = _receive_order(launcher)
        shared_input = streams.SharedInput(launcher.receive_descriptor())
        guards = [socket.socket(fileno=launcher.receive_descriptor()) for _ in range(order.guards)]
        for task_order in order.tasks:
            ends = task.Ends(*(launcher.receive_descriptor() for _ in task.Ends._fields))
            pids.append(fork(partial(task.main, order, task_order, ends, shared_input), closing=[launcher.fileno()]))
            for descriptor in ends:
                os.close(descriptor)
        launcher.send(Started(tuple(pids)))
        with alarm_on_exits() as alarm:
            _watch(launcher, alarm, guards, pids)
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        launcher.send(f"{type(error).__name__}: {error}")
    finally:
        _kill_descendants(pids)
        launcher.close()


def _receive_order(launcher: Channel) -> JobOrder:
    own_path = sys.path[:]
    sys.path += launcher.receive()
    order = launcher.receive()
    sys.path[:] = own_path
    return order


@contextmanager
def alarm_on_exits() -> Iterator[socket.socket]:
    """A socket that becomes readable when a child ends.

    A write to it must never fail: CPython reports that by taking a lock inside its signal handler, and deadlocks.
    """
    alarm, bell = socket.socketpair()
    with alarm, bell:
        bell.setblocking(False)
        signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        try:
            yield alarm
        finally:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.set_wakeup_fd(-1)


def _watch(launcher: Channel, alarm: socket.socket, guards: list[socket.socket], pids: list[int]) -> None:
    selector = selectors.PollSelector()
    for source in launcher.fileno(), LIFELINE, alarm.fileno():
        selector.register(source, selectors.EVENT_READ)
    for guard in guards:
        selector.register(guard, selectors.EVENT_READ, guard)
    while True:
        for pid, code in _reap():
            if pid in pids:
                launcher.send(Exited(pids.index(pid), code))
        for key, _ in selector.select():
            if key.data:
                ports.turn_away(key.data)
            elif key.fd == alarm.fileno():
                alarm.recv(4096)
            else:
                return


def _reap() -> Iterator[tuple[int, int]]:
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            yield child[0], os.waitstatus_to_exitcode(child[1])


def _kill_descendants(tasks: list[int]) -> None:
    descendants = psutil.Process().children(recursive=True)
    for number in signal.SIGSTOP, signal.SIGKILL:  # stopped first, so that none complains of another's death
        for pid in tasks:
            with suppress(OSError):
                os.killpg(pid, number)
    while descendants := [process for process in descendants if _kill(process)]:
        with suppress(ChildProcessError):
            os.wait()
        list(_reap())
        descendants = psutil.Process().children(recursive=True)


def _kill(process: psutil.Process) -> bool:
    try:
        process.kill()
    except psutil.AccessDenied:
        return False
    except psutil.NoSuchProcess:
        pass
    return True
