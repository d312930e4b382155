"""Lines that print a device, a target or the parameter servers go, and so do comments on starting the tasks."""

import ast
import re

from tfmigrate_sync.convert.blocks import is_docstring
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
    _drop_old_commands(conversion)


def _drop_old_commands(conversion: Conversion) -> None:
    """Comments that show how the tasks were started go. A docstring is the author's to rewrite."""
    flags = [each.name.replace("_", "[-_]") for each in conversion.plan.inputs if each.channel == "flag"]
    command = re.compile(rf"--({'|'.join(flags)})\b")
    for document in conversion.code.documents.values() if flags else []:
        for statement in document.walk():
            statement.head.above = [line for line in statement.head.above if not command.search(line)]
            if statement.node and is_docstring(statement.node) and command.search(ast.unparse(statement.node)):
                conversion.note(statement.node, "this text still shows the old way of starting the tasks")


def prints(conversion: Conversion, call: ast.Call) -> bool:
    return (conversion.code.dotted(call.func) or "").startswith(_PRINTS)


def _is_place(conversion: Conversion, node: ast.AST) -> bool:
    """The workers still have hosts. Devices, targets and parameter servers are the strategy's business."""
    plumbing = conversion.plumbing
    if job := plumbing.job_of(node):
        return job == conversion.plan.ps_job
    texts = [str(value.constant) if isinstance(value, Plain) else "" for value in conversion.values(node)]
    return plumbing(node) and all(text.startswith(("/", "grpc://")) for text in texts)
