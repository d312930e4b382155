"""`tfmigrate export`: the files that run a script under Slurm or Kubernetes."""

import argparse
from dataclasses import replace
from pathlib import Path

from tfmigrate_sync.cli.options import add_cluster_options, at_least, explaining, job_from
from tfmigrate_sync.cluster.assignment import describe
from tfmigrate_sync.export import files, image, kubernetes, slurm
from tfmigrate_sync.launch import orders
from tfmigrate_sync.launch.plan import plan_job


def configure(parser: argparse.ArgumentParser) -> None:
    schedulers = parser.add_subparsers(dest="scheduler", required=True)
    add = _scheduler(schedulers.add_parser("slurm", help="an sbatch file", epilog=parser.epilog)).add_argument
    add("--nodes", type=at_least(1), metavar="N", help="spread the tasks evenly over N nodes (default: Slurm chooses)")
    summary = "a Kubeflow TFJob and a Dockerfile"
    add = _scheduler(schedulers.add_parser("kubernetes", help=summary, epilog=parser.epilog)).add_argument
    add("--image", help="the name under which you will push the image (default: the job's name)")
    add("--install", metavar="SOURCE", help="tfmigrate's wheel, folder or URL (default: where this copy came from)")
    add("--volume", action="append", default=[], metavar="CLAIM:DIR", help="mount a persistent volume in every pod")


def _scheduler(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    add = parser.add_argument
    add("script", type=Path)
    add_cluster_options(parser)
    add("--gpus", type=at_least(0), default=0, metavar="N", help="GPUs for each worker (default: none)")
    add("--cpus", type=at_least(1), metavar="N", help="cores for each task")
    add("--max-steps", type=at_least(1), metavar="N", help="end the job cleanly after N updates")
    add("--name", help="of the job (default: after the script)")
    add("-o", "--output", type=Path, default=Path(), metavar="DIR", help="where to write (default: this folder)")
    add("--force", action="store_true", help="replace files that exist")
    return parser


def execute(options: argparse.Namespace) -> int:
    with explaining(options.script):
        plan = plan_job(replace(job_from(options, options.script), max_steps=options.max_steps))
    name = files.job_name(options.name, options.script)
    settings = files.Settings(name, options.output.absolute(), options.gpus, options.cpus, options.verbose)
    if options.scheduler == "slurm":
        orders.check(plan)
        export = slurm.export(plan, settings, options.nodes)
    else:
        volumes = list(map(kubernetes.Volume.parse, options.volume))
        deployment = kubernetes.Deployment(options.image or name, image.find_source(options.install), volumes)
        export = kubernetes.export(plan, settings, deployment)
    files.write(export, options.force)
    written = " and ".join(str(files.from_here(path)) for path in export.files)
    print(f"wrote {written}, for {describe(plan.counts)}. To start the job:", *export.next_steps, sep="\n  ")
    if options.scheduler == "kubernetes" and not options.image:
        print("The image's name has no registry. Give --image to name one that your cluster pulls from.")
    return 0
