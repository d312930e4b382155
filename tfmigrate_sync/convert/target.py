"""Chooses the strategy that keeps a script's training what it was."""

from dataclasses import dataclass
from typing import Literal

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.record.facts import Facts
from tfmigrate_sync.source.study import CHIEF_JOBS

Choice = Literal["mirrored", "ps"]


@dataclass(frozen=True)
class Target:
    has_servers: bool
    is_synchronous: bool  # the original is
    reason: str
    change: str = ""  # how training differs under a strategy that the user forced

    @property
    def is_lock_step(self) -> bool:
        return self.is_synchronous or not self.has_servers

    @property
    def strategy(self) -> str:
        return "ParameterServerStrategy" if self.has_servers else "MultiWorkerMirroredStrategy"


def check_plan(plan: Plan) -> None:
    if plan.kind != "legacy":
        message = "this script already uses a TensorFlow 2 strategy; `tfmigrate run` starts it"
        raise Refusal(message, Location(plan.program.script))
    others = [
        job for job, count in plan.counts.items() for _ in range(count) if job not in (plan.ps_job, plan.worker_job)
    ]
    if others and (len(others) > 1 or others[0] not in CHIEF_JOBS):
        message = f"the strategies have workers and one chief, and no place for the job {others[-1]}"
        raise Refusal(message, Location(plan.program.script))


def choose(facts: Facts, asked: Choice | None = None) -> Target:
    is_synchronous = bool(facts.aggregations)
    uneven = [each.gradients for each in facts.aggregations if each.gradients % facts.workers]
    if not is_synchronous:
        reason = "the script trains asynchronously"
        change = "each worker applied its own gradients at once; now every update averages one from each worker"
    elif uneven:
        reason = f"each update takes {min(uneven)} gradients from {facts.workers} workers"
        change = f"each update took {min(uneven)} gradients; now it waits for one from each worker"
    elif 0 < facts.trainers < facts.workers and asked != "mirrored":
        return Target(True, True, "a worker only watches the others, and mirrored workers must all train")
    elif asked == "ps":
        return Target(True, True, "you asked for it; the steps stay synchronous")
    else:
        return Target(False, True, "every worker gives as many gradients to each update")
    if asked == "mirrored":
        return Target(False, is_synchronous, "you asked for it", change)
    return Target(True, is_synchronous, reason)
