"""A save, or another collective, that only some workers make."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.check.workers import KERAS, Worker, makes_model
from tfmigrate_sync.source.flow.journal import Entry
from tfmigrate_sync.source.flow.sinks import Strategy
from tfmigrate_sync.source.flow.values import items_of

CODE = "TM203"
SYMPTOM = "stalled|Collective|UnavailableError|DeadlineExceededError|AbortedError|InternalError"

_SAVING_FUNCTION = re.compile(rf"tensorflow\.saved_model\.save|{KERAS}(models|saving)\.save_model")
_CHECKPOINT = re.compile(r"tensorflow\.train\.Checkpoint(Manager)?\(\)\.(save|write)")
_CALLBACK = re.compile(rf"{KERAS}callbacks\.ModelCheckpoint")


@dataclass(frozen=True)
class Lone:
    entry: Entry
    path: int | None  # for a save that takes a path, the position of that argument
    caller: Worker
    absent: Worker


def find(subject: Subject) -> Iterator[Finding]:
    if len(workers := subject.mirrored) < 2:
        return
    calls = [{entry.stack: entry for entry in each.journal.entries if _is_collective(each, entry)} for each in workers]
    alone = [[entry for stack, entry in own.items() if stack not in other] for own, other in (calls, calls[::-1])]
    # Where each has calls of its own, they may well be each other's counterparts.
    if all(alone):
        return
    caller, absent = workers if alone[0] else workers[::-1]
    who = "only the chief" if alone[0] else "not every worker"
    for entry in alone[0] or alone[1]:
        path = (
            1 if _SAVING_FUNCTION.fullmatch(entry.name) else 0 if entry.method.startswith(("save", "write")) else None
        )
        is_save = path is not None or entry.method == "ModelCheckpoint"
        effect = (
            f"{who} gets to this `{entry.method}`, which is collective: it waits for the others, and fails if they end"
        )
        fix = "save on every worker, the others to a temporary folder" if is_save else "call it on every worker"
        lone = Lone(entry, None if "Manager" in entry.name else path, caller, absent)
        yield Finding(subject.location(entry), CODE, effect, fix, lone, (subject.code.location(entry.node),))


def _is_collective(worker: Worker, entry: Entry) -> bool:
    if isinstance(entry.owner.data, Strategy):
        return entry.method in ("reduce", "gather")
    if _CHECKPOINT.fullmatch(entry.name):
        saved = [
            value
            for origin in worker.journal.lineage(entry.owner)
            for made in [worker.journal.origin(origin.call.argument(0, "checkpoint")) or origin]
            for value in made.call.keywords.values()
        ]
        return any(map(worker.model, saved)) and _has_batch_statistics(worker)
    if _CALLBACK.fullmatch(entry.name):
        given = [each for fit, _ in worker.model_calls("fit") for each in _callbacks(fit)]
        is_whole = not entry.call.argument(None, "save_weights_only").data
        return any(each is entry.result.data for each in given) and _saves_own_state(entry, 0, is_whole, worker)
    is_function = bool(_SAVING_FUNCTION.fullmatch(entry.name))
    model = worker.model(entry.call.argument(0, "model", "obj") if is_function else entry.owner)
    if not model or not entry.name or not worker.is_in_scope(model):
        return False
    if is_function or entry.method in ("save", "save_weights"):
        return _saves_own_state(entry, int(is_function), entry.method != "save_weights", worker)
    return entry.method in ("fit", "evaluate", "predict", "train_on_batch", "test_on_batch")


def _callbacks(fit: Entry) -> list[object]:
    return [each.data for each in items_of(fit.call.argument(None, "callbacks")) or []]


def _saves_own_state(entry: Entry, position: int, is_whole: bool, worker: Worker) -> bool:
    """What makes a save collective is state that each worker keeps for itself: metrics, and batch statistics.

    An HDF5 file and a file of weights hold no metrics.
    """
    path = entry.call.argument(position, "filepath", "export_dir").data
    is_hdf5 = re.search(r"\b(h5|hdf5)\b", f"{path} {ast.unparse(entry.node)}")
    return (is_whole and not is_hdf5 and bool(worker.model_calls("compile"))) or _has_batch_statistics(worker)


def _has_batch_statistics(worker: Worker) -> bool:
    """Told only where there is one model for such a layer to be part of."""
    layers = worker.journal.where(lambda entry: re.fullmatch(rf"{KERAS}layers\.BatchNormalization", entry.name))
    return any(map(worker.is_in_scope, layers)) and len(worker.journal.where(makes_model)) == 1
