"""Lines that print a device, a server's address or the parameter servers go."""

import ast

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.record.facts import Plain

STAGE = Stage.LOOPS

_PRINTS = ("print", "logging.", "tensorflow.logging.")


def apply(conversion: Conversion) -> None:
    for call in conversion.calls():
        if prints(conversion, call) and isinstance(conversion.code.parents[call], ast.Expr):
            shown = [node for node in conversion.within(call) if isinstance(node, ast.Name | ast.Attribute)]
            parts = [node for argument in call.args for node in shown if conversion.code.is_inside(node, argument)]
            data = [node for node in parts if conversion.values(node) and not conversion.code.call_of(node)]
            if data and all(_is_place(conversion, node) for node in data):
                conversion.remove(call)


def prints(conversion: Conversion, call: ast.Call) -> bool:
    return (conversion.code.dotted(call.func) or "").startswith(_PRINTS)


def _is_place(conversion: Conversion, node: ast.AST) -> bool:
    """The workers still have hosts. Devices, targets and parameter servers are the strategy's business."""
    plumbing = conversion.plumbing
    if job := plumbing.job_of(node):
        return job == conversion.plan.ps_job
    texts = [str(value.constant) if isinstance(value, Plain) else "" for value in conversion.values(node)]
    return plumbing(node) and all(text.startswith(("/", "grpc://")) for text in texts)
