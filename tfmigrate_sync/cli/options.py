"""The options that every command which starts a cluster takes."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.source.notebook import is_notebook


def add_cluster_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ps", type=int, metavar="N", help="parameter servers (default: the script's own, else 1)")
    parser.add_argument("--workers", type=int, metavar="N", help="workers (default: the script's own, else 2)")
    parser.add_argument("--mnist", type=Path, metavar="DIR", help="a folder with MNIST's four idx files")
    parser.add_argument("--verbose", action="store_true", help="show TensorFlow's own messages too")


def at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return number


def job_from(options: argparse.Namespace, script: Path) -> Job:
    mnist = options.mnist.absolute() if options.mnist else None
    job = Job(script.absolute(), options.arguments, options.ps, options.workers, mnist)
    return _as_its_cells_start_it(job) if is_notebook(script) else job


@contextmanager
def explaining(script: Path) -> Iterator[None]:
    """Gives refusals about this script or notebook the wording and the places of `check`."""
    try:
        yield
    except Refusal as refusal:
        from tfmigrate_sync.check.explain import reworded

        raise reworded(refusal, script.absolute()) from None


def _as_its_cells_start_it(job: Job) -> Job:
    """What the user has left open is as in the notebook's own `!python` lines."""
    from tfmigrate_sync.source.launches import own_arguments, own_counts
    from tfmigrate_sync.source.program import load_program

    program = load_program(job.script)
    counts = own_counts(program)
    return replace(
        job,
        arguments=job.arguments or own_arguments(program),
        ps=counts.get("ps") if job.ps is None else job.ps,
        workers=counts.get("worker") if job.workers is None else job.workers,
        chief="chief" if counts.get("chief") and job.workers is None else None,
    )
