"""For rules that send TensorFlow's names to support functions with the same meaning."""

import ast
from collections.abc import Collection, Mapping

from tfmigrate_sync.convert.arguments import to_support
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs


def same_names(old_prefix: str, module: str, names: str) -> dict[str, str]:
    return {old_prefix + name: f"{module}.{name}" for name in names.split()}


def redirect(
    conversion: Conversion,
    table: Mapping[str, str],
    renamed: Mapping[str, str] | None = None,
    ignored: Collection[str] = (),
) -> list[ast.Call]:
    """Rewrites each mention of a name in the table, called or not. Returns the calls."""
    calls = []
    for node in conversion.shown():
        if isinstance(node, ast.Name | ast.Attribute) and (target := table.get(conversion.code.api(node))):
            call = conversion.code.call_of(node)
            if not call:
                conversion.replace(node, needs(target))
            elif to_support(conversion, call, target, renamed, ignored):
                calls.append(call)
    return calls
