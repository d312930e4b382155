"""`python -m bench`: prints the tables of docs/figures.md."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from bench.contenders import Contenders
from bench.processes import PROGRAMS, leave_the_network
from bench.tables import MODELS, Tables

_SECTIONS = ("times", "memory", "training", "scaling")  # memory first: the shared import of training would lower PSS
_RECIPE = Path(__file__).parents[1] / "recipes" / "synchronous_sgd" / "train.py"


def _existing(text: str) -> Path:
    if not (path := Path(text).absolute()).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return path


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description="Measures tfmigrate beside its peers.")
    add = parser.add_argument
    add("--only", nargs="+", choices=_SECTIONS, default=_SECTIONS, help="the sections to measure")
    add("--workers", nargs="+", type=_positive, default=[3], metavar="N", help="default: 3")
    add("--models", nargs="+", choices=MODELS, default=MODELS)
    add("--windows", type=_positive, default=5, metavar="N", help="half seconds of training to measure (default: 5)")
    add("--repeats", type=_positive, default=3, metavar="N", help="runs of each timed command (default: 3)")
    old = os.environ.get("TF115_PYTHON") or None
    add("--old", type=_existing, default=old, metavar="PYTHON", help="has TensorFlow 1.15.5 (default: $TF115_PYTHON)")
    add("--run-script", type=_existing, default=PROGRAMS / "short.py", metavar="SCRIPT", help="to time `run` on")
    add("--convert-script", type=_existing, default=_RECIPE, metavar="SCRIPT", help="to time `convert` on")
    add("--mnist", type=_existing, metavar="DIR", help="for the script of --convert-script")
    return parser.parse_args()


def main() -> None:
    options = _parse()
    leave_the_network()
    if not options.old:
        print("TensorFlow 1.15.5 is left out. Name its Python with --old or TF115_PYTHON.", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="bench") as name:
        scratch = Path(name)
        # An installed package has its bytecode, whatever this shell has been told.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        tables = Tables(
            Contenders(scratch, options.old),
            scratch,
            options.workers,
            options.models,
            options.windows,
            options.repeats,
            options.run_script,
            options.convert_script,
            [f"--mnist={options.mnist}"] if options.mnist else [],
        )
        for section in options.only:
            try:
                for line in getattr(tables, section)():
                    print(line, flush=True)
            except RuntimeError as error:
                print(f"{section}: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
