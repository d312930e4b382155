"""`tfmigrate verify`."""

import argparse
import sys
from pathlib import Path

from tfmigrate_sync.cli.options import add_cluster_options, job_from
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.verify import Verdict, verify, wording
from tfmigrate_sync.verify.compare import DEFAULT_STEPS

EXIT_CODES = {"equal": 0, "different": 1, "not comparable": 3}


def configure(parser: argparse.ArgumentParser) -> None:
    add_cluster_options(parser)
    parser.add_argument("original", type=Path, metavar="ORIGINAL", help="the legacy script")
    parser.add_argument("converted", type=Path, metavar="CONVERTED", help="the converted script, or its folder")
    parser.add_argument(
        "--steps", type=int, default=DEFAULT_STEPS, metavar="N", help="updates to compare (default: %(default)s)"
    )


def execute(options: argparse.Namespace) -> int:
    def show(task: str, line: str) -> None:
        if options.verbose:
            print(f"{task} | {line}", file=sys.stderr)

    with Launcher(options.verbose) as launcher:
        verdict = verify(launcher, job_from(options, options.original), options.converted, options.steps, on_line=show)
    return report(verdict)


def report(verdict: Verdict) -> int:
    """Prints the verdict, and returns the exit code for it."""
    if verdict.details:
        print(verdict.details.rstrip(), file=sys.stderr, flush=True)
    print(f"{verdict.word}: {wording.headline(verdict)}")
    for label, text in wording.particulars(verdict):
        print(f"  {label}: {text}")
    return EXIT_CODES[verdict.word]
