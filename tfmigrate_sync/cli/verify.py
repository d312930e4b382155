"""`tfmigrate verify`: a script and its conversion, compared after every update."""

import argparse
import sys
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn

from tfmigrate_sync.cli.options import add_cluster_options, at_least, explaining, job_from
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.verify import Verdict, export, verify, wording
from tfmigrate_sync.verify.compare import DEFAULT_STEPS

EXIT_CODES = {"equal": 0, "different": 1, "not comparable": 3}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("original", type=Path, metavar="ORIGINAL", help="the legacy script")
    parser.add_argument("converted", type=Path, metavar="CONVERTED", help="the converted script, or its folder")
    add_cluster_options(parser)
    parser.add_argument(
        "--steps",
        type=at_least(1),
        default=DEFAULT_STEPS,
        metavar="N",
        help="updates to compare (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="also write the verdict as a web page")
    parser.add_argument(
        "--legacy-python", type=Path, metavar="PATH", help="run the original in this Python, on its old TensorFlow"
    )


def execute(options: argparse.Namespace) -> int:
    page: Path | None = options.report
    if page and (page.suffix.lower() not in (".html", ".htm") or page.is_dir() or not page.parent.is_dir()):
        raise Refusal("--report takes the name of an .html file, in a folder that exists", Location(page.absolute()))
    with Launcher(options.verbose) as launcher, explaining(options.original):
        job = job_from(options, options.original)
        verdict = verify_with_progress(
            launcher, job, options.converted, options.steps, options.verbose, options.legacy_python
        )
    if options.json:
        print(export.as_json(verdict))
    else:
        report(verdict)
    if page:
        try:
            page.write_text(export.as_html(verdict), encoding="utf-8", errors="replace")
        except OSError as error:
            raise Refusal(f"cannot write the report: {error.strerror}", Location(page.absolute())) from None
    return EXIT_CODES[verdict.word]


def verify_with_progress(
    launcher: Launcher,
    original: Job,
    converted: Path,
    steps: int = DEFAULT_STEPS,
    verbose: bool = False,
    legacy_python: Path | None = None,
) -> Verdict:
    """Shows a progress bar on a terminal, and with `verbose` what the two programs print."""

    def show(task: str, line: str) -> None:
        if verbose:
            print(f"{task} | {line}", file=sys.stderr)

    columns = SpinnerColumn(), "comparing updates", BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        bar = progress.add_task("", total=steps)
        return verify(
            launcher,
            original,
            converted,
            steps,
            on_update=lambda done: progress.update(bar, completed=done),
            on_line=show,
            legacy_python=legacy_python,
        )


def report(verdict: Verdict) -> int:
    """Prints the verdict, and returns the exit code for it."""
    if verdict.details:
        print(verdict.details.rstrip(), file=sys.stderr, flush=True)
    print(f"{verdict.word}: {wording.headline(verdict)}")
    for label, text in wording.particulars(verdict):
        print(f"  {label}: {text}")
    return EXIT_CODES[verdict.word]
