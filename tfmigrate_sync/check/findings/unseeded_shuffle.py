"""A dataset that each worker shuffles in its own way, and that is then shared out among them."""

from collections.abc import Iterator
from itertools import takewhile

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.check.workers import Worker
from tfmigrate_sync.convert.imports import PACKAGE
from tfmigrate_sync.source.flow.journal import Entry
from tfmigrate_sync.source.flow.values import items_of

CODE = "TM207"

_IN_MEMORY = ("Dataset.from_tensor_slices", "Dataset.range")  # TensorFlow shards files before it shuffles records


def find(subject: Subject) -> Iterator[Finding]:
    """The evidence is the call. A conversion is left out, since it is held to the batches of its original."""
    if not subject.mentions(r"\.shuffle\(") or subject.mentions(rf"set_(random_)?seed|from {PACKAGE}\b"):
        return
    if len(subject.workers) < 2:
        return
    for shared in _shared_out(subject, subject.workers[0]):
        for entry in [] if _is_made_up(subject.workers[0], shared) else shared:
            if entry.method == "shuffle" and entry.call.argument(1, "seed").data is None:
                effect = (
                    "each worker shuffles in its own order before it takes its share, "
                    "so in every epoch some examples are seen twice and others never"
                )
                yield Finding(subject.location(entry), CODE, effect, "give `shuffle` a `seed`", entry.node)


def _shared_out(subject: Subject, worker: Worker) -> Iterator[list[Entry]]:
    """The steps of each pipeline that come before its sharding, the last one first."""
    for entry in worker.journal.entries:
        if entry.method == "shard" and entry.call.argument(0, "num_shards").data != 1:
            yield list(takewhile(lambda step: step.method != "shard", worker.journal.lineage(entry.owner)))
    if subject.style != "mirrored" or subject.mentions(r"\bOFF\b|auto_shard\s*="):
        return
    by_examples = subject.mentions(r"AutoShardPolicy\.DATA")
    for entry in worker.distributing("fit"):
        steps = list(worker.journal.lineage(entry.call.argument(0, "x", "dataset")))
        if steps and (by_examples or steps[-1].name.endswith(_IN_MEMORY)) and all(s.method != "shard" for s in steps):
            yield steps


def _is_made_up(worker: Worker, steps: list[Entry]) -> bool:
    """Whether each worker draws examples of its own, so that their order does not matter."""
    sources = [step.call.argument(0) for step in steps[-1:]]
    parts = [part for source in sources for part in items_of(source) or [source]]
    return any(made.name.startswith("tensorflow.random.") for part in parts for made in worker.journal.lineage(part))
