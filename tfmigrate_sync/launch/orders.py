"""Turns a plan into what each task is told: its place, its device and its environment."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from tfmigrate_compat.errors import BadInput
from tfmigrate_compat.task import Task
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch import devices, environment
from tfmigrate_sync.launch.messages import TaskOrder

if TYPE_CHECKING:
    from tfmigrate_sync.launch.plan import Plan

MOST_TASKS = 128


def check(plan: "Plan") -> None:
    """Refuses what is known to fail, before anything starts."""
    if (count := sum(plan.counts.values())) > MOST_TASKS:
        raise Refusal(f"{count} tasks are too many for one machine; the limit is {MOST_TASKS}")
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


def gpus_for(jobs: Sequence[str]) -> list[devices.Gpu | None]:
    return devices.assign(jobs, devices.usable(devices.inventory(), os.environ.get("CUDA_VISIBLE_DEVICES")))


def for_tasks(plan: "Plan", cluster: dict[str, list[str]], interactive: bool, verbose: bool) -> tuple[TaskOrder, ...]:
    from tfmigrate_sync.source.program import load_program

    planned = plan.tasks(cluster)
    jobs = [task.job for task in planned]
    programs = {script: load_program(script) for script in {task.script for task in planned} - {plan.program.script}}
    cores = environment.share_of_cores(len(jobs) - jobs.count("ps"))
    chief = min(planned, key=lambda task: (task.job not in ("chief", "master"), task.job != "worker", task.job == "ps"))
    mnist = plan.job.mnist.absolute() if plan.job.mnist else None
    return tuple(
        TaskOrder(
            Task(task.job, task.index, cluster, mnist, plan.job.max_steps),
            programs.get(task.script, plan.program),
            task.arguments,
            environment.for_task(os.environ, gpu, cores, interactive, verbose) | task.environment,
            reads_input=task is chief,
        )
        for task, gpu in zip(planned, gpus_for(jobs), strict=True)
    )


def is_needed(plan: "Plan", task: Task) -> bool:
    """Whether the job waits for this task to finish. The others only serve."""
    if plan.kind == "parameter_server" and plan.counts.get("chief"):
        return task.job == "chief"
    return task.job != "ps"
