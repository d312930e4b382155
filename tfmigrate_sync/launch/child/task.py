"""The life of one task: set the process up, run the script, report, and serve until the job ends."""

import faulthandler
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple, NoReturn

from tfmigrate_sync.launch import linux, ports
from tfmigrate_sync.launch.channel import Channel
from tfmigrate_sync.launch.child import failures, shutdown, streams
from tfmigrate_sync.launch.child.forking import exit_now
from tfmigrate_sync.launch.child.reporter import Reporter
from tfmigrate_sync.launch.messages import STACK_SIGNAL, Ended, JobOrder, TaskOrder

_HALT_SIGNAL = signal.SIGIO  # stops the main thread when another thread ends the task


class Ends(NamedTuple):
    """The task's ends of its connections to the launcher."""

    output: int
    stacks: int
    channel: int


def main(job: JobOrder, order: TaskOrder, ends: Ends, shared_input: streams.SharedInput) -> None:
    os.setsid()
    streams.redirect_output(ends.output)
    shared_input.install(owner=order.reads_input)
    faulthandler.enable(ends.stacks)
    faulthandler.register(STACK_SIGNAL, ends.stacks)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    _Life(job, order, Reporter(Channel(socket.socket(fileno=ends.channel)))).run()


class _Life:
    def __init__(self, job: JobOrder, order: TaskOrder, reporter: Reporter) -> None:
        self._job, self._order, self._reporter = job, order, reporter
        self._pid = os.getpid()
        self._leave: Callable[[], None] = lambda: None

    def run(self) -> NoReturn:
        signal.signal(_HALT_SIGNAL, lambda *_: _linger())
        ended = self._attempt(self._run_script)
        if not ended.failure:
            ended = self._attempt(self._wind_down)
        for number in _HALT_SIGNAL, signal.SIGINT:
            signal.signal(number, signal.SIG_IGN)
        if ended.failure:
            self._reporter.end(ended)  # first, because an exit handler may wait for tasks that will never answer
            shutdown.run_exit_handlers()
        self._finish(ended, shutdown.close_files)

    def _attempt(self, action: Callable[[], None]) -> Ended:
        try:
            action()
        except BaseException as error:
            if os.getpid() != self._pid:
                _end_forked_copy(error)
            if not isinstance(error, SystemExit):  # exit handlers tell a crash by these
                sys.last_type, sys.last_value, sys.last_traceback = sys.exc_info()
            return failures.explain(error, self._order)
        if os.getpid() != self._pid:
            _end_forked_copy(SystemExit())
        return Ended()

    def _run_script(self) -> None:
        from tfmigrate_sync.source.loader import run_script

        job, order = self._job, self._order
        try:
            self._become_a_fresh_process()
            if job.scratch:
                job.scratch.enter()
        finally:  # entering needs the process to have one thread, and may make it forget its parent
            linux.die_with_parent()
            self._reporter.listen()
        self._install_runtime()
        if job.probe:
            job.probe.start(order.task, self._end_task)
            self._reporter.result = job.probe.result
        os._exit = self._exit
        run_script(order.program, job.probe.transform if job.probe else None)

    def _become_a_fresh_process(self) -> None:
        os.chdir(self._job.folder)
        os.environ.clear()
        os.environ.update(self._order.environment)
        _pin_devices()
        sys.argv = [str(self._order.program.script), *self._order.arguments]
        tempfile.tempdir = None
        import_module("numpy.random").seed()  # Python reseeds its own generator in a fork

    def _install_runtime(self) -> None:
        from tfmigrate_compat import api, data, servers, strategies

        task, sources = self._order.task, [module.text for module in self._order.program.modules]
        planned = (ports.split(each.task.address)[1] for each in self._job.tasks)
        servers.before_listening(ports.UnplannedPorts(planned).guard)
        servers.after_connecting(self._reporter.connected)
        data.install(task)
        if self._job.legacy:
            from tfmigrate_compat import sync

            api.install(sources)
            sync.install(task, self._done)
            self._leave = sync.leave
        elif not (self._job.probe and self._job.probe.stock):
            strategies.install(task, sources)

    def _wind_down(self) -> None:
        shutdown.join_threads()
        shutdown.run_exit_handlers()
        self._leave()

    def _done(self) -> None:
        """The script will never return. It may have other threads at work, so it settles only when the job ends."""
        if os.getpid() == self._pid:
            self._reporter.end(Ended(returned=False))

    def _end_task(self) -> NoReturn:
        main_thread = threading.main_thread()
        if threading.current_thread() is not main_thread and main_thread.ident:
            signal.pthread_kill(main_thread.ident, _HALT_SIGNAL)
        self._finish(self._attempt(self._leave), shutdown.flush_files)

    def _exit(self, status: int) -> NoReturn:
        """Stands in for os._exit, which would take the server away from tasks that still need it."""
        if status == 0 and os.getpid() == self._pid:
            self._end_task()
        exit_now(status)

    def _finish(self, ended: Ended, write_files: Callable[[], None]) -> NoReturn:
        settled = self._attempt(lambda: self._reporter.settle(write_files))
        streams.flush()
        streams.redirect_output(os.open(os.devnull, os.O_WRONLY))  # daemon threads would be dead by now
        self._reporter.end(ended if ended.failure else settled)
        _linger()


def _pin_devices() -> None:
    """A script may hide the GPUs, but not choose others. It reads back what it set; CUDA and subprocesses do not."""
    name, putenv, unsetenv = b"CUDA_VISIBLE_DEVICES", os.putenv, os.unsetenv
    planned = os.environb[name]

    def put(key: Any, value: Any) -> None:
        chooses = os.fsencode(key) == name and os.fsencode(value).strip() not in (b"", b"-1")
        putenv(key, planned if chooses else value)

    def unset(key: Any) -> None:
        putenv(key, planned) if os.fsencode(key) == name else unsetenv(key)

    os.putenv, os.unsetenv = put, unset  # os.environ goes through these


def _end_forked_copy(error: BaseException) -> NoReturn:
    """The script called os.fork, and the child has reached its end."""
    status = (error.code or 0) if isinstance(error, SystemExit) else failures.users_traceback(error)
    if not isinstance(status, int):
        print(status, file=sys.stderr)
    shutdown.flush_files()
    exit_now(status if isinstance(status, int) else 1)


def _linger() -> NoReturn:
    while True:
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
