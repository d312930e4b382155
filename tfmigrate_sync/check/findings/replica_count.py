"""A number of replicas that no cluster of the script has."""

from collections.abc import Iterator

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.check.synchronous import optimizers

CODE = "TM105"


def find(subject: Subject) -> Iterator[Finding]:
    for optimizer in optimizers(subject):
        total, workers = optimizer.total, optimizer.workers
        if not total or not workers or total in workers:
            continue
        result = "workers run ahead on spare tokens" if total > min(workers) else "some workers are left without tokens"
        listed = " or ".join(map(str, sorted(workers)))
        effect = f"the optimizer counts on {total} replicas, but the cluster's workers number {listed}, so {result}"
        yield Finding(
            subject.location(optimizer.node), CODE, effect, "set `total_num_replicas` to the number of workers"
        )
