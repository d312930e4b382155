"""The one connection to the cluster, which all the workers' threads use."""

import os
import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.config_pb2 import ConfigProto
from tensorflow.python.eager import context

from . import ports, cores

strategy: Any = None
hosts: list[str] = []  # of the workers
servers: list[str] = []  # the devices of the parameter servers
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
    if cluster and (missing := [job for job in ("chief", "worker", "ps") if job not in cluster.jobs]):
        raise ValueError(f"TF_CONFIG must list a chief, workers and parameter servers, and has no {missing[0]!r} job.")
    config = _set_up_threads(resolver, workers)
    if not cluster:
        resolver = _start_local_cluster({"chief": 1, "worker": workers, "ps": ps})
    elif resolver.task_type != "chief":
        tf.distribute.Server(cluster, resolver.task_type, resolver.task_id, resolver.rpc_layer or "grpc", config).join()
    hosts[:] = resolver.cluster_spec().job_tasks("worker")
    servers[:] = (f"/job:ps/replica:0/task:{task}/device:CPU:0" for task in resolver.cluster_spec().task_indices("ps"))
    strategy = make_strategy(resolver)


def _set_up_threads(resolver: Any, workers: int) -> Any:
    """Returns the settings for this task's server."""
    cluster = resolver.cluster_spec()
    if cluster:
        cores.share(cluster.job_tasks("worker"), cluster.task_address(resolver.task_type, resolver.task_id))
    # A server's thread waits while it runs a step or reads a batch. If all of them wait, the job hangs.
    waiting = 2 if cluster else 2 * workers
    threads = int(os.environ.get("TF_NUM_INTEROP_THREADS", 0)) or os.cpu_count() or 1
    os.environ["TF_NUM_INTEROP_THREADS"] = str(max(threads, waiting + 1))
    # On a shared machine, an idle thread that spins keeps a core from the task that it waits for.
    machines = [cores.machine_of(address) for job in cluster.jobs for address in cluster.job_tasks(job)]
    config = ConfigProto(experimental={"disable_thread_spinning": not cluster or len(set(machines)) < len(machines)})
    context.context()._config = config  # the chief's holds for every task's functions, and tf.config cannot set it
    return config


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


def run(function: Callable[[], None]) -> None:
    """Has the first free worker run a tf.function, and waits for it. The coordinator replaces a worker that is lost."""
    tf.distribute.coordinator.ClusterCoordinator(strategy).schedule(function).fetch()


def explain(error: BaseException) -> str:
    """What to do, if the error means that a parameter server has gone."""
    lost = re.search(r"remote target /job:ps/replica:0/task:(\d+)", str(error))
    if not (lost and isinstance(error, _LOST)):
        return ""
    return (
        f"Parameter server {lost[1]} is gone, and its variables with it. "
        "Start every task again: training resumes from the last checkpoint, if the script saves any."
    )
