"""`tfmigrate check`: what will hang, crash or change, told from the source alone."""

import argparse
import json
from pathlib import Path

from tfmigrate_sync.check.checker import check
from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.errors import Location


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="scripts, notebooks, folders (default: .)")
    parser.add_argument("--json", action="store_true", help="print the findings as a JSON list")
    parser.epilog = "A comment such as `# noqa: TM106` silences a finding on its line."


def execute(options: argparse.Namespace) -> int:
    findings = check([*options.paths, *map(Path, options.arguments)] or [Path()])
    lines = "\n".join(map(str, findings)) or "nothing found"
    print(json.dumps(list(map(_as_record, findings)), indent=2) if options.json else lines, flush=True)
    return 1 if findings else 0


def _as_record(finding: Finding) -> dict[str, object]:
    at = finding.location
    place = {"file": str(Location(at.path)), "cell": at.cell or None, "line": at.line, "column": at.column}
    return {**place, "code": finding.code, "message": finding.effect, "fix": finding.fix}
