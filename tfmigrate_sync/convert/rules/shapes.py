"""A dimension of a shape is now a plain integer."""

import ast

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage

STAGE = Stage.CALLS


def apply(conversion: Conversion) -> None:
    for node in conversion.shown():
        if isinstance(node, ast.Attribute) and node.attr == "value":
            is_indexed = isinstance(node.value, ast.Subscript) and "shape" in ast.unparse(node.value.value)
            if conversion.values.is_a(node.value, "Dimension") or (is_indexed and not conversion.values(node.value)):
                conversion.replace(node, node.value)
