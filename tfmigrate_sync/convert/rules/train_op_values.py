"""A synchronous train op was also a tensor. Where the graph computes with it, it becomes the next step's number."""

import ast

from tfmigrate_sync.convert.call_graph import bind
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage

STAGE = Stage.LOOPS  # before it goes as plumbing

_ONLY_ORDER = ("identity", "control_dependencies", "add_to_collection", "tuple", "train.")


def apply(conversion: Conversion) -> None:
    code, values = conversion.code, conversion.values
    if any(each.sums for each in conversion.facts.aggregations):  # 0.x gave a vector
        return
    for node in conversion.shown():
        if not isinstance(node, ast.Name) or node not in conversion.model.traced or not _is_operand(conversion, node):
            continue
        source = code.resolved(node)
        if isinstance(source, ast.Call) and values.is_method(source, "Optimizer", "minimize", "apply_gradients"):
            step = bind(source, ["", "global_step"]).get("global_step")
            if step and code.api(step).endswith("_global_step"):
                _replace(conversion, node, f"{needs('weights.global_step')}()")
            elif isinstance(step, ast.Name) and code.scope(step) is code.scope(node):
                _replace(conversion, node, step.id)


def _is_operand(conversion: Conversion, node: ast.Name) -> bool:
    call = conversion.code.parents[node]
    call = conversion.code.parents[call] if isinstance(call, ast.keyword) else call
    api = conversion.code.api(call) if isinstance(call, ast.Call) else ""
    return bool(api) and not api.startswith(_ONLY_ORDER) and not conversion.plumbing(call)


def _replace(conversion: Conversion, node: ast.Name, step: str) -> None:
    conversion.replace(node, f"{step} + 1")
    conversion.note(node, f"`{node.id}` was the number of the next step here; fetching this line's result also trains")
