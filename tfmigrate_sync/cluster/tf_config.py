"""Reads a task's place from TF_CONFIG, and fits the script to that cluster."""

import json
import re
from collections import Counter
from dataclasses import replace
from typing import Any

from tfmigrate_compat.task import Place
from tfmigrate_sync.cluster.assignment import Assignment, Cluster, describe, first_fit
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.source.study import CHIEF_JOBS

_EXAMPLE = '{"cluster": {"ps": ["a:2222"], "worker": ["b:2222", "c:2222"]}, "task": {"type": "worker", "index": 0}}'
_ADDRESS = re.compile(r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9a-fA-F:.]+\]):(\d{1,5})", re.ASCII)


def assign(job: Job, text: str) -> Assignment | None:
    """None for a ps of a script that has no use for one."""
    cluster, place = parse(text)
    for name, asked, option in ("ps", job.ps, "--ps"), ("worker", job.workers, "--workers"):
        if asked not in (None, len(cluster.get(name, ()))):
            raise Refusal(f"{option} is {asked}, but TF_CONFIG lists {len(cluster.get(name, ()))}; leave {option} out")
    counts = {name: len(addresses) for name, addresses in cluster.items()}
    plan = first_fit(
        _readings(job, counts),
        lambda plan: _sizes(_as_planned(cluster, plan)) == plan.counts,
        f"TF_CONFIG lists {describe(counts)}",
    )
    planned, address = _as_planned(cluster, plan), cluster[place[0]][place[1]]
    if found := [(name, hosts.index(address)) for name, hosts in planned.items() if address in hosts]:
        return Assignment(plan, planned, found[0])
    if place[0] == "ps":
        return None
    raise Refusal(f"TF_CONFIG makes this task {place[0]} {place[1]}, but the script's strategy has no such member")


def parse(text: str) -> tuple[Cluster, Place]:
    try:
        config = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"TF_CONFIG is not JSON: {error}") from None
    match config:
        case {"cluster": dict(jobs), "task": {"type": str(job), "index": int(index) | str(index)}}:
            cluster = {name: _addresses(name, listed) for name, listed in jobs.items() if listed}
        case _:
            raise Refusal(f"TF_CONFIG needs a cluster, and a task with a type and an index, as in {_EXAMPLE}")
    if str(index) not in map(str, range(len(cluster.get(job, ())))):
        raise Refusal(f"TF_CONFIG makes this task {job} {index}, but its cluster has {describe(_sizes(cluster))}")
    [(address, uses)] = Counter(address for listed in cluster.values() for address in listed).most_common(1)
    if uses > 1:
        raise Refusal(f"TF_CONFIG gives {address} to {uses} tasks; each needs an address of its own")
    return cluster, (job, int(index))


def _addresses(job: str, listed: Any) -> list[str]:
    if not isinstance(listed, list):
        raise Refusal(f"TF_CONFIG must give the job {job} a list of all its addresses, not {json.dumps(listed)}")
    for address in listed:
        found = _ADDRESS.fullmatch(address.strip()) if isinstance(address, str) else None
        if not found or not 0 < int(found[1]) < 2**16:
            raise Refusal(f"TF_CONFIG gives the job {job} the address {json.dumps(address)}, which is not HOST:PORT")
    return [address.strip() for address in listed]


def _readings(job: Job, counts: dict[str, int]) -> list[Job]:
    """A chief is a job of its own if the script can be told so, and else the first worker."""
    chief = next((name for name in CHIEF_JOBS if name in counts), None)
    workers = counts.get("worker")
    as_given = replace(job, ps=counts.get("ps", 0 if workers else None), workers=workers, chief=chief)
    return [as_given, replace(as_given, workers=(workers or 0) + 1, chief=None)] if chief else [as_given]


def _as_planned(cluster: Cluster, plan: Plan) -> Cluster:
    """The cluster under the script's names for the jobs. A strategy leaves out those that take no part in it."""
    names = {"ps": plan.ps_job, "worker": plan.worker_job} | dict.fromkeys(CHIEF_JOBS, plan.chief_job)
    unused = {"legacy": (), "mirrored": ("ps", "evaluator"), "parameter_server": ("evaluator",)}[plan.kind]
    planned: Cluster = {}
    for job in sorted(cluster.keys() - unused, key=lambda job: (job not in CHIEF_JOBS, job)):
        planned.setdefault(job if job in plan.counts else names.get(job, job), []).extend(cluster[job])
    return planned


def _sizes(cluster: Cluster) -> dict[str, int]:
    return {job: len(addresses) for job, addresses in cluster.items()}
