"""Finds where a script reads the flags, arguments and variables that tell it its place in the cluster."""

import ast

from tfmigrate_sync.convert.code import literal, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.record.facts import Instance
from tfmigrate_sync.source.roles import Input


def input_read_by(conversion: Conversion, node: ast.AST) -> Input | None:
    channels, name = _source(conversion, node)
    inputs = [each for each in conversion.plan.inputs if each.meaning != "config"]
    return next((each for each in inputs if each.channel in channels and each.name == name), None)


def _source(conversion: Conversion, node: ast.AST) -> tuple[tuple[str, ...], str]:
    dotted = conversion.code.dotted
    match node:
        case ast.Attribute(value=base, attr=name, ctx=ast.Load()):
            if not any(isinstance(value, Instance) for value in conversion.values(base)):
                return ("flag", "positional"), name
        case ast.Subscript(value=base, slice=key, ctx=ast.Load()):
            if is_argv(conversion, base):
                return ("argv",), str(literal(key))
            if dotted(base) == "os.environ":
                return ("environment",), str(literal(key))
        case ast.Call(args=[key, *_]):
            if dotted(node.func) == "os.getenv" or (method_name(node) and dotted(receiver(node)) == "os.environ"):
                return ("environment",), str(literal(key))
    return (), ""


def is_argv(conversion: Conversion, node: ast.expr) -> bool:
    code = conversion.code
    is_parameter = any(isinstance(each, ast.arg) and each.arg == "argv" for each in code.definitions(node))
    return is_parameter or code.dotted(code.resolved(node)) == "sys.argv"
