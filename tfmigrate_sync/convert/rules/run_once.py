"""The model's code is traced again for each step. What prints, reads, draws numbers or opens something runs once."""

import ast

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import new
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.outside import runs_once
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.text import Part

STAGE = Stage.ONCE


def apply(conversion: Conversion) -> None:
    for node in conversion.code.nodes:
        if node in conversion.model.traced and node not in conversion.deferred and runs_once(conversion, node):
            conversion.replace(node, f"{needs('tracing.once')}(lambda: ", node, ")")
    for node in conversion.shown():
        if (
            isinstance(node, ast.AugAssign)
            and node in conversion.model.traced
            and _changes_shared_array(conversion, node)
        ):
            statement, guard = conversion.code.statement(node), new(f"if {needs('tracing.is_first_pass')}():", body=[])
            document = conversion.code.document(node)
            document.substitute(statement, guard, keep_comments=True)
            statement.head.above = []
            document.insert(guard.body, 0, [statement])
            statement.in_model = False
    for call, switch in conversion.model.guards.items():
        assert isinstance(call, ast.Call)
        is_statement = conversion.code.statement(call).head.parts == [conversion.code.parents[call]]
        is_alone = is_statement and isinstance(conversion.code.parents[call], ast.Assign | ast.Expr | ast.Return)
        parts: list[Part] = [call, f" if {switch} else ", _unchanged(conversion, call)]
        conversion.replace(call, *(parts if is_alone else ["(", *parts, ")"]))


def _changes_shared_array(conversion: Conversion, change: ast.AugAssign) -> bool:
    """Whether this changes, in place, an array that is made only once. Each further pass would change it again."""
    code = conversion.code
    array: ast.expr = change.target
    while isinstance(array, ast.Subscript):
        array = array.value
    if not isinstance(array, ast.Name) or conversion.values.tensors(change.value):
        return False
    named = [node for node in code.mentions(array.id) if code.scope(node) is code.scope(change)]
    sources = [
        source for node in named if getattr(node, "lineno", 0) < change.lineno and (source := code.assigned(node))
    ]
    if not sources or not conversion.values.is_a(sources[-1], "ndarray"):
        return False
    return sources[-1] not in conversion.model.traced or runs_once(conversion, sources[-1])


def _unchanged(conversion: Conversion, call: ast.Call) -> ast.AST | str:
    """An assignment that is switched off gives the variable as it is."""
    if conversion.code.api(call):
        return call.args[0] if call.args else "None"
    return vars(call.func)["value"] if getattr(call.func, "attr", "").startswith("assign") else "None"
