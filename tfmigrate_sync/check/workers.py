"""What each worker of a script would call, and which of those calls are Keras's."""

import re
from dataclasses import dataclass
from functools import cached_property

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.source.counts import lay_out
from tfmigrate_sync.source.flow.journal import Entry, Journal
from tfmigrate_sync.source.flow.sinks import Strategy
from tfmigrate_sync.source.flow.trace import Trace
from tfmigrate_sync.source.flow.values import Value
from tfmigrate_sync.source.roles import Roles
from tfmigrate_sync.source.study import Study

KERAS = r"(tensorflow\.(python\.)?|tf_)?keras\."
_MODEL = re.compile(rf"{KERAS}((models\.)?(Sequential|Model|load_model|clone_model)|applications\.(\w+\.)?[A-Z]\w+)")


@dataclass
class Worker:
    trace: Trace
    journal: Journal

    @cached_property
    def strategy(self) -> Entry | None:
        """The call that makes it."""
        made = (entry for entry in self.journal.entries if isinstance(entry.result.data, Strategy))
        return next((self.journal.origin(entry.result) for entry in made), None)

    def model(self, value: Value) -> Entry | None:
        """The call that made a Keras model, if the value is one."""
        origin = self.journal.origin(value)
        return origin if origin and makes_model(origin) else None

    def model_calls(self, *methods: str) -> list[tuple[Entry, Entry]]:
        """The calls of these methods of Keras's own, each with the call that made its model."""
        calls = self.journal.where(lambda entry: entry.name and entry.method in methods)
        return [(entry, model) for entry in calls if (model := self.model(entry.owner))]

    def distributing(self, *methods: str) -> list[Entry]:
        """The calls that share a dataset out among the workers: the strategy's, and these of a model in its scope."""
        by_models = [entry for entry, model in self.model_calls(*methods) if self.is_in_scope(model)]
        return by_models + self.journal.where(lambda entry: entry.method == "experimental_distribute_dataset")

    def is_in_scope(self, entry: Entry) -> bool:
        return any(opens_scope(self.journal.origin(context)) for context in entry.contexts)


def makes_model(entry: Entry) -> bool:
    return bool(_MODEL.fullmatch(entry.name))


def opens_scope(entry: Entry | None) -> bool:
    return bool(entry and entry.method == "scope" and isinstance(entry.owner.data, Strategy))


def follow_workers(study: Study) -> list[Worker]:
    """The chief and the last worker, as `run` would start them. None if the script cannot be followed to its end."""
    workers = []
    try:
        layout = lay_out(study, None, None)
        roles = Roles(study, layout)
        for task in dict.fromkeys([layout.chief, (layout.worker_job, layout.counts[layout.worker_job] - 1)]):
            journal = Journal()
            workers.append(Worker(study.follow(roles.settings(task) or {}, journal), journal))
    except Refusal:
        return []
    return [] if any(worker.trace.exhausted for worker in workers) else workers
