"""Turns a plan into what each task is told: its place, its device and its environment."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from tfmigrate_compat.errors import BadInput
from tfmigrate_compat.task import Place, Task
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch import devices, environment
from tfmigrate_sync.launch.messages import TaskOrder

if TYPE_CHECKING:
    from tfmigrate_sync.launch.plan import Plan


def check(plan: "Plan") -> None:
    """Refuses what is known to fail, before anything starts."""
    if plan.job.mnist:
        files = frozenset((path, path.stat().st_mtime_ns) for path in plan.job.mnist.glob("*") if path.is_file())
        _check_mnist(plan.job.mnist, files)


@cache
def _check_mnist(folder: Path, files: frozenset[tuple[Path, int]]) -> None:
    """Reading them takes a while, so it is done again only when `files` changes."""
    from tfmigrate_compat.data import check_folder

    try:
        check_folder(folder)
    except BadInput as error:
        raise Refusal(str(error)) from None


def gpus_for(plan: "Plan", local: Sequence[Place] = ()) -> dict[Place, devices.Gpu | None]:
    """For the tasks on this machine, which are all unless `local` names some."""
    tasks = local or plan.places
    gpus = devices.in_groups(devices.usable(devices.inventory(), os.environ.get("CUDA_VISIBLE_DEVICES")), plan.job.gpus)
    return dict(zip(tasks, devices.assign([job for job, _ in tasks], gpus, plan.ps_job, plan.worker_job), strict=True))


def for_tasks(
    plan: "Plan",
    cluster: dict[str, list[str]],
    interactive: bool,
    verbose: bool,
    local: Sequence[Place] = (),
    cores: int | None = None,
) -> tuple[TaskOrder, ...]:
    gpus = gpus_for(plan, local)
    cores = cores or environment.share_of_cores(sum(job != plan.ps_job for job, _ in gpus))
    mnist = plan.job.mnist.absolute() if plan.job.mnist else None
    return tuple(
        TaskOrder(
            Task(task.job, task.index, cluster, mnist, plan.job.max_steps, plan.ps_job),
            task.program,
            task.arguments,
            environment.for_task(os.environ, gpus[task.job, task.index], cores, interactive, verbose)
            | task.environment,
            reads_input=(task.job, task.index) == (plan.chief_job, 0),
            needed=plan.waits_for(task.job),
        )
        for task in plan.tasks(cluster)
        if (task.job, task.index) in gpus
    )
