"""The one connection to the cluster, which all the workers' threads use."""

import os
import re
import time
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from . import ports

strategy: Any = None
hosts: list[str] = []  # of the workers
variables: dict[str, tf.Variable] = {}

_held: list[Any] = []  # the ports and servers of a cluster in this process
_LOST = (tf.errors.UnavailableError, tf.errors.AbortedError)


def connect(make_strategy: Callable[[Any], tf.distribute.Strategy], workers: int, ps: int) -> None:
    """Returns on the chief. A worker or a parameter server stays here, and runs what the chief sends it."""
    global strategy
    os.environ.setdefault("GRPC_FAIL_FAST", "use_caller")  # a call to a lost task fails, instead of waiting for it
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    cluster = resolver.cluster_spec()
    _choose_gpu(resolver.task_id or 0, is_needed=resolver.task_type == "worker" or not cluster)
    # A server's thread waits while it runs a step or reads a batch. If all of them wait, the job hangs.
    waiting = 2 if cluster else 2 * workers
    threads = int(os.environ.get("TF_NUM_INTEROP_THREADS", 0)) or os.cpu_count() or 1
    os.environ["TF_NUM_INTEROP_THREADS"] = str(max(threads, waiting + 1))
    if not cluster:
        resolver = _start_local_cluster({"chief": 1, "worker": workers, "ps": ps})
    elif missing := [job for job in ("chief", "worker", "ps") if job not in cluster.jobs]:
        raise ValueError(f"TF_CONFIG must list a chief, workers and parameter servers, and has no {missing[0]!r} job.")
    elif resolver.task_type != "chief":
        tf.distribute.Server(cluster, resolver.task_type, resolver.task_id, resolver.rpc_layer or "grpc").join()
    hosts[:] = resolver.cluster_spec().job_tasks("worker")
    strategy = make_strategy(resolver)


def _choose_gpu(task_index: int, is_needed: bool) -> None:
    """A worker takes one: a second GPU would compute the same batch again."""
    if gpus := tf.config.list_physical_devices("GPU"):
        gpu = gpus[task_index % len(gpus)]
        tf.config.set_visible_devices([gpu] if is_needed else [], "GPU")
        tf.config.experimental.set_memory_growth(gpu, True)


def _start_local_cluster(counts: dict[str, int]) -> Any:
    """Its servers run in this process, on ports that are closed to other machines."""
    os.environ.update(ports.SHARING)
    taken = {job: [ports.Port() for _ in range(count)] for job, count in counts.items()}
    cluster = tf.train.ClusterSpec({job: [port.address for port in its] for job, its in taken.items()})
    _held.append(taken)
    _held.extend(tf.distribute.Server(cluster, job, index) for job in ("worker", "ps") for index in range(counts[job]))
    return tf.distribute.cluster_resolver.SimpleClusterResolver(cluster, task_type="chief", task_id=0, rpc_layer="grpc")


def run(function: Callable[..., Any], *inputs: Any) -> Any:
    """Has the first free worker run a tf.function, and waits for its values."""
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    values = coordinator.schedule(function, inputs)
    while True:
        try:
            return values.fetch()
        except _LOST as error:
            if explain(error):
                raise
        time.sleep(0.1)  # the worker was lost with the values, and the coordinator gives the step to another
        coordinator.done()  # raises if it has given up


def explain(error: BaseException) -> str:
    """What to do, if the error means that a parameter server has gone."""
    lost = re.search(r"remote target /job:ps/replica:0/task:(\d+)", str(error))
    if not (lost and isinstance(error, _LOST)):
        return ""
    return (
        f"Parameter server {lost[1]} is gone, and its variables with it. "
        "Start every task again: training resumes from the last checkpoint, if the script saves any."
    )
