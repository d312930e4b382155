"""Keras 3's `fit` on several workers."""

from collections.abc import Iterator
from itertools import islice

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.source.flow.journal import Entry

CODE = "TM206"
SYMPTOM = "PerReplica|AttributeError"

SWITCH = "TF_USE_LEGACY_KERAS"
_KERAS_3 = ("keras.", "tensorflow.keras.")
_FIX = f"install tf-keras, and set {SWITCH}=1 before TensorFlow is imported"


def find(subject: Subject) -> Iterator[Finding]:
    if subject.style in (None, "legacy") or subject.mentions(SWITCH):
        return
    for entry, trouble in islice(_troubles(subject), 1):
        yield Finding(subject.location(entry), CODE, f"since TensorFlow 2.16 this is Keras 3, {trouble}", _FIX)


def _troubles(subject: Subject) -> Iterator[tuple[Entry, str]]:
    for chief in subject.workers[:1]:
        for entry in chief.journal.entries:
            if entry.method == "DatasetCreator" and entry.name.startswith(_KERAS_3):
                yield entry, "which has no `DatasetCreator` for `fit`, so this raises an AttributeError"
        for fit, model in chief.model_calls("fit") if len(subject.mirrored) > 1 else []:
            if model.name.startswith(_KERAS_3) and chief.is_in_scope(model):
                yield fit, "whose `fit` raises a PerReplica ValueError on several workers"
