"""Keras 3's `fit` on several workers."""

from collections.abc import Iterator

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject

CODE = "TM206"
SYMPTOM = "PerReplica"

SWITCH = "TF_USE_LEGACY_KERAS"


def find(subject: Subject) -> Iterator[Finding]:
    if len(subject.mirrored) < 2 or subject.mentions(SWITCH):
        return
    worker = subject.mirrored[0]
    for fit, model in worker.model_calls("fit"):
        if model.name.startswith(("keras.", "tensorflow.keras.")) and worker.is_in_scope(model):
            effect = (
                "since TensorFlow 2.16 this is Keras 3, whose `fit` raises a PerReplica ValueError on several workers"
            )
            fix = f"install tf-keras, and set {SWITCH}=1 before TensorFlow is imported"
            yield Finding(subject.location(fit), CODE, effect, fix)
            return
