"""What code meant on Python 2 and old libraries is written out."""

import ast
import collections.abc
import re

from tfmigrate_compat.api.names import NUMPY_RENAMED
from tfmigrate_sync.convert.arguments import operand, written
from tfmigrate_sync.convert.call_graph import bind
from tfmigrate_sync.convert.code import literal, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import new
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.text import Stretch
from tfmigrate_sync.convert.value_parts import is_of
from tfmigrate_sync.record.facts import Tensor, Value

STAGE = Stage.CALLS


def apply(conversion: Conversion) -> None:
    code = conversion.code
    for node in conversion.shown():
        if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Div):
            if code.module(node).classic_division:
                _divide(conversion, node)
        elif isinstance(node, ast.Attribute):
            _rename(conversion, node)
        elif isinstance(node, ast.ImportFrom):
            _import_successors(conversion, node)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and conversion.values.is_a(node.left, "str"):
            _format_arrays(conversion, node)
        elif isinstance(node, ast.Call):
            _pass_numbers(conversion, node)
            _allow_ragged(conversion, node)
        if isinstance(node, ast.Call | ast.Name) and code.module(node).python2:
            _keep_python2_meaning(conversion, node)


def _rename(conversion: Conversion, node: ast.Attribute) -> None:
    home = conversion.code.dotted(node.value)
    if home == "numpy" and node.attr in NUMPY_RENAMED:
        _, is_numpys, name = NUMPY_RENAMED[node.attr].rpartition("numpy.")
        conversion.replace(node, *[node.value] * bool(is_numpys), f".{name}" if is_numpys else name)
    elif (home, node.attr) == ("time", "clock"):
        conversion.replace(node, node.value, ".process_time")
    elif home == "collections" and node.attr in collections.abc.__all__:
        conversion.replace(node, node.value, f".abc.{node.attr}")
    elif node.attr == "tostring" and not home and not conversion.values.calls.callees(conversion.code.parents[node]):
        is_known = conversion.values.is_a(node.value, "ndarray", "generic", "array")
        conversion.replace(
            node, *([node.value, ".tobytes"] if is_known else written(needs("habits.tostring"), node.value))
        )


def _import_successors(conversion: Conversion, node: ast.ImportFrom) -> None:
    homes: dict[str, list[str]] = {}
    for alias in node.names:
        is_abstract = node.module == "collections" and alias.name in collections.abc.__all__
        is_clock = (node.module, alias.name) == ("time", "clock")
        name = f"process_time as {alias.asname or alias.name}" if is_clock else ast.unparse(alias)
        homes.setdefault("collections.abc" if is_abstract else node.module or "", []).append(name)
    if homes != {node.module or "": list(map(ast.unparse, node.names))}:
        lines = [new(f"from {home} import {', '.join(names)}") for home, names in homes.items()]
        conversion.code.document(node).substitute(conversion.code.statement(node), *lines, keep_comments=True)


def _pass_numbers(conversion: Conversion, call: ast.Call) -> None:
    """Old NumPy let an array of one element pass for a number."""
    name = conversion.code.dotted(call.func) or ""
    if name in ("float", "int") or (name.startswith("math.") and name not in ("math.fsum", "math.prod")):
        for argument in call.args:
            _as_number(conversion, argument)


def _allow_ragged(conversion: Conversion, call: ast.Call) -> None:
    """Old NumPy made an array of objects from rows of different lengths."""
    is_bare = len(call.args) == 1 and not call.keywords
    if conversion.code.dotted(call.func) in ("numpy.array", "numpy.asarray") and is_bare:
        held = conversion.values(call)
        if held and all(is_of(value, "objects") for value in held):
            conversion.add(call, "dtype=object")


def _as_number(conversion: Conversion, node: ast.expr) -> None:
    held, source = conversion.values(node), conversion.code.resolved(node)
    fetched = [fetch.wanted for fetch in conversion.model.fetches if fetch.call is source] if not held else []
    if held and all(is_of(value, "ndarray") for value in held):
        conversion.replace(node, *operand(node), ".item()")
    elif conversion.values.is_a(node, "ndarray") or any(map(conversion.values.is_variable, fetched)):
        conversion.replace(node, *written(needs("habits.number"), node))


def _keep_python2_meaning(conversion: Conversion, node: ast.Call | ast.Name) -> None:
    code, values = conversion.code, conversion.values
    if isinstance(node, ast.Name):
        if code.dotted(node) == "round":
            conversion.replace(node, needs("habits.round_half_away"))
    elif method_name(node) == "decode" and not code.dotted(node.func) and not values.calls.callees(node):
        held = values(receiver(node))
        if not held or values.is_a(receiver(node), "str"):
            conversion.replace(node.func, *written(needs("habits.decode"), receiver(node)))
    elif method_name(node) == "write" and len(node.args) == 1:
        if _may_write_wrong_kind(conversion, receiver(node), node.args[0]):
            conversion.replace(node.func, *written(needs("habits.write"), receiver(node)))
    elif (
        isinstance(node.func, ast.Attribute) and code.dotted(node.func) in ("pickle.load", "pickle.dump") and node.args
    ):
        file = node.args[min(len(node.args) - 1, code.dotted(node.func) == "pickle.dump")]
        if _is_binary(conversion, file) is False:
            conversion.replace(node.func, needs("habits.with_binary_files"))
            conversion.replace(node.args[0], node.func.value, f".{node.func.attr}, ", node.args[0])


def _is_binary(conversion: Conversion, file: ast.expr) -> bool | None:
    """None if this is not known to be a file."""
    opened = conversion.code.resolved(file)
    if conversion.values.is_a(file, "TextIOWrapper", "BufferedWriter", "BufferedReader"):
        return not conversion.values.is_a(file, "TextIOWrapper")
    if not isinstance(opened, ast.Call) or conversion.code.dotted(opened.func) != "open":
        return None
    mode = literal(bind(opened, ["file", "mode"]).get("mode", ast.Constant("r")))
    return "b" in mode if isinstance(mode, str) else None


def _may_write_wrong_kind(conversion: Conversion, file: ast.expr, data: ast.expr) -> bool:
    is_binary = _is_binary(conversion, file)
    is_bytes = conversion.values.is_a(data, "bytes") or method_name(data) in ("encode", "tostring", "SerializeToString")
    return is_binary is not None and is_binary != is_bytes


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
        if kind in "dieEfFgG":
            _as_number(conversion, item)
