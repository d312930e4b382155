"""A Keras model that is built outside the strategy's scope."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.check.workers import KERAS, Worker, makes_model, opens_scope
from tfmigrate_sync.source.flow.journal import Entry

CODE = "TM205"
SYMPTOM = "(?i)strategy|scope"


@dataclass(frozen=True)
class Unscoped:
    calls: list[Entry]  # outside the scope: those that make the model, its layers and its optimizer, or compile it
    strategy: Entry


def find(subject: Subject) -> Iterator[Finding]:
    for worker in subject.mirrored[:1]:
        # Beside a model in the scope, one outside it is meant to be there, for comparison.
        if any(map(worker.is_in_scope, worker.journal.where(makes_model))) or _hides_scopes(subject, worker):
            return
        for fit, model in worker.model_calls("fit")[:1]:
            compiles = [entry for entry, made in worker.model_calls("compile") if made is model]
            is_half_in = any(map(worker.is_in_scope, compiles))
            if not worker.strategy or (is_half_in and worker.is_in_scope(fit) and not _knows_shape(worker)):
                return  # its variables are made in `fit`
            result = "Keras raises a ValueError" if is_half_in else "each worker trains a model of its own"
            effect = f"this model is made outside `strategy.scope()`, so {result}"
            fix = "build and compile it inside `with strategy.scope():`"
            before = worker.journal.entries[: worker.journal.entries.index(fit)]
            calls = [entry for entry in before if entry is model or entry in compiles or _is_part(entry)]
            calls = [entry for entry in calls if not worker.is_in_scope(entry)]
            strikes = tuple(subject.code.location(entry.node) for entry in (*compiles, fit))
            yield Finding(subject.location(model), CODE, effect, fix, Unscoped(calls, worker.strategy), strikes)


def _hides_scopes(subject: Subject, worker: Worker) -> bool:
    """Whether a scope may be open where no `with` shows it."""
    scopes = [entry.node for entry in worker.journal.entries if entry.method == "scope"]
    is_plain = all(isinstance(subject.code.parents[node], ast.withitem) for node in scopes)
    is_known = all(opens_scope(entry) for entry in worker.journal.entries if entry.method == "scope")
    return not (is_plain and is_known) or subject.mentions("contextmanager|__enter__|set_strategy|estimator")


def _knows_shape(worker: Worker) -> bool:
    return any(entry.method == "Input" or "input_shape" in entry.call.keywords for entry in worker.journal.entries)


def _is_part(entry: Entry) -> bool:
    return bool(re.fullmatch(rf"{KERAS}(Input|(layers|metrics|optimizers)(\.legacy)?\.[A-Z]\w+)", entry.name))
