"""The fork server: imports TensorFlow, starts no thread, and forks a keeper for each job."""

import fcntl
import gc
import os
import select
import signal
import socket
import sys
from contextlib import suppress

from tfmigrate_sync.launch.channel import Channel
from tfmigrate_sync.launch.child import keeper, noise, preloading, streams
from tfmigrate_sync.launch.child.forking import fork


def main(descriptor: int, verbose: bool) -> None:
    requests = Channel(socket.socket(fileno=descriptor))
    streams.buffer_like_a_terminal()
    try:
        _import_tensorflow()
    except Exception as error:
        requests.send(f"{type(error).__name__}: {error}")
        return
    if not verbose:
        noise.hide()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # keepers need no reaping
    with suppress(EOFError, ConnectionError):
        requests.send("")
        while True:
            _start_keeper(requests, Channel(socket.socket(fileno=requests.receive_descriptor())))
    with suppress(ChildProcessError):
        os.wait()  # with SIGCHLD ignored, this waits for all of them


def _start_keeper(requests: Channel, job: Channel) -> None:
    fork(lambda: keeper.keep(job), closing=[requests.fileno()])
    job.close()


def _import_tensorflow() -> None:
    """Ends this process if the launcher dies meanwhile. A thread could not do that: forking needs there to be none."""
    signal.signal(signal.SIGIO, lambda *_: os._exit(0))
    fcntl.fcntl(keeper.LIFELINE, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(keeper.LIFELINE, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([keeper.LIFELINE], [], [], 0)[0]:
        os._exit(0)
    gc.disable()  # the import makes little garbage, and much to look through
    preloading.load()
    preloading.release_libraries()
    gc.freeze()  # a task's collector would write to every object, and so copy the pages that all tasks share
    gc.enable()
    fcntl.fcntl(keeper.LIFELINE, fcntl.F_SETFL, 0)
    signal.signal(signal.SIGIO, signal.SIG_DFL)


if __name__ == "__main__":
    main(int(sys.argv[1]), "--verbose" in sys.argv)
    os._exit(0)  # taking TensorFlow apart would only cost time
