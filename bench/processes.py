"""Starts the contenders' processes, and ends them."""

import fcntl
import multiprocessing
import os
import runpy
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tfmigrate_sync.launch.linux import die_with_parent

TFMIGRATE = str(Path(sys.executable).with_name("tfmigrate"))
PROGRAMS = Path(__file__).with_name("programs")

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tensorflow"])


@dataclass(frozen=True)
class Command:
    words: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)


def leave_the_network() -> None:
    """Starts this program again with nothing but loopback, because the peers' servers listen on every interface."""
    if [name for _, name in socket.if_nameindex() if name != "lo"] and "BENCH_ISOLATED" not in os.environ:
        os.environ["BENCH_ISOLATED"] = "1"
        os.execvp("unshare", ["unshare", "--net", *["--map-root-user"] * bool(os.getuid()), *sys.orig_argv])
    if not psutil.net_if_stats()["lo"].isup:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


@contextmanager
def running(commands: Sequence[Command], log: Path, share_import: bool) -> Iterator[list[psutil.Process]]:
    """All output goes to `log`. With `share_import`, scripts for this Python are spared the import of TensorFlow."""
    log.write_text("")
    started = []
    try:
        for command in commands:
            started.append((_fork if share_import and command.words[0] == sys.executable else _start)(command, log))
        yield started
    finally:
        doomed = with_descendants(started)
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(started, timeout=10)


def with_descendants(processes: Sequence[psutil.Process]) -> list[psutil.Process]:
    found = list(processes)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += process.children(recursive=True)
    return found


def complete(words: Sequence[str | Path], folder: Path) -> None:
    finished = subprocess.run(words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if finished.returncode:
        raise RuntimeError(f"{words} ended with status {finished.returncode}:\n{finished.stdout}")


def _start(command: Command, log: Path) -> psutil.Process:
    with log.open("a") as output:
        return psutil.Popen(
            command.words,
            env={**os.environ, **command.environment},
            cwd=log.parent,
            stdout=output,
            stderr=output,
            preexec_fn=die_with_parent,
        )


def _fork(command: Command, log: Path) -> psutil.Process:
    fork = _forks.Process(target=_run_script, args=[command, log])
    fork.start()
    return psutil.Process(fork.pid)


def _end_with_benchmark() -> None:
    """A worker of a strategy takes no notice of SIGTERM, and would train for ever."""
    if benchmark := multiprocessing.parent_process():
        benchmark.join()
        os._exit(1)


def _run_script(command: Command, log: Path) -> None:
    threading.Thread(target=_end_with_benchmark, daemon=True).start()
    with log.open("a") as output:
        for stream in 1, 2:
            os.dup2(output.fileno(), stream)
    os.environ.update(command.environment)
    sys.argv = [str(word) for word in command.words[1:]]
    sys.path[0] = os.path.dirname(sys.argv[0])
    runpy.run_path(sys.argv[0], run_name="__main__")
