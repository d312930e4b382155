"""The options that every command which starts a cluster takes."""

import argparse
from collections.abc import Callable
from pathlib import Path

from tfmigrate_sync.launch.job import Job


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
    return Job(script.absolute(), options.arguments, options.ps, options.workers, mnist)
