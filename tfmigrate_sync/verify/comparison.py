"""One run of the two programs, side by side."""

import ast
import os
import socket
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.launch.scratch import Scratch
from tfmigrate_sync.launch.stalls import Activity, Patience
from tfmigrate_sync.source.program import Program
from tfmigrate_sync.verify.messages import OldRelease, Side, Terms
from tfmigrate_sync.verify.probes.probe import VerifyProbe
from tfmigrate_sync.verify.probes.source import is_executable
from tfmigrate_sync.verify.referee import Referee
from tfmigrate_sync.verify.switchboard import Switchboard
from tfmigrate_sync.verify.verdict import Difference, Differs, Incomparable, Verdict

QUEUES = "The original reads through queues, so in both programs nothing was shuffled, and each distortion was fixed."


@dataclass(kw_only=True)
class _Patience(Patience):
    referee: Referee

    def is_spent(self, activity: Activity, now: float) -> bool:
        if super().is_spent(activity, now):
            self.last_seen = max(self.last_seen, self.referee.last_active())
        return super().is_spent(activity, now)


@dataclass
class Comparison:
    launcher: Launcher
    plans: dict[Side, Plan]
    on_update: Callable[[int], None]
    on_line: Callable[[str, str], None]
    cwd: Path | None
    legacy_python: Path | None
    stall: float
    doubts: tuple[str, ...] = ()  # what may make two runs of the original disagree

    def run(self, terms: Terms) -> tuple[Verdict, dict[int, Difference]]:
        """Also returns the steps that were passed over, because a tipped tie may explain their error."""
        original, conversion = self.plans["original"].program, self.plans["conversion"].program
        referee = Referee(terms, self.plans["conversion"].kind == "parameter_server", self.on_update)
        if terms.in_order:
            referee.coverage.note(QUEUES)
        patience = _Patience(self.stall, referee=referee)

        def run(side: Side) -> set[tuple[str, int]]:
            plan = self.plans[side]
            try:
                outcome = self.launcher.run(
                    plan,
                    probe=VerifyProbe(side, plan.kind, trainers(plan), switchboard.address, terms),
                    scratch=scratches[side],
                    cwd=self.cwd,
                    patience=patience,
                    on_line=lambda task, line: self.on_line(f"{side} {task}", line),
                )
            except BaseException as error:
                referee.job_ended(side, error)
                return set()
            referee.job_ended(side, outcome.failure)
            return {line for lines in outcome.results.values() for line in lines or ()}

        with ExitStack() as stack:
            switchboard = stack.enter_context(Switchboard(referee))
            workplaces = [original.script.parent, conversion.script.parent, self.cwd or Path()]
            scratches = {side: stack.enter_context(Scratch([switchboard.folder], workplaces)) for side in self.plans}
            if self.legacy_python:
                terms = replace(terms, old_release=self._old_release(self.legacy_python, scratches["original"], stack))
            pool = stack.enter_context(ThreadPoolExecutor(len(self.plans)))
            stack.callback(switchboard.hang_up)
            jobs = {side: pool.submit(run, side) for side in self.plans}
            verdict = self._decide(referee, Verdict("equal", original.script, conversion.script, referee.coverage))
        if verdict.word == "equal":
            verdict.coverage.never_ran = _never_ran(conversion, jobs["conversion"].result())
            names = {module.name for module in original.modules}
            verdict.coverage.helper_files = {each.path for each in conversion.modules if each.name not in names}
        return verdict, referee.suspects

    def differing(self, verdict: Verdict, difference: Difference) -> Verdict:
        if self.doubts and difference.step:
            reason = f"the two disagree, but the original need not agree with itself: {self.doubts[0]}"
            return replace(verdict, word="not comparable", reason=reason, difference=difference)
        return replace(verdict, word="different", difference=difference)

    def _decide(self, referee: Referee, verdict: Verdict) -> Verdict:
        try:
            try:
                referee.decide()
            finally:
                self.doubts = training.doubts if (training := referee.case.training) else ()
        except Incomparable as why:
            return replace(verdict, word="not comparable", reason=why.reason, details=why.details)
        except Differs as found:
            return self.differing(verdict, found.difference)
        return verdict

    def _old_release(self, python: Path, scratch: Scratch, held: ExitStack) -> OldRelease:
        plan = self.plans["original"]
        if not (python.is_file() and os.access(python, os.X_OK)):
            raise Refusal("--legacy-python takes the path of a Python interpreter", Location(python.absolute()))
        if plan.program.script.suffix == ".ipynb":
            raise Refusal("--legacy-python cannot run a notebook", Location(plan.program.script))
        if scratch.obstacle:
            raise Refusal(f"--legacy-python cannot keep another interpreter from your files: {scratch.obstacle}")

        def reserved_address() -> str:
            """An old server cannot share a port with a guard. It can take one that is bound and not listening."""
            holder = held.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
            holder.bind(("127.0.0.1", 0))
            return "{}:{}".format(*holder.getsockname())

        cluster = {job: [reserved_address() for _ in range(count)] for job, count in plan.counts.items()}
        return OldRelease(python.absolute(), cluster)


def trainers(plan: Plan) -> list[tuple[str, int]]:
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
