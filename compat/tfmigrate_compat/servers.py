"""Lets the launcher see the port of every TensorFlow server before it is opened, and when a coordinator is connected.

TensorFlow listens on all interfaces, also for `create_local_server` and for a coordinator outside its cluster,
whose ports no plan knows.
"""

from collections.abc import Callable
from typing import Any


def before_listening(choose: Callable[[int], int]) -> None:
    """`choose` gets the port that a server asks for, 0 for any, and returns the one that it is to take."""
    from tensorflow.python import pywrap_tfe
    from tensorflow.python.client import pywrap_tf_session

    for module, name, position in (
        (pywrap_tf_session, "TF_NewServer", 0),
        (pywrap_tfe, "TFE_EnableCollectiveOps", 1),
        (pywrap_tfe, "TFE_ContextSetServerDef", 2),
        (pywrap_tfe, "TFE_ContextSetServerDefWithTimeoutAndRetries", 2),
    ):
        setattr(module, name, _choosing(getattr(module, name), position, choose))


def after_connecting(tell: Callable[[], None]) -> None:
    """`tell` is called whenever a coordinator has reached all its servers: at first, and when all are back."""
    from tensorflow.python.distribute.coordinator.cluster_coordinator import Cluster
    from tensorflow.python.eager.context import Context

    def telling(connect: Callable[..., None]) -> Callable[..., None]:
        def connect_and_tell(*arguments: Any, **keywords: Any) -> None:
            connect(*arguments, **keywords)
            tell()

        return connect_and_tell

    Context.update_server_def = telling(Context.update_server_def)
    Cluster.__init__ = telling(Cluster.__init__)


def _choosing(start: Callable[..., Any], position: int, choose: Callable[[int], int]) -> Callable[..., Any]:
    """The argument at `position` is a serialised ServerDef."""
    from tensorflow.core.protobuf.tensorflow_server_pb2 import ServerDef

    def start_on_chosen_port(*arguments: Any) -> Any:
        server = ServerDef.FromString(arguments[position])
        for job in server.cluster.job:
            if job.name == server.job_name and server.task_index in job.tasks:
                host, _, port = job.tasks[server.task_index].rpartition(":")
                if server.port:
                    server.port = choose(server.port)
                elif port.isdecimal():
                    job.tasks[server.task_index] = f"{host}:{choose(int(port))}"
        return start(*arguments[:position], server.SerializeToString(), *arguments[position + 1 :])

    return start_on_chosen_port
