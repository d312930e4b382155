"""The model's code is traced again for each step. What prints, reads, draws numbers or opens something runs once."""

import ast

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.outside import runs_once
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.text import Part

STAGE = Stage.ONCE


def apply(conversion: Conversion) -> None:
    for node in conversion.code.nodes:
        if node in conversion.model.traced and node not in conversion.deferred and runs_once(conversion, node):
            conversion.replace(node, f"{needs('tracing.once')}(lambda: ", node, ")")
    for call, switch in conversion.model.guards.items():
        assert isinstance(call, ast.Call)
        is_statement = conversion.code.statement(call).head.parts == [conversion.code.parents[call]]
        is_alone = is_statement and isinstance(conversion.code.parents[call], ast.Assign | ast.Expr | ast.Return)
        parts: list[Part] = [call, f" if {switch} else ", _unchanged(conversion, call)]
        conversion.replace(call, *(parts if is_alone else ["(", *parts, ")"]))


def _unchanged(conversion: Conversion, call: ast.Call) -> ast.AST | str:
    """An assignment that is switched off gives the variable as it is."""
    if conversion.code.api(call):
        return call.args[0] if call.args else "None"
    return vars(call.func)["value"] if getattr(call.func, "attr", "").startswith("assign") else "None"
