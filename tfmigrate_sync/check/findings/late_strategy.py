"""A MultiWorkerMirroredStrategy that is made after TensorFlow has started."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.check.workers import KERAS, makes_model
from tfmigrate_sync.source.flow.journal import Entry

CODE = "TM204"
SYMPTOM = "Collective ops must be configured at program startup"

# Each of these runs an operation at once.
STARTERS = (
    *("Variable", "cast", "constant", "convert_to_tensor", "expand_dims", "one_hot", "ones", "range", "reshape"),
    *("zeros", "random.normal", "random.uniform", "config.list_logical_devices", "data.TFRecordDataset"),
    *("data.Dataset.from_tensor_slices", "data.Dataset.from_tensors", "data.Dataset.list_files", "data.Dataset.range"),
    "data.TextLineDataset",
)
_STARTS = re.compile(
    rf"tensorflow\.({'|'.join(STARTERS)})|tensorflow_datasets\.load|{KERAS}(metrics\.[A-Z]\w+|optimizers\.[A-Z]\w+)"
)
# Under these, a call only adds to a graph.
_BUILDS_GRAPHS = r"disable_eager_execution|disable_v2_behavior|\.as_default\(|\bestimator\b"


def find(subject: Subject) -> Iterator[Finding]:
    """The evidence is the first operation and the strategy's call."""
    if not subject.mirrored or subject.mentions(_BUILDS_GRAPHS) or not (strategy := subject.mirrored[0].strategy):
        return
    entries = subject.mirrored[0].journal.entries
    if first := next(filter(_starts_tensorflow, entries[: entries.index(strategy)]), None):
        at = replace(subject.program.locate(subject.location(first)), column=0)
        effect = (
            f"`{first.method}` at {at} has started TensorFlow already, so under a TF_CONFIG this raises "
            '"Collective ops must be configured at program startup"'
        )
        fix = "make the strategy before anything else of TensorFlow's"
        yield Finding(subject.location(strategy), CODE, effect, fix, (first, strategy))


def _starts_tensorflow(entry: Entry) -> bool:
    return entry.is_certain and bool(_STARTS.fullmatch(entry.name) or makes_model(entry))
