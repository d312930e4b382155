"""Code that was copied out of TensorFlow loses the decorators that only warned of its age."""

import ast

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.text import Stretch

STAGE = Stage.ROLES  # before other rules look at the header

_WARNINGS = ("deprecated", "deprecated_args", "deprecated_arg_values", "deprecated_endpoints")


def apply(conversion: Conversion) -> None:
    code = conversion.code
    for node in conversion.shown():
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.decorator_list:
            kept = [each for each in node.decorator_list if code.api(each).rpartition(".")[2] not in _WARNINGS]
            header, *others = code.statement(node).head.parts
            if len(kept) < len(node.decorator_list) and isinstance(header, Stretch) and not others:
                definition = Stretch(node, code.document(node).bounds(node)[0], header.end)
                conversion.restate(node, *[part for each in kept for part in ("@", each, "\n")], definition)
