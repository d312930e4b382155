"""`tfmigrate run`: a script, unmodified, on a local cluster."""

import argparse
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tfmigrate_sync.cli.console import Console
from tfmigrate_sync.cli.options import add_cluster_options, at_least, job_from
from tfmigrate_sync.errors import Location
from tfmigrate_sync.launch import orders
from tfmigrate_sync.launch.launcher import Launcher

if TYPE_CHECKING:
    from tfmigrate_sync.launch.plan import Plan


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("script", nargs="?", type=Path, help="default: the one in this folder that sets up a cluster")
    add_cluster_options(parser)
    parser.add_argument("--max-steps", type=at_least(1), metavar="N", help="end the job cleanly after N updates")
    parser.add_argument("--dry-run", action="store_true", help="print the plan and start nothing")


def execute(options: argparse.Namespace) -> int:
    try:
        if options.dry_run:
            print(_describe(_plan(options)))
            return 0
        with Launcher(options.verbose) as launcher:
            return _run(launcher, _plan(options))
    except BrokenPipeError:  # the reader has gone, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE


def _plan(options: argparse.Namespace) -> "Plan":
    # Imported here, so that TensorFlow is already loading meanwhile.
    from tfmigrate_sync.launch.plan import plan_job
    from tfmigrate_sync.source.discover import find_script

    script = options.script or find_script(Path.cwd())
    plan = plan_job(replace(job_from(options, script), max_steps=options.max_steps))
    orders.check(plan)
    return plan


def _run(launcher: Launcher, plan: "Plan") -> int:
    console = Console()
    console.say(_describe(plan))
    try:
        outcome = launcher.run(
            plan,
            on_line=console.line,
            on_unfinished=console.unfinished,
            on_stall=console.stall,
            stdin=True,
        )
    finally:
        console.finish_line()
    if outcome.failure:
        console.failure(outcome.failure)
    return 1 if outcome.failure else 0


def _describe(plan: "Plan") -> str:
    tasks = orders.gpus_for(plan)
    by_device: dict[str, list[str]] = {}
    for (job, index), gpu in tasks.items():
        by_device.setdefault(f"GPU {gpu.index} ({gpu.name})" if gpu else "CPU", []).append(f"{job} {index}")
    lines = [f"  {device}: {', '.join(names)}" for device, names in by_device.items()]
    return "\n".join([f"{Location(plan.program.script)} on {len(tasks)} local tasks", *lines])
