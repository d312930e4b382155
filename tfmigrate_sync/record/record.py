"""Runs a legacy script briefly, in scratch space, and gathers what its workers saw."""

from pathlib import Path

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.launch.scratch import Scratch
from tfmigrate_sync.record.facts import Facts
from tfmigrate_sync.record.recorder import Recorder

PATIENCE = 60  # seconds without output or computation


def record(launcher: Launcher, plan: Plan, names: set[str], cwd: Path | None = None) -> Facts:
    """`names` are the ones below `tf.` whose TensorFlow 2 successors are wanted."""
    with Scratch(workplaces=[plan.program.script.parent]) as scratch:
        outcome = launcher.run(plan, probe=Recorder(names), scratch=scratch, cwd=cwd, patience=PATIENCE)
    facts = Facts()
    for (job, _), found in sorted(outcome.results.items()):
        if job != plan.ps_job and isinstance(found, Facts):
            facts.add(found)
    # Code after a loop that was cut short may well fail. What did not run is converted from the source alone.
    if not (facts.trainers and facts.successors):
        if failure := outcome.failure:
            problem = f"the script fails before it has trained, so it cannot be converted: {failure.summary}"
            raise Refusal(f"{problem} (in {failure.task})", failure.location or Location(plan.program.script))
        raise Refusal("the script made no update, so there is no training to convert", Location(plan.program.script))
    return facts
