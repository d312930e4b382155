"""Records a script and rewrites it."""

from dataclasses import replace
from pathlib import Path

from tfmigrate_sync.convert import target
from tfmigrate_sync.convert.code import Code
from tfmigrate_sync.convert.halves import halved, in_original
from tfmigrate_sync.convert.rewrite import Converted, rewrite
from tfmigrate_sync.convert.untangle import Tangled, untangled, with_functions_for_lambdas
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.record.facts import Facts
from tfmigrate_sync.record.record import record


def convert(
    launcher: Launcher,
    plan: Plan,
    cwd: Path | None = None,
    folder: Path | None = None,
    strategy: target.Choice | None = None,
) -> Converted:
    """`folder` is where the result will be written, if not in its usual place."""
    plan = with_functions_for_lambdas(plan)
    code = Code(plan.program)
    target.check_plan(plan)
    facts = record(launcher, plan, code.api_names(), cwd)
    try:
        converted = rewrite(plan, code, facts, folder, strategy)
        return converted if strategy else _whole_if_possible(converted, plan, facts, folder)
    except Tangled as refusal:
        split = untangled(plan, code, refusal.location) or (refusal.cut and halved(plan, code, refusal.cut))
        if not split:
            raise
    try:
        converted = convert(launcher, split, cwd, folder, strategy)
    except Refusal as refusal:
        refusal.location = refusal.location and in_original(refusal.location, plan, split)
        raise
    remarks = [replace(each, location=in_original(each.location, plan, split)) for each in converted.remarks]
    return replace(converted, remarks=remarks)


def _whole_if_possible(converted: Converted, plan: Plan, facts: Facts, folder: Path | None) -> Converted:
    """Mirrored workers each have a copy of a variable. Some scripts need the one that a parameter server holds."""
    if converted.is_whole or converted.target.has_servers:
        return converted
    with_servers = rewrite(plan, Code(plan.program), facts, folder, "ps")
    if not with_servers.is_whole:
        return converted
    line = next(remark.location for remark in converted.remarks if remark.code == "LEFT")
    return replace(with_servers, target=replace(with_servers.target, reason=f"{line} needs variables that all share"))
