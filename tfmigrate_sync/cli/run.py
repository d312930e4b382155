"""`tfmigrate run`: a script, unmodified, on a local cluster."""

import argparse
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tfmigrate_sync.cli.console import Console
from tfmigrate_sync.cli.options import add_cluster_options, at_least, explaining, job_from
from tfmigrate_sync.errors import Location
from tfmigrate_sync.launch import orders
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.stalls import Stall
from tfmigrate_sync.source.notebook import write_data_files

if TYPE_CHECKING:
    from tfmigrate_sync.launch.plan import Plan


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("script", nargs="?", type=Path, help="default: the one in this folder that sets up a cluster")
    add_cluster_options(parser)
    parser.add_argument("--max-steps", type=at_least(1), metavar="N", help="end the job cleanly after N updates")
    parser.add_argument("--dry-run", action="store_true", help="print the plan and start nothing")


def execute(options: argparse.Namespace) -> int:
    with nullcontext() if options.dry_run else Launcher(options.verbose) as launcher:
        # Imported here, so that TensorFlow is already loading meanwhile.
        from tfmigrate_sync.source.discover import find_script

        with explaining(script := options.script or find_script(Path.cwd())):
            if launcher:
                write_data_files(script)
                return _run(launcher, _plan(options, script))
            print(_describe(_plan(options, script)))
            return 0


def _plan(options: argparse.Namespace, script: Path) -> "Plan":
    from tfmigrate_sync.launch.plan import plan_job
    from tfmigrate_sync.source.study import Study

    plan = plan_job(replace(job_from(options, script), max_steps=options.max_steps))
    orders.check(plan)
    if arguments := plan.job.arguments:
        for word, flag in Study(plan.program, arguments).command_line.near_misses().items():
            Console().say(f"the script defines no `{word}`; did you mean `{flag}`?")
    return plan


def _run(launcher: Launcher, plan: "Plan") -> int:
    console, locate = Console(), plan.program.locate

    def explain(symptom: str | None, places: list[Location]) -> None:
        from tfmigrate_sync.check.explain import explain

        for finding in explain(plan.program, plan.own_arguments, symptom, places):
            console.say(str(finding))

    def on_stall(stall: Stall) -> None:
        shown = {task: [replace(f, location=locate(f.location)) for f in at] for task, at in stall.places.items()}
        console.stall(replace(stall, places=shown))
        explain(None, [frame.location for frames in stall.places.values() for frame in frames])

    console.say(_describe(plan))
    try:
        outcome = launcher.run(
            plan, on_line=console.line, on_unfinished=console.unfinished, on_stall=on_stall, stdin=True
        )
    finally:
        console.finish_line()
    if failure := outcome.failure:
        console.failure(replace(failure, location=failure.location and locate(failure.location)))
        explain(failure.summary, [failure.location] if failure.location else [])
    return 1 if failure else 0


def _describe(plan: "Plan") -> str:
    tasks = orders.gpus_for(plan)
    by_device: dict[str, list[str]] = {}
    for (job, index), gpu in tasks.items():
        by_device.setdefault(f"GPU {gpu.index} ({gpu.name})" if gpu else "CPU", []).append(f"{job} {index}")
    lines = [f"  {device}: {', '.join(names)}" for device, names in by_device.items()]
    return "\n".join([f"{Location(plan.program.script)} on {len(tasks)} local tasks", *lines])
