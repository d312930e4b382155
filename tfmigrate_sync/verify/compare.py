"""Runs a legacy script and its conversion side by side, and reaches a verdict."""

import ast
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tfmigrate_compat import usage
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.plan import Plan, plan_job
from tfmigrate_sync.launch.scratch import Scratch
from tfmigrate_sync.launch.stalls import Patience
from tfmigrate_sync.source.discover import find_script
from tfmigrate_sync.source.program import Program
from tfmigrate_sync.verify.messages import Side, Terms
from tfmigrate_sync.verify.probes.probe import VerifyProbe
from tfmigrate_sync.verify.probes.source import is_executable
from tfmigrate_sync.verify.referee import Referee
from tfmigrate_sync.verify.switchboard import Switchboard
from tfmigrate_sync.verify.verdict import Differs, Incomparable, Verdict

DEFAULT_STEPS = 20
STALL = 45  # seconds in which neither program prints or computes


def verify(
    launcher: Launcher,
    original: Job,
    converted: Path,
    steps: int = DEFAULT_STEPS,
    *,
    on_update: Callable[[int], None] = lambda update: None,
    on_line: Callable[[str, str], None] = lambda task, line: None,
    cwd: Path | None = None,
) -> Verdict:
    """`converted` is the converted script or its folder. Both programs get the same arguments and current folder."""
    if steps < 1:
        raise Refusal(f"--steps must be at least 1, not {steps}")
    plans = _plan_both(original, converted.absolute())
    workers = len(_trainers(plans["original"]))
    verdict = Verdict("not comparable", plans["original"].program.script, plans["conversion"].program.script)
    has_coordinator = plans["conversion"].kind == "parameter_server"
    referee = Referee(workers, has_coordinator, steps, on_update)
    verdict = replace(verdict, coverage=referee.coverage)
    patience = Patience(STALL)
    used = usage.below("tensorflow", usage.dotted_names(module.text for module in plans["original"].program.modules))
    if has_queues := any(name.endswith(("input_producer", "train.shuffle_batch", "train.batch")) for name in used):
        referee.coverage.note("The original reads through queues, so shuffling was switched off in both programs.")

    terms = Terms(workers, steps, in_order=has_queues)

    def run(side: Side, scratch: Scratch) -> set[tuple[str, int]]:
        probe = VerifyProbe(side, plans[side].kind, _trainers(plans[side]), switchboard.address, terms)
        try:
            outcome = launcher.run(
                plans[side],
                probe=probe,
                scratch=scratch,
                cwd=cwd,
                patience=patience,
                on_line=lambda task, line: on_line(f"{side} {task}", line),
            )
        except BaseException as error:
            referee.job_ended(side, error)
            return set()
        referee.job_ended(side, outcome.failure)
        return {line for lines in outcome.results.values() for line in lines or ()}

    with ExitStack() as stack:
        switchboard = stack.enter_context(Switchboard(referee))
        workplaces = [plan.program.script.parent for plan in plans.values()] + ([cwd] if cwd else [])
        scratches = {side: stack.enter_context(Scratch([switchboard.folder], workplaces)) for side in plans}
        pool = stack.enter_context(ThreadPoolExecutor(len(plans)))
        stack.callback(switchboard.hang_up)
        jobs = {side: pool.submit(run, side, scratches[side]) for side in plans}
        verdict = _decide(referee, verdict)
    if verdict.word == "equal":
        verdict.coverage.never_ran = _never_ran(plans["conversion"].program, jobs["conversion"].result())
        names = {module.name for module in plans["original"].program.modules}
        verdict.coverage.helper_files = {
            each.path for each in plans["conversion"].program.modules if each.name not in names
        }
    return verdict


def _decide(referee: Referee, verdict: Verdict) -> Verdict:
    try:
        referee.decide()
    except Incomparable as why:
        return replace(verdict, reason=why.reason, details=why.details)
    except Differs as found:
        if referee.training and referee.training.doubts and found.difference.step:
            reason = f"the two disagree, but the original need not agree with itself: {referee.training.doubts[0]}"
            return replace(verdict, reason=reason, difference=found.difference)
        return replace(verdict, word="different", difference=found.difference)
    return replace(verdict, word="equal")


def _plan_both(original: Job, converted: Path) -> dict[Side, Plan]:
    ours = plan_job(original)
    if ours.kind != "legacy":
        raise Refusal("the original must be a TensorFlow 0.x or 1.x script, and comes first", Location(original.script))
    if converted.is_dir():
        namesake = converted / original.script.name
        converted = namesake if namesake.exists() else find_script(converted)
    job = replace(original, script=converted, arguments=ours.own_arguments, ps=None, workers=len(_trainers(ours)))
    theirs = plan_job(job)
    if theirs.kind == "legacy":
        raise Refusal("the conversion must be a TensorFlow 2 script that uses a strategy", Location(converted))
    if theirs.kind == "mirrored" and job.workers and (extra := len(_trainers(theirs)) - job.workers):
        theirs = plan_job(replace(job, workers=job.workers - extra))  # its chief is one of the workers
    return {"original": ours, "conversion": theirs}


def _trainers(plan: Plan) -> list[tuple[str, int]]:
    if plan.kind == "parameter_server":
        return [("chief", 0)]
    jobs = sorted(
        plan.counts.keys() - {plan.ps_job, "evaluator"}, key=lambda job: (job not in ("chief", "master"), job)
    )
    return [(job, index) for job in jobs for index in range(plan.counts[job])]


def _never_ran(program: Program, ran: set[tuple[str, int]]) -> dict[Path, list[tuple[int, int]]]:
    found = {}
    for module in program.modules:
        lines = {line for filename, line in ran if filename == str(module.path)}
        if spans := _spans(ast.walk(ast.parse(module.text)), lines):
            found[module.path] = spans
    return found


def _spans(nodes: Iterable[ast.AST], ran: set[int]) -> list[tuple[int, int]]:
    """Joins the statements that did not run, where none that ran lies between them."""
    spans: list[tuple[int, int]] = []
    joinable = False
    for node in sorted((n for n in nodes if isinstance(n, ast.stmt) and is_executable(n)), key=lambda n: n.lineno):
        last = node.end_lineno or node.lineno
        if node.lineno not in ran:
            first, before = spans.pop() if joinable else (node.lineno, last)
            spans.append((first, max(before, last)))
        joinable = node.lineno not in ran
    return spans
