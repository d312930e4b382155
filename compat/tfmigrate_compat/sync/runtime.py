"""Installs the patches in a task's process, and tells the other tasks when it has ended."""

import threading
from collections.abc import Callable

import tensorflow as tf
from tensorflow.python.training import sync_replicas_optimizer

from tfmigrate_compat.sync import loops, repeats, startup
from tfmigrate_compat.sync.cluster import Cluster
from tfmigrate_compat.sync.lifetimes import Lifetimes
from tfmigrate_compat.sync.member import Member
from tfmigrate_compat.sync.optimizer import SyncReplicasOptimizer
from tfmigrate_compat.sync.sessions import Sessions
from tfmigrate_compat.task import Task

_installed: list[tuple[Cluster, Member]] = []


def install(task: Task, done: Callable[[], None]) -> None:
    """`done` is called when the task has ended well although its script will never return."""
    cluster = Cluster(task)
    member = Member(cluster.connect_to_hub)
    _installed.append((cluster, member))

    def end_task() -> None:
        leave()
        done()

    lifetimes = Lifetimes(end_task)
    lifetimes.patch_tensorflow()
    cluster.patch_tensorflow(end_task)
    Sessions(cluster, member, lifetimes).patch_tensorflow()
    startup.patch_tensorflow(lambda: member.call("await model").facts["hopeless"])
    loops.patch_tensorflow()
    repeats.patch_tensorflow()
    for module in tf.compat.v1.train, sync_replicas_optimizer:
        module.SyncReplicasOptimizer = module.SyncReplicasOptimizerV2 = SyncReplicasOptimizer


def leave() -> None:
    """Lets the other workers go on without this one. May be called from any thread, and more than once."""
    for cluster, member in _installed:
        cluster.serve()  # other tasks' sessions wait for every server
        if not cluster.is_ps:
            # The hub may not be up yet, and this task need not wait for it.
            threading.Thread(target=member.finish, name="tfmigrate leaver", daemon=True).start()
