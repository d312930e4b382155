"""Sums up, for each operation of a graph, what it needs and what running it changes."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from tfmigrate_sync.record.facts import Stack, Tensor

_INPUTS = {"Placeholder", "PlaceholderV2", "PlaceholderWithDefault"}
_GRADIENT = re.compile(r"(^|/)gradients(_\d+)?/|(^|/)decoder(_\d+)?/while/")
_JOB = re.compile(r"/job:(\w+)")
_VARIABLES = {"Variable", "VariableV2", "VarHandleOp"}
_EFFECTS = re.compile(
    r"(Resource)?(Sparse)?Apply\w+|Assign\w*|(Resource)?Scatter(Nd)?(Add|Sub|Mul|Div|Min|Max|Update)|CountUpTo"
    r"|\w*MapStage|Queue(Enqueue|Close)\w*|QueueDequeue(Many|UpTo)\w*|IteratorGetNext\w*|MakeIterator"
)
_VARYING = re.compile(
    r"Random\w+|TruncatedNormal|Multinomial|\w*PyFunc|\w+Summary|Queue(Dequeue|Size)\w*|ReaderRead\w*"
)


@dataclass(frozen=True)
class _Summary:
    inputs: frozenset[Stack]
    effects: frozenset[Stack]
    varies: bool
    gradients: frozenset[Stack]


class Graphs:
    def __init__(self, origins: Mapping[Any, Stack], train_ops: Container[Any], fed: Container[Any]) -> None:
        self.origins = origins  # in order of creation, so an operation comes after those it needs
        self.summaries: dict[Any, _Summary] = {}
        self.effects: set[Stack] = set()
        self.writes: set[tuple[Stack, str]] = set()  # with the job that holds the variable
        initializers = {op for op in origins if _is_initializer(op)}
        self.setup = _ancestors([op.inputs[1].op for op in initializers])
        for op, origin in origins.items():
            before = [self.summaries[other] for other in _needs(op) if other in self.summaries]
            is_input = op.type in _INPUTS
            is_effect = op in train_ops or (bool(_EFFECTS.fullmatch(op.type)) and op not in initializers)
            self.summaries[op] = _Summary(
                frozenset([origin] if is_input or op in fed else []).union(*(each.inputs for each in before)),
                frozenset([origin] if is_effect else []).union(*(each.effects for each in before)),
                op.type in _VARIABLES or bool(_VARYING.fullmatch(op.type)) or any(each.varies for each in before),
                frozenset([origin] if _GRADIENT.search(op.name) else []).union(*(each.gradients for each in before)),
            )
            if is_effect:
                self.effects.add(origin)
                self.writes.update((origin, job) for each in op.inputs[:1] for job in _JOB.findall(each.device))

    def needs_inputs(self, op: Any) -> bool:
        return op in self.summaries and bool(self.summaries[op].inputs)

    def describe(self, op: Any, name: str, dtype: str) -> Tensor:
        summary = self.summaries.get(op)
        if summary is None:  # part of a function, such as one that a dataset maps
            return Tensor((), name, dtype, is_live=False)
        is_live = bool(summary.inputs or summary.effects) or (summary.varies and op not in self.setup)
        is_input, origin = op.type in _INPUTS, self.origins[op]
        return Tensor(
            origin, name, dtype, is_input, is_live, summary.inputs, summary.effects, op in self.setup, summary.gradients
        )


def _is_initializer(op: Any) -> bool:
    if op.type not in ("Assign", "AssignVariableOp"):
        return False
    return op.inputs[0].op.type in _VARIABLES and op.name == f"{op.inputs[0].op.name}/Assign"


def _needs(op: Any) -> list[Any]:
    return [tensor.op for tensor in op.inputs] + list(op.control_inputs)


def _ancestors(pending: list[Any]) -> set[Any]:
    found = set()
    while pending:
        op = pending.pop()
        if op not in found:
            found.add(op)
            pending += _needs(op)
    return found
