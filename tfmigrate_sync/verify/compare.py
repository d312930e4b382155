"""Plans the comparison of a legacy script with its conversion, and reaches a verdict."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tfmigrate_compat import usage
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.plan import Plan, plan_job
from tfmigrate_sync.source.discover import find_script
from tfmigrate_sync.verify import orders, ties
from tfmigrate_sync.verify.comparison import Comparison, trainers
from tfmigrate_sync.verify.messages import Side, Terms
from tfmigrate_sync.verify.verdict import Difference, Verdict

DEFAULT_STEPS = 20
STALL = 45  # seconds in which neither program prints or computes
KERAS_2 = re.compile(r"^[^#\n]*TF_USE_LEGACY_KERAS\W+(1|[Tt]rue)", re.MULTILINE)


def verify(
    launcher: Launcher,
    original: Job,
    converted: Path,
    steps: int = DEFAULT_STEPS,
    *,
    on_update: Callable[[int], None] = lambda update: None,
    on_line: Callable[[str, str], None] = lambda task, line: None,
    cwd: Path | None = None,
    legacy_python: Path | None = None,
) -> Verdict:
    """`converted` is the converted script or its folder. Both programs get the same arguments and current folder."""
    if steps < 1:
        raise Refusal(f"--steps must be at least 1, not {steps}")
    plans = _plan_both(original, converted.absolute())
    used = usage.below("tensorflow", usage.dotted_names(module.text for module in plans["original"].program.modules))
    has_queues = any(
        name.endswith(("input_producer", "train.shuffle_batch", "train.batch", "batch_join")) for name in used
    )
    keras_2 = any(KERAS_2.search(module.text) for module in plans["conversion"].program.modules)
    terms = Terms(len(trainers(plans["original"])), steps, in_order=has_queues, keras_2=keras_2)
    comparison = Comparison(launcher, plans, on_update, on_line, cwd, legacy_python, STALL)
    verdict, suspects = comparison.run(terms)
    if verdict.difference and verdict.coverage.interchangeable:
        terms, verdict, suspects = _pair_otherwise(comparison, terms, verdict)
    if suspects and verdict.word == "equal":
        return _look_again(comparison, terms, verdict, suspects)
    if suspects:
        verdict.coverage.note(f"Step {min(suspects)} is slightly off too, which rounding may explain.")
    return verdict


def _pair_otherwise(
    comparison: Comparison, terms: Terms, first: Verdict
) -> tuple[Terms, Verdict, dict[int, Difference]]:
    """The conversion may make its layers in another order."""
    groups = first.coverage.interchangeable
    for exchanged in orders.others(groups):
        other = replace(terms, exchanged=exchanged)
        verdict, suspects = comparison.run(other)
        if verdict.coverage.updates:
            names = ", ".join(name for name, _ in exchanged)
            verdict.coverage.note(f"The conversion makes these in another order: {names}.")
            return other, verdict, suspects
    names = ", ".join(name for group in groups for name in group)
    first.coverage.note(
        f"Only the order of creation paired these. Give them the same names in both to be sure: {names}."
    )
    return terms, first, {}


def _look_again(comparison: Comparison, terms: Terms, first: Verdict, suspects: dict[int, Difference]) -> Verdict:
    """Each step that a tipped tie may explain has to agree in a run from nudged weights."""
    left = set(suspects)
    for nudge in range(1, ties.RUNS):
        verdict, again = comparison.run(replace(terms, steps=max(left), nudge=nudge))
        if verdict.word == "different":
            break
        if verdict.word == "not comparable" and verdict.coverage.updates < max(left):
            return verdict
        left = {step for step in left if step in again or step > verdict.coverage.updates}
        if not left:
            listed = ", ".join(map(str, sorted(suspects)))
            first.coverage.note(f"Rounding tipped a tie at step {listed}. From slightly other weights that agrees too.")
            return first
    step = min(left)
    coverage = replace(first.coverage, updates=step - 1, complete=False, never_ran={})
    return comparison.differing(replace(first, coverage=coverage), suspects[step])


def _plan_both(original: Job, converted: Path) -> dict[Side, Plan]:
    ours = plan_job(original)
    if ours.kind != "legacy":
        raise Refusal("the original must be a TensorFlow 0.x or 1.x script, and comes first", Location(original.script))
    if converted.is_dir():
        namesake = converted / original.script.name
        converted = namesake if namesake.exists() else find_script(converted)
    job = replace(original, script=converted, arguments=ours.own_arguments, ps=None, workers=len(trainers(ours)))
    theirs = plan_job(job)
    if theirs.kind == "legacy":
        raise Refusal("the conversion must be a TensorFlow 2 script that uses a strategy", Location(converted))
    if theirs.kind == "mirrored" and job.workers and (extra := len(trainers(theirs)) - job.workers):
        theirs = plan_job(replace(job, workers=job.workers - extra))  # its chief is one of the workers
    return {"original": ours, "conversion": theirs}
