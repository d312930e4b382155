"""Records a script and rewrites it."""

from pathlib import Path

from tfmigrate_sync.convert import target
from tfmigrate_sync.convert.code import Code
from tfmigrate_sync.convert.rewrite import Converted, rewrite
from tfmigrate_sync.convert.untangle import Tangled, untangled
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.record.record import record


def convert(
    launcher: Launcher,
    plan: Plan,
    cwd: Path | None = None,
    folder: Path | None = None,
    strategy: target.Choice | None = None,
) -> Converted:
    """`folder` is where the result will be written, if not in its usual place."""
    code = Code(plan.program)
    target.check_plan(plan)
    facts = record(launcher, plan, code.api_names(), cwd)
    try:
        return rewrite(plan, code, facts, folder, strategy)
    except Tangled as refusal:
        if not (split := untangled(plan, code, refusal.location)):
            raise
    return convert(launcher, split, cwd, folder, strategy)
