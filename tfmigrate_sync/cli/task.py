"""`tfmigrate task`: one task of a job, in the place that TF_CONFIG or Slurm gives it."""

import argparse
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tfmigrate_sync.cli.console import Console
from tfmigrate_sync.cli.options import add_cluster_options, at_least, explaining, job_from
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.stalls import Stall
from tfmigrate_sync.launch.supervisor import Listeners

if TYPE_CHECKING:
    from tfmigrate_sync.cluster.assignment import Assignment


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("script", type=Path)
    add_cluster_options(parser)
    add = parser.add_argument
    add("--max-steps", type=at_least(1), metavar="N", help="end the job cleanly after N updates")
    add("--gpus", type=at_least(1), default=1, metavar="N", help="GPUs for each worker (default: 1)")
    add("--start-timeout", type=at_least(1), default=120, metavar="S", help="to wait for the peers (default: 120 s)")
    add("--peer-timeout", type=at_least(2), default=30, metavar="S", help="until a silent peer is lost (default: 30 s)")
    add("--listen", metavar="HOST", help="this machine's own address, if the one in the cluster is forwarded to it")
    add("--port", type=at_least(1), metavar="N", help="under Slurm, each node's first port (default: by the job's id)")


def execute(options: argparse.Namespace) -> int:
    console = Console()
    with Launcher(options.verbose) as launcher, explaining(options.script):
        # Imported here, so that TensorFlow is already loading meanwhile.
        from tfmigrate_sync.cluster.assignment import describe, name_of
        from tfmigrate_sync.cluster.peers import Timeouts
        from tfmigrate_sync.cluster.task import Network, run_task

        if not (assignment := _assign(options)):
            console.say("MultiWorkerMirroredStrategy has no use for a ps, so this task has nothing to do")
            return 0
        plan, place = assignment.plan, assignment.place
        role = f"{name_of(place)} of {describe(plan.counts)}"
        console.say(f"{Location(plan.program.script)} as {role}, at {assignment.address_of(place)}")

        def on_stall(stall: Stall) -> None:
            console.say(f"nothing printed or computed here for {stall.seconds:.0f} s; still running", str(stall))

        listeners = Listeners(console.line, console.unfinished, on_stall if plan.waits_for(place[0]) else None)
        network = Network(Timeouts(options.start_timeout, options.peer_timeout), options.listen)
        try:
            failure = run_task(launcher, assignment, network, listeners, console.say, options.verbose)
        finally:
            console.finish_line()
    if failure:
        console.failure(failure)
    return 1 if failure else 0


def _assign(options: argparse.Namespace) -> "Assignment | None":
    from tfmigrate_sync.cluster import slurm, tf_config
    from tfmigrate_sync.source.notebook import write_data_files

    write_data_files(options.script)
    job = replace(job_from(options, options.script), max_steps=options.max_steps, gpus=options.gpus)
    if config := os.environ.get("TF_CONFIG"):
        if options.port:
            raise Refusal("--port is for Slurm, but TF_CONFIG is set, and gives the ports")
        return tf_config.assign(replace(job, ps=options.ps, workers=options.workers), config)  # not a notebook's
    if slurm.MARK in os.environ:
        return slurm.assign(job, os.environ, options.port)
    raise Refusal("this task has no place: set TF_CONFIG or start it with srun; on one machine, use `tfmigrate run`")
