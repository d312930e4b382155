"""A legacy script's SyncReplicasOptimizer, and the numbers that the script fixes for it."""

import ast
from dataclasses import dataclass

from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.source.flow.journal import Journal
from tfmigrate_sync.source.flow.trace import Sighting
from tfmigrate_sync.source.flow.values import Value, items_of


@dataclass(frozen=True)
class Optimizer:
    """A number is None where an input has a say in it."""

    node: ast.Call
    aggregated: int | None
    total: int | None
    workers: set[int]  # in each cluster that the script may choose; empty if one of them is not known


def is_optimizer(subject: Subject, node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and subject.code.api(node).startswith("train.SyncReplicasOptimizer")


def optimizers(subject: Subject) -> list[Optimizer]:
    """Those that some arguments reach, in a script that sets up a cluster."""
    if subject.style != "legacy" or not subject.mentions("SyncReplicasOptimizer"):
        return []
    journal = Journal()
    sizes = [_workers(spec) for spec in subject.study.follow({}, journal, unknown=None).of("spec")]
    found = []
    for entry in journal.where(lambda entry: is_optimizer(subject, entry.node)):
        aggregated = entry.call.argument(1, "replicas_to_aggregate")
        total = entry.call.argument(2 if len(entry.call.args) == 3 else None, "total_num_replicas")
        if total.data is None and len(entry.call.args) < 3:
            total = aggregated
        found.append(Optimizer(entry.node, _fixed(aggregated), _fixed(total), set(sizes) if all(sizes) else set()))
    return found


def _fixed(value: Value) -> int | None:
    return value.data if isinstance(value.data, int) and not value.sources else None


def _workers(spec: Sighting) -> int:
    """0 if it is not known."""
    jobs = spec["cluster"].data
    if not isinstance(jobs, dict) or not jobs.keys() <= {"ps", "worker", "chief", "master"}:
        return 0
    hosts = [
        items_of(each) if isinstance(each.data, list | tuple) else None for job, each in jobs.items() if job != "ps"
    ]
    return sum(len(each or []) for each in hosts) if all(hosts) else 0
