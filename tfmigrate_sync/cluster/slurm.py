"""Reads a task's place from the variables that `srun` sets."""

import re
import socket
import subprocess
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

from tfmigrate_sync.cluster.assignment import Assignment, first_fit
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import Plan, plan_job
from tfmigrate_sync.source.counts import MAX_TASKS

MARK = "SLURM_STEP_NODELIST"  # a batch script has most of the other variables too, but is no step
_PORTS = range(15000, 29000)  # below those that Linux and Kubernetes hand out

Slot = tuple[int, int]  # a task's rank on its node, and the node's in the step


@dataclass(frozen=True)
class Step:
    nodes: list[str]
    slots: list[Slot]  # the first task of every node, then the second of every node...
    own: Slot
    first_port: int
    cores: int | None


def assign(job: Job, variables: Mapping[str, str], first_port: int | None) -> Assignment:
    """The workers are dealt out over the nodes first, so that they share as few GPUs as they can."""
    step = read_step(variables)
    plan = _fit(job, len(step.slots))
    places = sorted(plan.places, key=lambda place: (place[0] != plan.worker_job, place[0] == plan.ps_job))
    hosts = [_reachable_name(node) for node in step.nodes]
    addresses = {
        place: f"{hosts[node]}:{(first_port or step.first_port) + rank}"
        for place, (rank, node) in zip(places, step.slots, strict=True)
    }
    cluster = {name: [addresses[name, index] for index in range(count)] for name, count in plan.counts.items()}
    return Assignment(plan, cluster, places[step.slots.index(step.own)], step.cores)


def read_step(variables: Mapping[str, str]) -> Step:
    """SLURM_PROCID is not used, because which node has which depends on `--distribution`."""
    try:
        nodes = expand_nodes(variables[MARK])
        tasks = expand_counts(variables["SLURM_STEP_TASKS_PER_NODE"])
        own = int(variables["SLURM_LOCALID"]), int(variables["SLURM_NODEID"])
        name = f"{variables['SLURM_JOB_ID']}.{variables.get('SLURM_STEP_ID', 0)}"
        cores = int(variables.get("SLURM_CPUS_PER_TASK", 0)) or None
    except KeyError as missing:
        raise Refusal(f"Slurm has not set {missing.args[0]}; start the tasks with srun") from None
    except ValueError as error:
        raise Refusal(f"cannot read Slurm's variables: {error}") from None
    slots = sorted((rank, node) for node, count in enumerate(tasks) for rank in range(count))
    if len(nodes) != len(tasks) or own not in slots:
        raise Refusal(f"Slurm's variables disagree: this is task {own[0]} of node {own[1]}, with {tasks} on {nodes}")
    # Jobs that share a node have neighbouring numbers, and must not get neighbouring ports.
    return Step(nodes, slots, own, _PORTS[zlib.crc32(name.encode()) % len(_PORTS)], cores)


def expand_nodes(text: str) -> list[str]:
    """`n[08-10,12],gpu1` in Slurm's order, which is not that of the names as text."""
    nodes: list[str] = []
    for pattern in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", text):
        pieces = re.split(r"\[([^\]]*)\]", pattern)
        for parts in product(*(_numbers(piece) if at % 2 else [piece] for at, piece in enumerate(pieces))):
            nodes.append("".join(parts))
            _check_size(len(nodes))
    return nodes


def expand_counts(text: str) -> list[int]:
    """`2(x3),1` is 2, 2, 2, 1."""
    counts: list[int] = []
    for part in text.split(","):
        count, _, times = part.removesuffix(")").partition("(x")
        _check_size(sum(counts) + max(1, int(count)) * int(times or 1))
        counts += [int(count)] * int(times or 1)
    return counts


def _numbers(ranges: str) -> list[str]:
    numbers = []
    for part in ranges.split(","):
        first, _, last = part.partition("-")
        span = range(int(first), int(last or first) + 1)
        _check_size(len(span))
        numbers += [str(number).zfill(len(first)) for number in span]
    return numbers


def _check_size(tasks: int) -> None:
    if tasks > MAX_TASKS:
        raise Refusal(f"Slurm started over {MAX_TASKS} tasks, which is the limit")


def _fit(job: Job, tasks: int) -> Plan:
    """Unless told otherwise, the workers are all the tasks that have no other job."""
    if job.workers is None:
        others = 1 if job.ps is None else job.ps
        with suppress(Refusal):  # it is met again below, unless it only asks for the counts
            usual = plan_job(job)
            if len(usual.places) == tasks:
                return usual
            others = len(usual.places) - usual.counts.get(usual.worker_job, 0)
        job = replace(job, workers=max(1, tasks - others))
    given = f"Slurm started {tasks} task{'s' * (tasks != 1)}"
    return first_fit([job], lambda plan: len(plan.places) == tasks, given)


def _reachable_name(node: str) -> str:
    """A node's name in Slurm need not be a host name."""
    with suppress(OSError):
        socket.getaddrinfo(node, None)
        return node
    with suppress(OSError, subprocess.SubprocessError):
        shown = subprocess.run(["scontrol", "show", "node", node], capture_output=True, text=True, timeout=30).stdout
        if found := re.search(r"\bNodeAddr=(\S+)", shown):
            return f"[{found[1]}]" if ":" in found[1] else found[1]
    return node
