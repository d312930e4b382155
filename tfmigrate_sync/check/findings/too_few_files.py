"""A dataset that TensorFlow will share out by files, and that has fewer files than there are workers."""

import ast
import re
from collections.abc import Iterator

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.source.flow.journal import Entry
from tfmigrate_sync.source.flow.values import items_of

CODE = "TM209"
SYMPTOM = "FILE based sharding|enough elements in this dataset"

_IN_ONE_FILE = ("cifar10", "cifar100", "fashion_mnist", "kmnist", "mnist")  # each split, in tensorflow_datasets
_READER = re.compile(r"tensorflow\.data\.(TFRecord|TextLine|FixedLengthRecord)Dataset")


def find(subject: Subject) -> Iterator[Finding]:
    """The evidence is the argument that is the dataset."""
    if len(subject.mirrored) < 2 or subject.mentions("auto_shard"):
        return
    worker = subject.mirrored[0]
    for entry in worker.distributing("fit", "evaluate", "predict"):
        keywords = {each.arg: each.value for each in entry.node.keywords}
        given = [
            (keywords[name], entry.call.keywords[name])
            for name in ("x", "dataset", "validation_data")
            if name in keywords
        ]
        for node, value in [*zip(entry.node.args[:1], entry.call.args, strict=False), *given]:
            steps = list(worker.journal.lineage(value))
            if not isinstance(node, ast.Starred) and any(map(_reads_one_file, steps)):
                effect = (
                    "this dataset is one file, which TensorFlow cannot share out: it raises an InvalidArgumentError"
                )
                fix = "set its `auto_shard_policy` to `AutoShardPolicy.DATA`"
                yield Finding(subject.location(node), CODE, effect, fix, node, (subject.location(entry),))


def _reads_one_file(entry: Entry) -> bool:
    source = entry.call.argument(0, "name", "filenames")
    if entry.name == "tensorflow_datasets.load":
        is_joined = "+" in str(entry.call.argument(None, "split").data)
        return str(source.data).partition(":")[0] in _IN_ONE_FILE and not is_joined
    is_one = isinstance(source.data, str) or len(items_of(source) or []) == 1
    return bool(_READER.fullmatch(entry.name)) and is_one and not source.sources
