"""The `tfmigrate` command."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from tfmigrate_sync.errors import Refusal

# Each is a module of this package with `configure(parser)` and `execute(options) -> exit code`.
COMMANDS = {
    "run": "run a script, unmodified, on a local cluster",
    "convert": "rewrite a script as native TensorFlow 2, then verify it",
    "verify": "check that two versions of a script compute the same",
    "check": "find what will hang, crash or change, without running anything",
    "task": "run one task of a script, as TF_CONFIG or Slurm assigns it",
    "export": "write the files that run a script under Slurm or Kubernetes",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(prog="tfmigrate", description="Rescues TensorFlow 0.x/1.x parameter-server code.")
    parser.add_argument("--version", action="version", version=f"tfmigrate {version('tfmigrate')}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, epilog="Script arguments follow `--`.")
        if words[:1] == [name]:  # only the chosen command pays for its imports
            module = import_module(f"{__package__}.{name}")
            module.configure(command)
            command.set_defaults(execute=module.execute)
    options = parser.parse_args(words[:split])
    options.arguments = tuple(words[split + 1 :])
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Unwinding waits for the job's processes to go. Dying at once would leave them to follow a moment later.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return options.execute(options)
    except Refusal as refusal:
        print(f"tfmigrate: {refusal}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # the reader has gone, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 130
