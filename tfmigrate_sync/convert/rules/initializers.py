"""Initializers keep their old distributions."""

import ast

from tfmigrate_compat.api.names import is_before_1_0
from tfmigrate_sync.convert.arguments import arguments
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import new
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names

STAGE = Stage.CALLS

_TABLE = {
    "truncated_normal_initializer": "initializers.truncated_normal",
    "initializers.truncated_normal": "initializers.truncated_normal",
    "variance_scaling_initializer": "initializers.variance_scaling",
    "initializers.variance_scaling": "initializers.variance_scaling",
    "glorot_uniform_initializer": "initializers.glorot",
    "initializers.glorot_uniform": "initializers.glorot",
    "glorot_normal_initializer": "initializers.glorot_normal",
    "initializers.glorot_normal": "initializers.glorot_normal",
    "uniform_unit_scaling_initializer": "initializers.unit_scaling",
    "initializers.uniform_unit_scaling": "initializers.unit_scaling",
    "orthogonal_initializer": "initializers.orthogonal",
    **same_names("initializers.", "initializers", "he_normal he_uniform lecun_normal orthogonal"),
    **{
        f"contrib.{home}.{old}": f"initializers.{new}"
        for home in ("layers", "slim")
        for old, new in {
            "xavier_initializer": "xavier",
            "xavier_initializer_conv2d": "xavier",
            "variance_scaling_initializer": "he",
        }.items()
    },
}


def apply(conversion: Conversion) -> None:
    redirect(conversion, _TABLE, ignored=("dtype",))
    if is_of_0x(conversion) and any(_may_use_default(conversion, call) for call in conversion.calls()):
        document = next(iter(conversion.code.documents.values()))
        first_import = next(at for at, each in enumerate(document.body) if _is_import(each.node))
        anchor = next(each for each in document.body[first_import:] if not _is_import(each.node))
        default = f"{needs('weights.default_initializer')} = {needs('initializers.unit_scaling')}()"
        document.insert(document.body, document.body.index(anchor), [new(default, spaced=True)])


def is_of_0x(conversion: Conversion) -> bool:
    return is_before_1_0(filter(None, map(conversion.code.spelled, conversion.code.nodes)))


def _is_import(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _may_use_default(conversion: Conversion, call: ast.Call) -> bool:
    api = conversion.code.api(call)
    is_bare = api == "get_variable" and "initializer" not in arguments(conversion, call)
    return is_bare or api.startswith(("layers.", "nn.rnn_cell."))
