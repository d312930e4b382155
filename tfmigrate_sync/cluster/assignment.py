"""A task's place in a cluster whose size and addresses someone else has chosen."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from tfmigrate_compat.task import Place
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import Plan, plan_job

Cluster = dict[str, list[str]]


@dataclass(frozen=True)
class Assignment:
    plan: Plan
    cluster: Cluster  # by the script's names for the jobs
    place: Place
    cores: int | None = None  # if a scheduler has set some aside for this task

    def address_of(self, place: Place) -> str:
        return self.cluster[place[0]][place[1]]


def name_of(place: Place) -> str:
    return f"{place[0]} {place[1]}"


def describe(counts: Mapping[str, int]) -> str:
    listed = ", ".join(f"{count} {job}" for job, count in counts.items()) or "no"
    return f"{listed} task{'s' * (sum(counts.values()) != 1)}"


def first_fit(readings: Iterable[Job], fits: Callable[[Plan], bool], given: str) -> Plan:
    """The plan of the first job that suits the cluster. `given` says what the cluster is, for a refusal."""
    refusals = []
    for job in readings:
        try:
            plan = plan_job(job)
        except Refusal as refusal:
            options = [f"--{name} {n}" for name, n in (("ps", job.ps), ("workers", job.workers)) if n is not None]
            if options and ("--ps" in refusal.message or "--workers" in refusal.message):
                refusal = Refusal(f"{given}, which stands for {' '.join(options)}: {refusal.message}", refusal.location)
            refusals.append(refusal)
        else:
            if fits(plan):
                return plan
            refusals.append(Refusal(f"{given}, but the script needs {describe(plan.counts)}"))
    raise refusals[0]
