"""A pass through the model computes everything, from stand-ins where it has no values. Finds those that matter."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import tensorflow as tf

from . import tracing


class Draw(NamedTuple):
    """One call of a reader's `get_next`."""

    reader: Any
    turn: int
    stand_ins: Any
    is_needed: bool


def draws_for(results: Any, extras: Any) -> list[Draw]:
    """The batches that a step must read for its results, its gradients and what callbacks asked for.

    It is an error if these need an input that the step was not given.
    """
    draws = tracing.collected("draws")
    behind = operations_behind([results, extras, tracing.collected("gradients")])
    reached = {op for op in behind if op.type == "PlaceholderWithDefault"}
    if missing := reached - {op for draw in draws for op in _operations(draw.stand_ins)}:
        wanted = sorted(f"{op.outputs[0].dtype.name} of shape {op.outputs[0].shape}" for op in missing)
        raise ValueError(f"This step needs inputs that it was not given: {', '.join(wanted)}.")
    return [draw for draw in draws if draw.is_needed or reached.intersection(_operations(draw.stand_ins))]


def skip_what_they_reach() -> None:
    """A tf.function runs every stateful operation, used or not. An assertion or a loop would fail on stand-ins.

    It overlooks those inside an old-style loop, and no public interface does the same.
    """
    reached = set()
    for op in tf.constant(0).graph.get_operations():
        if op.type == "PlaceholderWithDefault" or any(each.op in reached for each in op.inputs):
            reached.add(op)
            if op.type in ("Assert", "While", "If", "Case", "PyFunc", "EagerPyFunc", "PrintV2", "CheckNumerics"):
                op._set_control_flow_context(SimpleNamespace(IsWhileContext=lambda: True))


def _operations(values: Any) -> list[tf.Operation]:
    return [each.op for each in tf.nest.flatten(values, expand_composites=True) if tf.is_symbolic_tensor(each)]


def operations_behind(values: Any) -> set[tf.Operation]:
    seen, pending = set(), _operations(values)
    while pending:
        if (op := pending.pop()) not in seen:
            seen.add(op)
            pending += [] if op.type == "PlaceholderWithDefault" else [each.op for each in op.inputs]
    return seen


def settled(values: Any) -> Any:
    """With each estimate replaced by the variable in which the end of the step leaves the true value."""
    variables = {tensor.ref(): variable for tensor, variable in tracing.collected("settled later")}
    return tf.nest.map_structure(lambda each: variables.get(each.ref(), each) if tf.is_tensor(each) else each, values)
