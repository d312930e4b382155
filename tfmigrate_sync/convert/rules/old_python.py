"""Python 2's division and old NumPy's names and habits are written out."""

import ast
import re

from tfmigrate_compat.api.names import NUMPY_RENAMED
from tfmigrate_sync.convert.arguments import operand, written
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.text import Stretch
from tfmigrate_sync.convert.values import is_of
from tfmigrate_sync.record.facts import Tensor, Value

STAGE = Stage.CALLS


def apply(conversion: Conversion) -> None:
    code = conversion.code
    for node in conversion.shown():
        if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Div):
            if code.module(node).classic_division:
                _divide(conversion, node)
        elif isinstance(node, ast.Attribute) and code.dotted(node.value) == "numpy" and node.attr in NUMPY_RENAMED:
            home, _, name = NUMPY_RENAMED[node.attr].rpartition("numpy.")
            is_builtin = name == NUMPY_RENAMED[node.attr]
            conversion.replace(node, *([name] if is_builtin else [node.value, f".{home}{name}"]))
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and conversion.values.is_a(node.left, "str"):
            _format_arrays(conversion, node)


def _divide(conversion: Conversion, node: ast.BinOp | ast.AugAssign) -> None:
    left, right = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
    sides = [{_is_integer(value) for value in conversion.values(side)} or {None} for side in (left, right)]
    if {False} in sides:
        return
    if sides == [{True}, {True}]:
        document = conversion.code.document(node)
        (start, end), at = document.bounds(node), document.code.index("/", document.bounds(left)[1])
        conversion.replace(node, Stretch(node, start, at), "/", Stretch(node, at, end))
    elif isinstance(node, ast.BinOp):
        conversion.replace(node, *written(needs("ops.divide"), left, right))
    else:
        conversion.replace(node, left, " = ", *written(needs("ops.divide"), left, right))


def _is_integer(value: Value) -> bool | None:
    if isinstance(value, Tensor):
        return None if value.dtype == "unknown" else "int" in value.dtype
    return True if is_of(value, "int", "integers", "Dimension") else False if is_of(value, "float", "reals") else None


def _format_arrays(conversion: Conversion, node: ast.BinOp) -> None:
    """Old NumPy let `%f` take an array of one element."""
    template = getattr(conversion.code.resolved(node.left), "value", "")
    items = node.right.elts if isinstance(node.right, ast.Tuple) else [node.right]
    kinds = re.findall(r"%[-+ #0-9.]*([a-zA-Z])", template.replace("%%", "")) if isinstance(template, str) else []
    for item, kind in zip(items, kinds, strict=False):
        if kind in "dieEfFgG" and conversion.values.is_a(item, "ndarray"):
            conversion.replace(item, *operand(item), ".item()")
